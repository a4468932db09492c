//! Where a snapshot's symbolic links lead.

use std::collections::{BTreeMap, HashMap};

use shepherd_repo::{Entry, Mode, RepoPath, Result, Snapshot};

/// As many as Linux follows in one path.
const MOST_STEPS: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Target {
    /// Whether or not anything is there.
    Inside(RepoPath),
    Root,
    /// Above the root, into `.git`, or round in a circle.
    Outside,
}

#[derive(Default)]
pub(super) struct Links {
    /// Where each link leads in the end.
    targets: BTreeMap<RepoPath, Target>,
    /// The links that lead to each place.
    sources: HashMap<RepoPath, Vec<RepoPath>>,
}

impl Links {
    pub(super) fn among(entries: &[Entry], snapshot: &Snapshot) -> Result<Self> {
        let entries = || entries.iter().filter(|entry| entry.mode == Mode::Symlink);
        let mut texts = BTreeMap::new();
        for link in entries() {
            texts.insert(link.path.as_bytes().to_ascii_lowercase(), snapshot.blob(&link.id)?);
        }
        let mut links = Self::default();
        for Entry { path, .. } in entries() {
            let target = follow(path.as_bytes(), &texts);
            if let Target::Inside(place) = &target {
                links.sources.entry(place.clone()).or_default().push(path.clone());
            }
            links.targets.insert(path.clone(), target);
        }
        Ok(links)
    }

    /// `None` if `path` is no link.
    pub(super) fn target(&self, path: &RepoPath) -> Option<&Target> {
        self.targets.get(path)
    }

    pub(super) fn leading_out(&self) -> impl Iterator<Item = &RepoPath> {
        self.targets.iter().filter(|(_, target)| **target == Target::Outside).map(|(link, _)| link)
    }

    /// `path`, and each name that it also has through a link to it or to a folder above it.
    pub(super) fn names_of(&self, path: &RepoPath) -> Vec<RepoPath> {
        let mut names = vec![path.clone()];
        for place in std::iter::once(path.clone()).chain(path.ancestors()) {
            let Ok(rest) = path.as_path().strip_prefix(&place) else { continue };
            let links = self.sources.get(&place).into_iter().flatten();
            names.extend(links.filter_map(|link| link.join(rest).ok()));
        }
        names
    }
}

/// `links` are keyed in lower case, since a file system may ignore case.
fn follow(path: &[u8], links: &BTreeMap<Vec<u8>, Vec<u8>>) -> Target {
    fn backwards(path: &[u8]) -> impl Iterator<Item = &[u8]> {
        path.rsplit(|&byte| byte == b'/')
    }
    let mut ahead: Vec<&[u8]> = backwards(path).collect();
    let mut behind: Vec<&[u8]> = Vec::new();
    let mut steps = 0;
    while let Some(name) = ahead.pop() {
        match name {
            b"" | b"." => continue,
            b".." if behind.pop().is_some() => continue,
            b".." => return Target::Outside,
            _ => behind.push(name),
        }
        if let Some(text) = links.get(&behind.join(&b'/').to_ascii_lowercase()) {
            steps += 1;
            if steps > MOST_STEPS || text.starts_with(b"/") {
                return Target::Outside;
            }
            behind.pop();
            ahead.extend(backwards(text));
        }
    }
    if behind.is_empty() {
        return Target::Root;
    }
    RepoPath::from_bytes(&behind.join(&b'/')).map_or(Target::Outside, Target::Inside)
}
