//! Whether a check's own word is enough for a patch.

use shepherd_code::Versions;
use shepherd_code::syntax::Language;
use shepherd_repo::{Change, FileChange, Result};

use crate::complaints::{self, Complaint, Kind};
use crate::{Execution, State};

/// Whether `patch` turned a lint, compile or format check green. It is known for one of those by
/// its diagnostics on each patched file, or by a patch that changes only layout. Any other command may be a test.
pub fn is_mechanical(before: &Execution, after: &Execution, patch: &Change) -> Result<bool> {
    let is_turned = matches!(before.state, State::Failed(_)) && after.state == State::Passed;
    if !is_turned || before.tests.is_some() || after.tests.is_some() {
        return Ok(false);
    }
    let complaints = complaints::read(&before.output);
    if !complaints.is_empty() {
        // A home-made test runner prints lines of the same shape, but about its own assertions.
        let is_lint = |it: &Complaint| {
            it.kind != Kind::Test && !it.headline.to_lowercase().contains("assert")
        };
        let is_named = |file: &FileChange| {
            let mut named = complaints.iter().flat_map(|it| &it.mentions);
            named.any(|(path, _)| file.path.as_path().ends_with(path.trim_start_matches("./")))
        };
        return Ok(complaints.iter().all(is_lint) && patch.files.iter().all(is_named));
    }
    for file in &patch.files {
        let Versions { old, new, .. } = Versions::read(patch, file)?;
        let is_same = match Language::of(&file.path) {
            Some(language) => {
                let [old, new] = [&old, &new].map(|it| Some(language.parse(it)?.shape().digest));
                old.is_some() && old == new
            }
            // Indentation has a meaning in too many formats.
            None => old.lines().map(str::trim_end).eq(new.lines().map(str::trim_end)),
        };
        if !is_same {
            return Ok(false);
        }
    }
    Ok(true)
}
