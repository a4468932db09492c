//! Keeps a scratch tree's build folders warm, and true to its files. The user's own are of no use
//! there: their rules, objects and programs all name the user's checkout.

use std::path::Path;

use shepherd_repo::Result;
use shepherd_text::Digest;

use super::{BUILDS, is_manifest};
use crate::dependencies::{Dependencies, Installed, Kind};
use crate::infer::quote;
use crate::plan::Planned;
use crate::toolchains::folders_in;
use crate::warming::{Places, builds_of};

/// In the sandbox's private folder: what the build folders were made from, and how.
pub(super) const NOTES: &str = "home/.cache/shepherd-cmake";
const REFRESH: &str = include_str!("refresh.sh");

const PROGRAMS: [&str; 4] = ["cmake", "ctest", "make", "ninja"];
const UNTIL_THE_TESTS: &str = "ctest() { exit; }";
const UNTIL_THE_BUILD: &str = "ctest() { exit; }; make() { exit; }; ninja() { exit; }; \
    cmake() { case $1 in --build | --install | --workflow) exit ;; esac; command cmake \"$@\"; }";

/// The sources that FetchContent has downloaded into the user's build folders.
pub(super) fn fetched(project: &Dependencies, checkout: &Path) -> Vec<Installed> {
    let kind = Kind::Packages { depth: 1 };
    let builds = BUILDS.iter().flat_map(|(manifest, name)| project.beside(manifest, name, kind));
    let folders = builds.flat_map(|it| folders_in(&checkout.join(it.path).join("_deps")));
    let sources = folders.filter(|it| it.as_os_str().as_encoded_bytes().ends_with(b"-src"));
    let inside = sources.filter_map(|it| Some(it.strip_prefix(checkout).ok()?.to_owned()));
    inside.map(|path| Installed { kind, path }).collect()
}

/// Builds as the checks do, since only they know the options and the generator.
pub(super) fn warm_up(checks: &[Planned]) -> Option<String> {
    let until = |stop| builds_of(checks, &PROGRAMS, stop);
    let (notes, configure) = (format!("~/../{NOTES}"), quote(&until(UNTIL_THE_BUILD)));
    let builds = until(UNTIL_THE_TESTS);
    let script = format!("mkdir -p {notes}; printf %s {configure} >{notes}/configure; {builds}");
    (!builds.is_empty()).then_some(script)
}

pub(super) fn refresh(project: &Dependencies, places: Places<'_>) -> Result<String> {
    let settings = project.files.iter().filter(|file| is_manifest(&file.path));
    let settings = settings.flat_map(|file| [file.path.as_bytes(), file.id.as_str().as_bytes()]);
    Ok(format!(
        "sh -c {} sh {} {} {} || exit 126; ",
        quote(REFRESH),
        quote(&places.private.join(NOTES).to_string_lossy()),
        project.snapshot.tree(),
        Digest::of(settings),
    ))
}
