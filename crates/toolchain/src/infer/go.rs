//! Go modules.

use std::collections::{BTreeMap, BTreeSet};

use shepherd_repo::Result;

use super::{Folder, Implied, Project, Purpose, is_plain};

const MANIFEST: &str = "go.mod";
const EVERYTHING: &str = "./...";
/// A longer list is harder to read than the whole module is slow.
const MOST_PACKAGES: usize = 12;

pub(super) fn commands(project: &Project<'_>) -> Result<Vec<Implied>> {
    let mut modules: BTreeMap<Folder, BTreeSet<String>> = BTreeMap::new();
    for path in project.touched(&["go", MANIFEST, "go.sum"]) {
        let package = Folder::holding(path);
        let Some(module) = package.nearest_with(project.trusted, MANIFEST)? else { continue };
        // The same command must make sense on the merge base, and a removal breaks importers.
        let is_lasting = package.is_in(project.base)? && project.head.entry(path)?.is_some();
        let pattern = match package.below(&module) {
            _ if path.extension() != Some("go") || !is_lasting => EVERYTHING.to_owned(),
            inside if inside.is_empty() => ".".to_owned(),
            inside if is_plain(&inside) => format!("./{inside}/..."),
            _ => EVERYTHING.to_owned(),
        };
        modules.entry(module).or_default().insert(pattern);
    }

    let mut implied = Vec::new();
    for (module, patterns) in modules {
        if !module.has(project.head, MANIFEST)? {
            continue;
        }
        let scope = if patterns.contains(EVERYTHING) || patterns.len() > MOST_PACKAGES {
            EVERYTHING.to_owned()
        } else {
            Vec::from_iter(patterns).join(" ")
        };
        implied.push(module.implies("go-vet", Purpose::Static, format!("go vet {scope}")));
        implied.push(module.implies("go-test", Purpose::Test, format!("go test {scope}")));
    }
    Ok(implied)
}
