//! The team's notes to reviewers, read from the default branch so that a change cannot write its own.

pub(crate) use shepherd_code::instructions::Instruction;
use shepherd_code::instructions::{self, Reader};
use shepherd_repo::{RepoPath, Result};
use shepherd_text::shorten;

use crate::run::Run;

/// The instructions that govern any of `paths`, masked, outermost first.
pub(crate) fn above(run: &Run, paths: &[&RepoPath]) -> Result<Vec<Instruction>> {
    let Some(snapshot) = &run.default_branch else { return Ok(Vec::new()) };
    let mut found =
        instructions::load(snapshot, paths.iter().flat_map(|it| it.ancestors()), Reader::Reviewer)?;
    found.retain(|instruction| instruction.governs(paths));
    found.iter_mut().for_each(|it| it.text = run.masker.mask(&it.text).into_owned());
    Ok(found)
}

/// The instructions that govern any of `paths` as prompt text, and the files that were cut to
/// keep it within `max_chars`.
pub(crate) fn render<'a>(
    instructions: &'a [Instruction],
    paths: &[&RepoPath],
    max_chars: usize,
) -> (String, Vec<&'a RepoPath>) {
    let relevant = instructions.iter().filter(|instruction| instruction.governs(paths));
    let relevant: Vec<_> = relevant.map(|it| (&it.path, it.for_a_model())).collect();
    let mut sizes: Vec<_> = relevant.iter().map(|(_, text)| text.len()).collect();
    sizes.sort_unstable();
    // What the short files leave of an even share goes to the long ones.
    let (mut room, mut share) = (max_chars, max_chars);
    for (index, size) in sizes.iter().enumerate() {
        share = room / (sizes.len() - index);
        room -= share.min(*size);
    }
    let (mut text, mut cut) = (String::new(), Vec::new());
    for (path, whole) in relevant {
        let kept = shorten(&whole, share);
        cut.extend((kept != whole).then_some(path));
        text +=
            &format!("The team's instructions, from {path} on the default branch:\n\n{kept}\n\n");
    }
    (text, cut)
}
