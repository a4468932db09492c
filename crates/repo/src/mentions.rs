//! Whether a change's new lines seem to use a file. It is a guess, so it may only cause more checking.

use std::collections::HashSet;

use crate::{Change, RepoPath};

const IMPORTING: [&str; 6] = ["import", "require", "require_relative", "include", "mod", "source"];
/// Files that code names without their extension.
const IMPORTABLE: [&str; 11] =
    ["py", "js", "mjs", "cjs", "jsx", "ts", "tsx", "json", "rs", "rb", "so"];

impl Change {
    /// The first of `paths`, files or folders, that an added line imports or has in a path.
    pub fn first_referred_to(&self, paths: impl IntoIterator<Item = RepoPath>) -> Option<RepoPath> {
        let mut paths = paths.into_iter().peekable();
        paths.peek()?;
        let code = self.files.iter().filter(|file| !file.path.file_name().ends_with("ignore"));
        let names: HashSet<_> =
            code.flat_map(|file| file.added_lines()).flat_map(|(_, line)| names_in(line)).collect();
        paths.find(|path| {
            let name = path.file_name();
            let is_module = path.extension().is_some_and(|it| IMPORTABLE.contains(&it));
            names.contains(&*name)
                || is_module && name.split_once('.').is_some_and(|(stem, _)| names.contains(stem))
        })
    }
}

/// The modules and the parts of paths in `line`.
fn names_in(line: &str) -> Vec<&str> {
    let is_in_name = |c: char| c.is_alphanumeric() || "_-".contains(c);
    let words = line.split(|c| !is_in_name(c));
    let imports = words.clone().any(|word| IMPORTING.contains(&word));
    let paths =
        line.split(|c| !is_in_name(c) && !"./".contains(c)).filter(|it| it.contains(['/', '.']));
    let names = paths.flat_map(|path| path.split('/')).chain(words.filter(|_| imports));
    names.filter(|name| !name.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::names_in;

    #[test]
    fn an_import_or_a_path_names_a_folder_and_other_code_does_not() {
        for line in ["from lib.h import n", "\"example.com/m/lib\"", "open('lib/a.json')"] {
            assert!(names_in(line).contains(&"lib"), "{line}");
        }
        assert_eq!(names_in("lib = open('a.json') / 2"), ["a.json"]);
    }
}
