//! Whether the user is looking at another policy than the one that applies.

use std::path::Path;

use shepherd_policy::POLICY_FILES;
use shepherd_repo::Snapshot;

use super::TeamPolicy;
use super::files::{from_disk, from_snapshot};

impl TeamPolicy {
    /// The policy files, packs and skills of `loaded_from` that differ in the working tree at
    /// `root`. Only these few files are read, so it is quick in any repository.
    pub fn edited_files(&self, loaded_from: &Snapshot, root: &Path) -> Vec<String> {
        let packs = self.policy.packs.iter().filter(|pack| !pack.starts_with("github:"));
        let skills = self.lenses.iter().filter_map(|lens| Some(&lens.skill.as_ref().ok()?.path));
        let skills = skills.filter(|path| path.is_relative()).filter_map(|path| path.to_str());
        let paths = POLICY_FILES.into_iter().chain(packs.map(String::as_str)).chain(skills);
        // Git may check a file out with other line endings than it stores.
        let text = |bytes: Option<Vec<u8>>| {
            bytes.map(|it| shepherd_text::decode(&it).replace("\r\n", "\n"))
        };
        let edited = paths.filter(|path| {
            from_snapshot(loaded_from, path).map(text) != from_disk(&root.join(path)).map(text)
        });
        edited.map(str::to_owned).collect()
    }
}
