//! What local runs remember, in the user's state folder and so out of any change's reach.
//!
//! ```text
//! reviews/<repository>/claims/<file>.json                            the ledger, and the newest held patches
//!                     /dismissed.json                                the claims that the user dismissed
//!                     /branches/<working tree and branch>.json       a branch's claims, patches and review
//!                     /receipts/<tree>-<base>-<rules>-<models>.json  a complete review's coverage
//!                     /pulls/<number>.json                           a copy of a pull request's ledger
//! ```
//!
//! All branches share one ledger, in a file for each source file, so that a run reads only what its
//! change touches. Every write to it is a union with what is there.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use shepherd_code::sources::Sources;
use shepherd_ledger::v1::{OldFinding, OldLedger};
use shepherd_ledger::{
    Fix, Id, Ledger, LoopProgress, Record, Review, ReviewInputs, missing_from_receipt,
};
use shepherd_repo::{ObjectId, RepoPath, Repository};
use shepherd_text::Digest;

use crate::base::stored::{Versioned, newest_first, read, read_either, write};
use crate::base::{Error, Folders, Result};

/// Older receipts are dropped. Losing one costs a review, and no finding.
const MAX_RECEIPTS: usize = 200;

pub(crate) struct Store {
    folder: PathBuf,
    root: PathBuf,
    branch: PathBuf,
    branch_name: Option<String>,
    /// Claims that the default branch has taken in, and that this branch no longer lists.
    pub(super) merged: BTreeSet<Id>,
}

/// A branch's file, or a receipt.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Listing {
    /// The claims that are about the change, each with the name of the file that holds it.
    pub(super) claims: BTreeMap<Id, Digest>,
    pub(super) review: Option<Review>,
    /// The rest is only in a branch's file.
    #[serde(default)]
    pub(super) head: Option<ObjectId>,
    /// `None` for a detached head.
    #[serde(default)]
    pub(super) branch: Option<String>,
    /// It is of another working tree, whose uncommitted work cannot have come along to this one.
    #[serde(skip)]
    pub(super) is_elsewhere: bool,
    #[serde(default)]
    pub(super) landed: Vec<Fix>,
    /// Another branch may hold another patch for the same claim.
    #[serde(default)]
    pub(super) held: Vec<Fix>,
    #[serde(default)]
    pub(super) progress: LoopProgress,
}

/// Some claims, and the patches that are held for them.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Claims {
    pub(super) ledger: Ledger,
    pub(super) patches: Vec<Fix>,
}

/// What a pull request held when a run on this machine last read it.
#[derive(Serialize, Deserialize)]
pub(super) struct PullCopy {
    pub(super) head: String,
    pub(super) claims: Claims,
}

impl Claims {
    pub(super) fn union(&mut self, other: Self) {
        let new: Vec<_> = other
            .patches
            .into_iter()
            .filter(|new| self.patches.iter().all(|it| it.id != new.id))
            .collect();
        self.patches.extend(new);
        self.ledger.union(other.ledger);
    }

    fn of(record: &Record) -> Self {
        let patches = record.fixes.iter().filter(|fix| !fix.has_landed()).cloned().collect();
        Self { ledger: record.ledger.clone(), patches }
    }
}

/// A claim on unchanged code goes with its cause, since that is what another branch would touch.
fn shard_of(claim: &shepherd_ledger::Claim) -> Digest {
    shard(claim.causes.first().or(claim.path()))
}

/// The name of the file for the claims about `path`.
pub(super) fn shard(path: Option<&RepoPath>) -> Digest {
    Digest::of(path.map(RepoPath::as_bytes))
}

fn branch_file(root: &Path, branch: Option<&str>) -> String {
    let parts = [root.as_os_str().as_encoded_bytes(), branch.unwrap_or_default().as_bytes()];
    format!("branches/{}.json", Digest::of(parts))
}

impl Store {
    pub(crate) fn open(folders: &Folders, repository: &Repository) -> Result<Self> {
        let folder = folders.reviews(repository);
        let branch_name = repository.current_branch()?;
        let root = repository.root().to_owned();
        let branch = folder.join(branch_file(&root, branch_name.as_deref()));
        Ok(Self { folder, root, branch, branch_name, merged: BTreeSet::new() })
    }

    /// This branch's listing and held patches. One in format 1 brings its claims along.
    pub(super) fn branch(&self, sources: &Sources) -> Result<Option<(Listing, Claims)>> {
        listing(&self.branch, sources)
    }

    /// The base of this branch's last review.
    pub(super) fn last_base(&self) -> Result<Option<ObjectId>> {
        #[derive(Deserialize)]
        struct Reviewed {
            review: Option<Review>,
        }
        let review = read::<Reviewed>(&self.branch)?.and_then(|it| it.review);
        Ok(review.and_then(|review| review.inputs.base_tree.parse().ok()))
    }

    /// The other branches' listings that hold claims. Those in format 1 are read only `with_old` ones.
    pub(super) fn other_branches(
        &self,
        sources: &Sources,
        with_old: bool,
    ) -> Result<Vec<(Listing, Claims)>> {
        let mut others = Vec::new();
        for path in
            newest_first(&self.folder.join("branches"))?.iter().filter(|it| **it != self.branch)
        {
            others.extend(match read_either::<Listing, IgnoredAny>(path)? {
                Some(Versioned::Current(listing)) => {
                    let is_elsewhere =
                        !path.ends_with(branch_file(&self.root, listing.branch.as_deref()));
                    Some((Listing { is_elsewhere, ..listing }, Claims::default()))
                }
                Some(Versioned::First(_)) if with_old => listing(path, sources)?,
                _ => None,
            });
        }
        others.retain(|(listing, _)| !listing.claims.is_empty());
        Ok(others)
    }

    /// The patches that this branch holds, then those of the branches that it may have just come
    /// from: one that is gone, as after a rename, or one at the same commit.
    pub(super) fn patches_at_hand(
        &self,
        repository: &Repository,
        sources: &Sources,
    ) -> Result<Claims> {
        let patches = self.branch(sources)?.unwrap_or_default().1.patches;
        let mut found = Claims { patches, ..Claims::default() };
        let mut others = self.other_branches(sources, false)?;
        others.retain(|(other, _)| !other.held.is_empty() && !other.is_elsewhere);
        if others.is_empty() {
            return Ok(found);
        }
        let (tips, head) = (repository.branch_tips()?, repository.head()?);
        for (other, _) in others {
            let tip = other.branch.as_ref().and_then(|name| tips.get(name));
            if tip.is_none() || tip == head.as_ref() {
                found.union(Claims { patches: other.held, ..Claims::default() });
            }
        }
        Ok(found)
    }

    /// The newest complete review of the head of `sources`. With no `inputs`, under any.
    pub(super) fn receipt(
        &self,
        sources: &Sources,
        inputs: Option<&ReviewInputs>,
        same_models: bool,
    ) -> Result<Option<(Listing, Claims)>> {
        let tree = sources.change.head.tree().as_str();
        let mut key = inputs
            .map_or_else(|| vec![Digest::of([tree])], |inputs| receipt_key(tree, inputs).to_vec());
        key.truncate(if same_models { 4 } else { 3 });
        let is_wanted = |path: &PathBuf| {
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            name.split('-').zip(&key).all(|(part, wanted)| wanted.as_str() == part)
        };
        let found = newest_first(&self.folder.join("receipts"))?.into_iter().find(is_wanted);
        found.map_or(Ok(None), |path| listing(&path, sources))
    }

    /// The claims in the files that `is_wanted` chooses by name.
    pub(super) fn claims(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Claims> {
        let mut all = Claims::default();
        for path in newest_first(&self.folder.join("claims"))? {
            if is_wanted(&path.file_stem().unwrap_or_default().to_string_lossy()) {
                all.union(read(&path)?.unwrap_or_default());
            }
        }
        Ok(all)
    }

    pub(super) fn pulls(&self) -> Result<Vec<PullCopy>> {
        let paths = newest_first(&self.folder.join("pulls"))?;
        paths.iter().filter_map(|path| read(path).transpose()).collect()
    }

    /// The claims that the user has dismissed at some time, with all that they did to them.
    pub(crate) fn dismissals(&self, sources: &Sources) -> Result<Ledger> {
        let mut dismissed =
            read::<Claims>(&self.folder.join("dismissed.json"))?.unwrap_or_default().ledger;
        for path in newest_first(&self.folder.join("dismissals"))? {
            let Some(old) = read::<OldFinding>(&path)? else { continue };
            let migrated = old.migrate(sources)?;
            // Format 1 does not say exactly which bytes were meant, so that is settled once, on first sight.
            let is_tied = |ledger: &Ledger| {
                migrated.claims().all(|(id, claim)| ledger.scopes(id).any(|it| *it != claim.scope))
            };
            if !is_tied(&dismissed) {
                if is_tied(&migrated) {
                    self.save_dismissal(migrated.clone())?;
                }
                dismissed.union(migrated);
            }
        }
        Ok(dismissed)
    }

    pub(super) fn save_dismissal(&self, ledger: Ledger) -> Result<()> {
        let (_lock, path) = (self.lock()?, self.folder.join("dismissed.json"));
        let mut dismissed: Claims = match read(&path)? {
            Some(dismissed) => dismissed,
            None if path.exists() => {
                let problem = format!("{} is damaged", path.display());
                return Err(Error::Refused {
                    problem,
                    hint: "repair it, or move it away to start with no dismissals".to_owned(),
                });
            }
            None => Claims::default(),
        };
        dismissed.ledger.union(ledger);
        write(&path, &dismissed)
    }

    /// Keeps a copy for `shepherd show` and `shepherd dismiss`. No review reads it.
    pub(crate) fn save_pull(&self, number: u64, head: &str, record: &Record) -> Result<()> {
        let copy = PullCopy { head: head.to_owned(), claims: Claims::of(record) };
        write(&self.folder.join(format!("pulls/{number}.json")), &copy)
    }

    /// Adds the record's claims and held patches to the repository's, and to no branch.
    pub(crate) fn save_claims(&self, record: &Record) -> Result<()> {
        let _lock = self.lock()?;
        self.write_claims(record)
    }

    /// Keeps the record as this branch's, and leaves a receipt if its review is complete.
    pub(crate) fn save(&self, record: &Record, head: Option<&ObjectId>) -> Result<()> {
        let _lock = self.lock()?;
        // The claims go first, so that nothing which vouches for a review is ever without them.
        self.write_claims(record)?;
        let listed = || record.ledger.claims().map(|(id, claim)| (id.clone(), shard_of(claim)));
        let Listing { mut claims, mut held, .. } =
            match read_either::<Listing, OldLedger>(&self.branch)? {
                Some(Versioned::Current(listing)) => listing,
                _ => Listing::default(),
            };
        held.retain(|patch| {
            is_dormant(patch, record)
                && record.held_patch(&patch.id).is_none()
                && !self.merged.contains(&patch.id)
        });
        held.extend(record.fixes.iter().filter(|fix| !fix.has_landed()).cloned());
        claims.retain(|id, _| !self.merged.contains(id));
        claims.extend(listed());
        let (review, progress) = (record.review.clone(), record.progress.clone());
        let landed = record.fixes.iter().filter(|fix| fix.has_landed()).cloned().collect();
        write(
            &self.branch,
            &Listing {
                claims,
                review,
                head: head.cloned(),
                branch: self.branch_name.clone(),
                is_elsewhere: false,
                landed,
                held,
                progress,
            },
        )?;

        let Some(review) = &record.review else { return Ok(()) };
        if record.describes(&review.tree) && missing_from_receipt(record, &review.tree).is_empty() {
            let name = receipt_key(&review.tree, &review.inputs).map(|part| part.to_string());
            let receipt = Listing {
                claims: listed().collect(),
                review: Some(review.clone()),
                ..Listing::default()
            };
            let receipts = self.folder.join("receipts");
            write(&receipts.join(format!("{}.json", name.join("-"))), &receipt)?;
            for old in newest_first(&receipts)?.into_iter().skip(MAX_RECEIPTS) {
                // One that cannot be removed only takes room.
                let _ = fs::remove_file(old);
            }
        }
        Ok(())
    }

    fn write_claims(&self, record: &Record) -> Result<()> {
        let mut shards: BTreeMap<Digest, Claims> = BTreeMap::new();
        for (id, claim) in record.ledger.claims() {
            let patches = Vec::from_iter(record.held_patch(id).cloned());
            shards
                .entry(shard_of(claim))
                .or_default()
                .union(Claims { ledger: record.ledger.only(id), patches });
        }
        for (name, mut claims) in shards {
            let path = self.folder.join(format!("claims/{name}.json"));
            let stored: Claims = read(&path)?.unwrap_or_default();
            let mut others = stored.clone();
            others.patches.retain(|patch| is_dormant(patch, record));
            claims.union(others);
            if claims != stored {
                write(&path, &claims)?;
            }
        }
        Ok(())
    }

    /// Keeps two runs from each writing a union that lacks the other's part.
    fn lock(&self) -> Result<File> {
        let path = self.folder.join("lock");
        if !path.exists() {
            fs::DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&self.folder)
                .map_err(Error::at(&self.folder))?;
        }
        let file =
            File::options().create(true).append(true).open(&path).map_err(Error::at(&path))?;
        file.lock().map_err(Error::at(&path))?;
        Ok(file)
    }
}

/// A closed finding's patch is wanted again if the fix or the dismissal is taken back.
fn is_dormant(patch: &Fix, record: &Record) -> bool {
    record.judgement(&patch.id).is_none_or(|it| !it.status.is_unresolved())
}

fn listing(path: &Path, sources: &Sources) -> Result<Option<(Listing, Claims)>> {
    Ok(match read_either::<Listing, OldLedger>(path)? {
        None => None,
        Some(Versioned::Current(listing)) => {
            let patches = listing.held.clone();
            Some((listing, Claims { patches, ..Claims::default() }))
        }
        Some(Versioned::First(old)) => {
            let record = old.migrate(sources)?;
            let claims = Claims::of(&record);
            let listing = Listing {
                claims: record
                    .ledger
                    .claims()
                    .map(|(id, claim)| (id.clone(), shard_of(claim)))
                    .collect(),
                review: record.review,
                landed: record.fixes.into_iter().filter(Fix::has_landed).collect(),
                progress: record.progress,
                ..Listing::default()
            };
            Some((listing, claims))
        }
    })
}

fn receipt_key(tree: &str, inputs: &ReviewInputs) -> [Digest; 4] {
    let ReviewInputs { base_tree, rules, models } = inputs;
    [Digest::of([tree]), Digest::of([base_tree]), Digest::of([rules.as_str()]), Digest::of(models)]
}
