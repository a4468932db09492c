//! Files that were probably meant as the policy, under a name that is not read. Taken for "no
//! policy", one of them would turn its `suggest` into the default, `push`.

use crate::settings::KEYS;
use crate::{Files, Location, POLICY_FILES};

const FORMATS: [&str; 4] = ["yml", "yaml", "json", "toml"];
/// Words in the name of a file that is kept beside the policy on purpose.
const COPIES: [&str; 7] = ["example", "sample", "template", "schema", "bak", "orig", "old"];
/// Where other tools keep a file that is named for them.
const SHARED_FOLDERS: [&str; 2] = [".github", ".config"];

pub(crate) struct NearMiss {
    pub path: String,
    /// Only letter case or the extension is wrong.
    pub is_certain: bool,
}

/// Whether `path` is the policy's own, but for letter case or the extension.
pub fn is_misnamed_policy(path: &str) -> bool {
    let lower = path.to_lowercase();
    let has_stem = |file: &&str| {
        lower.split_once(".shepherd/").is_some_and(|(above, name)| {
            above.is_empty()
                && file.contains(&format!("/{}.", name.split('.').next().unwrap_or(name)))
        })
    };
    !POLICY_FILES.contains(&path) && POLICY_FILES.iter().any(has_stem) && could_be_settings(&lower)
}

pub(crate) fn find(files: &dyn Files) -> Vec<NearMiss> {
    let list = |folder: &str| files.list(&Location::Repository(folder.to_owned()));
    let mut beside = list("");
    beside.extend(SHARED_FOLDERS.into_iter().flat_map(list));
    beside.retain(|path| is_named_for_us(path));
    let within: Vec<_> = beside.iter().flat_map(|folder| list(folder)).collect();
    let sets_a_key = |path: &String| {
        let bytes = files.read(&Location::Repository(path.clone())).ok().flatten();
        bytes.is_some_and(|bytes| shepherd_text::decode(&bytes).lines().any(starts_with_key))
    };
    let near_miss = |path: String| {
        // `.shepherd/lenses` is a folder.
        let is_certain = is_misnamed_policy(&path) && list(&path).is_empty();
        let is_likely =
            || !POLICY_FILES.contains(&&*path) && could_be_settings(&path.to_lowercase());
        (is_certain || (is_likely() && sets_a_key(&path))).then_some(NearMiss { path, is_certain })
    };
    beside.into_iter().chain(within).filter_map(near_miss).collect()
}

fn words(path: &str) -> impl Iterator<Item = &str> {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

fn is_named_for_us(path: &str) -> bool {
    let lower = path.to_lowercase();
    words(&lower).next().is_some_and(|word| strsim::osa_distance(word, "shepherd") <= 2)
}

fn could_be_settings(lower: &str) -> bool {
    (words(lower).count() == 1 || words(lower).any(|word| FORMATS.contains(&word)))
        && !words(lower).any(|word| COPIES.contains(&word))
}

/// In YAML, JSON or TOML.
fn starts_with_key(line: &str) -> bool {
    let line = line.trim_start_matches([' ', '{', '[', '"']);
    let mut rests = KEYS.iter().filter_map(|key| line.strip_prefix(key));
    rests.any(|rest| rest.trim_start_matches(['"', ' ']).starts_with([':', '=', ']']))
}
