//! Retells a change's commits for a scratch tree, without the files that the tree withholds.
//!
//! ```text
//! empty - older forks, if the base was merged in - base - the change's commits - uncommitted work
//! ```
//!
//! Nothing older is told, so the cost follows the change and not the repository's age.

use std::collections::{BTreeSet, HashMap, HashSet};

use bstr::{ByteSlice, ByteVec};

use super::{ScratchTree, Source, in_tree};
use crate::path::Quoted;
use crate::{Change, Entry, Error, Mode, ObjectId, RepoPath, Result, Snapshot};

/// The date is fixed, so that equal files give equal commits.
pub(super) const SIGNATURE: &str = "shepherd <shepherd@noreply.invalid> 946684800 +0000";
/// A longer change is told as one commit.
const MOST_COMMITS: usize = 250;
/// Worded to pass the usual checks of commit messages.
const UNCOMMITTED: &str = "chore: add the work under review\n";
const BRANCH: &str = "refs/heads/retold";

/// What git is to say of the files in a scratch tree. Whatever they add to the change is staged.
#[derive(Clone)]
pub struct Lineage {
    base: Snapshot,
    head: Snapshot,
    merge_base: Option<ObjectId>,
    head_commit: Option<ObjectId>,
    /// The names of the base, the default branch's first.
    pub(super) branches: Vec<RepoPath>,
}

impl Lineage {
    /// Of `branches`, a name that could lead out of `refs` is left out.
    pub fn of<'a>(change: &Change, branches: impl IntoIterator<Item = &'a str>) -> Self {
        Self {
            base: change.base.clone(),
            head: change.head.clone(),
            merge_base: change.merge_base.clone(),
            head_commit: change.head_commit.clone(),
            branches: branches.into_iter().filter_map(|name| name.parse().ok()).collect(),
        }
    }

    /// Equal keys give equal commits in a tree of `files`.
    pub(super) fn key(&self, files: &Snapshot) -> String {
        let Self { base, head, merge_base, head_commit, .. } = self;
        format!("{base:?} {head:?} {merge_base:?} {head_commit:?} {}", files == base)
    }
}

/// The new commits.
#[derive(Clone)]
pub(super) struct Retold {
    /// It has no files.
    pub(super) first: ObjectId,
    pub(super) base: ObjectId,
    pub(super) head: ObjectId,
}

/// A commit to write. Its parents are places in the list of drafts.
struct Draft {
    files: Snapshot,
    parents: Vec<usize>,
    author: Vec<u8>,
    committer: Vec<u8>,
    message: Vec<u8>,
}

impl Draft {
    fn ours(files: &Snapshot, parents: Vec<usize>, message: &str) -> Self {
        let (author, committer) = (SIGNATURE.into(), SIGNATURE.into());
        Self { files: files.clone(), parents, author, committer, message: message.into() }
    }
}

/// One of the user's commits.
struct Original {
    id: ObjectId,
    parents: Vec<ObjectId>,
    /// The base has it, and a commit of the change follows it.
    is_fork: bool,
    draft: Draft,
}

impl ScratchTree {
    pub(super) fn retell(&self, lineage: &Lineage) -> Result<Retold> {
        let (drafts, [base, head]) = self.drafts(lineage)?;
        let doubtful = self.doubtful_paths(&drafts)?;
        let mut stream = Vec::new();
        for (place, draft) in drafts.iter().enumerate() {
            let Draft { files, parents, author, committer, message } = draft;
            stream.push_str(format!("reset {BRANCH}\ncommit {BRANCH}\nmark :{}\n", place + 1));
            stream.extend([b"author ", &author[..], b"\ncommitter ", committer].concat());
            stream.push_str(format!("\ndata {}\n", message.len()));
            stream.extend([message, &b"\n"[..]].concat());
            for (number, parent) in parents.iter().enumerate() {
                let word = if number == 0 { "from" } else { "merge" };
                stream.push_str(format!("{word} :{}\n", parent + 1));
            }
            stream.push_str(format!("M 040000 {} \"\"\n", files.tree()));
            for path in &doubtful {
                let entry = files.entry(path)?.filter(Entry::has_content);
                if entry.map_or(Ok(false), |entry| self.withholds(&entry, files))? {
                    stream.push_str(format!("D {}\n", Quoted(path.as_bytes())));
                }
            }
            stream.push(b'\n');
        }
        for place in [0, base, head] {
            stream.push_str(format!("get-mark :{}\n", place + 1));
        }
        // A branch with no commit is not written, and the store keeps no refs.
        stream.push_str(format!("reset {BRANCH}\n\ndone\n"));

        let store = &self.snapshot.store;
        let import = store.call("fast-import").args(["--quiet", "--done"]);
        let ids = import.arg("--date-format=raw-permissive").input(stream).run()?;
        let ids: Vec<_> = ids.lines().map(ObjectId::from_output).collect::<Result<_>>()?;
        let [first, base, head] =
            ids.try_into().map_err(|_| Error::Malformed("a list of new commits"))?;
        Ok(Retold { first, base, head })
    }

    /// Parents first, with the places of the base and the head.
    fn drafts(&self, lineage: &Lineage) -> Result<(Vec<Draft>, [usize; 2])> {
        // On the base itself, as on a push to the default branch, there is no change.
        let is_on_base = self.snapshot == lineage.base;
        let tip = if is_on_base { &lineage.merge_base } else { &lineage.head_commit };
        let (forks, own): (Vec<_>, Vec<_>) =
            self.originals(lineage.merge_base.as_ref(), tip.as_ref())?.partition(|it| it.is_fork);

        let mut drafts = vec![Draft::ours(&self.repository.empty_snapshot(), vec![], "Start\n")];
        let mut places = HashMap::new();
        let mut base = Draft::ours(&lineage.base, vec![], "Add the base\n");
        for Original { id, draft, .. } in forks {
            if Some(&id) == lineage.merge_base.as_ref() {
                base = Draft { files: base.files, ..draft };
            } else {
                places.insert(id, drafts.len());
                drafts.push(Draft { parents: vec![drafts.len() - 1], ..draft });
            }
        }
        let base_place = drafts.len();
        drafts.push(Draft { parents: vec![base_place - 1], ..base });
        for Original { id, parents, draft, .. } in own {
            let place_of = |parent| places.get(parent).copied().unwrap_or(base_place);
            let mut parents: Vec<_> = parents.iter().map(place_of).collect();
            if parents.is_empty() && lineage.merge_base.is_none() {
                parents.push(base_place);
            }
            places.insert(id, drafts.len());
            drafts.push(Draft { parents, ..draft });
        }
        if !is_on_base && drafts.last().is_some_and(|last| last.files != lineage.head) {
            drafts.push(Draft::ours(&lineage.head, vec![drafts.len() - 1], UNCOMMITTED));
        }
        let head_place = drafts.len() - 1;
        Ok((drafts, [base_place, head_place]))
    }

    /// The commits from `base` to `tip` and those that they fork from, parents first.
    fn originals(
        &self,
        base: Option<&ObjectId>,
        tip: Option<&ObjectId>,
    ) -> Result<impl Iterator<Item = Original>> {
        let store = &self.snapshot.store;
        let mut found = Vec::new();
        if let Some(tip) = tip.filter(|tip| Some(*tip) != base) {
            let format = "--format=%m%n%H%n%P%n%an <%ae> %ad%n%cn <%ce> %cd%n%B";
            let log = store.call("log").args(["-z", "--date=raw", "--topo-order", "--boundary"]);
            let log = log.args([format, &format!("--max-count={}", MOST_COMMITS + 1)]);
            let listing = log.arg(tip.as_str()).args(base.map(|base| format!("^{base}"))).run()?;
            for record in listing.split_str("\0").filter(|record| !record.is_empty()) {
                let fields: Vec<_> = record.splitn_str(6, "\n").collect();
                let [side, id, parents, author, committer, message] = fields[..] else {
                    return Err(Error::Malformed("a commit"));
                };
                let id = ObjectId::from_output(id)?;
                let draft = Draft {
                    files: Snapshot::of(store, &id)?,
                    parents: Vec::new(),
                    author: well_formed(author).into(),
                    committer: well_formed(committer).into(),
                    message: message.into(),
                };
                let parents = parents.fields().map(ObjectId::from_output).collect::<Result<_>>()?;
                found.push(Original { id, parents, is_fork: side == b"-", draft });
            }
        }
        if found.iter().filter(|it| !it.is_fork).count() > MOST_COMMITS {
            found.clear();
        }
        Ok(found.into_iter().rev())
    }

    pub(super) fn withheld(&self) -> impl Iterator<Item = RepoPath> {
        let withheld = self.sources.iter().filter(|(_, source)| matches!(source, Source::Withheld));
        withheld.filter_map(|(place, _)| in_tree(place))
    }

    /// Every path that one of `drafts` may have to withhold. Folders that are as on disk are not read.
    fn doubtful_paths(&self, drafts: &[Draft]) -> Result<BTreeSet<RepoPath>> {
        let mut paths: BTreeSet<_> = self.withheld().collect();
        let mut ahead: Vec<(Option<RepoPath>, ObjectId)> =
            drafts.iter().map(|draft| (None, draft.files.tree().clone())).collect();
        let mut seen = HashSet::new();
        while let Some((folder, tree)) = ahead.pop() {
            for (name, (mode, id)) in self.snapshot.store.tree(&tree)?.1.iter() {
                let name = RepoPath::from_bytes(name)?;
                let path = folder.as_ref().map_or(Ok(name.clone()), |folder| folder.join(&name))?;
                let on_disk = self.snapshot.entry(&path)?;
                if on_disk.is_some_and(|it| it.id == *id && it.mode == *mode) {
                    continue;
                }
                if *mode == Mode::Directory {
                    if seen.insert((path.clone(), id.clone())) {
                        ahead.push((Some(path), id.clone()));
                    }
                } else if *mode == Mode::Symlink || (self.is_secret)(path.as_path()) {
                    paths.insert(path);
                }
            }
        }
        Ok(paths)
    }
}

/// `person`, unless git would refuse to write a commit with it.
fn well_formed(person: &[u8]) -> &[u8] {
    let brackets: Vec<_> = person.iter().copied().filter(|byte| b"<>".contains(byte)).collect();
    let is_whole = brackets == b"<>" && person.last().is_some_and(u8::is_ascii_digit);
    if is_whole { person } else { SIGNATURE.as_bytes() }
}
