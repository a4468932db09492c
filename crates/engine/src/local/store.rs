//! What local runs remember, in the user's state folder and so out of any change's reach.
//!
//! ```text
//! reviews/<repository>/branches/<working tree and branch>.json       the latest ledger
//!                     /receipts/<tree>-<base>-<rules>-<models>.json  a complete review's ledger
//!                     /dismissals/<finding and code>.json            a person's word
//! ```

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use shepherd_ledger::{Dismissal, Ledger, ReviewInputs, missing_from_receipt};
use shepherd_repo::Repository;
use shepherd_text::Digest;

use crate::base::stored::{read, write};
use crate::base::{Error, Folders, Result};

/// Older receipts are dropped. Losing one costs a review, and nothing that a person wrote.
const MAX_RECEIPTS: usize = 200;

pub(crate) struct Store {
    latest: PathBuf,
    receipts: PathBuf,
    dismissals: PathBuf,
}

impl Store {
    pub(crate) fn open(folders: &Folders, repository: &Repository) -> Result<Self> {
        let folder = folders.reviews(repository);
        let branch = repository.current_branch()?.unwrap_or_default();
        let root = repository.root().as_os_str().as_encoded_bytes();
        let branch = Digest::of([root, branch.as_bytes()]);
        Ok(Self {
            latest: folder.join(format!("branches/{branch}.json")),
            receipts: folder.join("receipts"),
            dismissals: folder.join("dismissals"),
        })
    }

    /// The ledger of this branch's last run.
    pub(crate) fn latest(&self) -> Result<Ledger> {
        Ok(read(&self.latest)?.unwrap_or_default())
    }

    /// The newest complete review of this tree under these terms.
    pub(crate) fn receipt(
        &self,
        tree: &str,
        terms: &ReviewInputs,
        same_models: bool,
    ) -> Result<Option<Ledger>> {
        let [tree, base, rules, models] = receipt_key(tree, terms).map(Some);
        self.newest_receipt(&[tree, base, rules, models.filter(|_| same_models)])
    }

    /// The newest complete review of this tree, under any terms.
    pub(crate) fn receipt_of_tree(&self, tree: &str) -> Result<Option<Ledger>> {
        self.newest_receipt(&[Some(Digest::of([tree]))])
    }

    /// The newest complete review of any change to this base.
    pub(crate) fn receipt_on_base(&self, base_tree: &str) -> Result<Option<Ledger>> {
        self.newest_receipt(&[None, Some(Digest::of([base_tree]))])
    }

    /// `key` is the start of a [`receipt_key`], with `None` where any part will do.
    fn newest_receipt(&self, key: &[Option<Digest>]) -> Result<Option<Ledger>> {
        let is_wanted = |path: &PathBuf| {
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            let mut parts = name.split('-').zip(key);
            parts.all(|(part, wanted)| wanted.as_ref().is_none_or(|it| it.as_str() == part))
        };
        newest_first(&self.receipts)?
            .into_iter()
            .find(is_wanted)
            .map_or(Ok(None), |path| read(&path))
    }

    /// Keeps the ledger as this branch's latest, and as a receipt if its review is complete.
    pub(crate) fn save(&self, ledger: &Ledger) -> Result<()> {
        write(&self.latest, ledger)?;
        let Some(review) = &ledger.review else { return Ok(()) };
        // Once a fix has landed, the ledger calls fixed what the reviewed tree still has.
        if ledger.describes(&review.tree) && missing_from_receipt(ledger, &review.tree).is_empty() {
            let name = receipt_key(&review.tree, &review.terms).map(|part| part.to_string());
            write(&self.receipts.join(format!("{}.json", name.join("-"))), ledger)?;
            for old in newest_first(&self.receipts)?.into_iter().skip(MAX_RECEIPTS) {
                // Another run may have been quicker.
                let _ = fs::remove_file(old);
            }
        }
        Ok(())
    }

    pub(crate) fn dismissals(&self) -> Result<Vec<Dismissal>> {
        newest_first(&self.dismissals)?.iter().filter_map(|path| read(path).transpose()).collect()
    }

    pub(crate) fn add_dismissal(&self, dismissal: &Dismissal) -> Result<()> {
        let finding = &dismissal.finding;
        let name = Digest::of([&finding.id, &finding.title, finding.code.as_str()]);
        write(&self.dismissals.join(format!("{name}.json")), dismissal)
    }
}

fn receipt_key(tree: &str, terms: &ReviewInputs) -> [Digest; 4] {
    let ReviewInputs { base_tree, rules, models } = terms;
    [Digest::of([tree]), Digest::of([base_tree]), Digest::of([rules.as_str()]), Digest::of(models)]
}

fn newest_first(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.map_err(Error::at(folder))?,
    };
    let paths = entries.flatten().map(|entry| entry.path());
    let mut paths: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|it| it == "json")).collect();
    paths.sort_by_cached_key(|path| {
        std::cmp::Reverse(path.metadata().and_then(|file| file.modified()).ok())
    });
    Ok(paths)
}
