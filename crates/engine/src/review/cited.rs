//! The code that a verifier would otherwise fetch: what a claim cites, and what its reviewer read.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex::Regex;
use shepherd_code::identifiers;
use shepherd_code::sources::Sources;
use shepherd_ledger::Finding;
use shepherd_repo::{RepoPath, Result};
use shepherd_text::pattern;
use shepherd_toolchain::complaints::mentions;

use super::anchor::named_file;
use super::reviewers::Reads;
use crate::prompt::view::in_proportion;
use crate::run::Run;

/// For one claim.
const MAX_BYTES: usize = 7_000;
/// A longer read is shown only in the functions that the claim names.
const SHORT_READ: usize = 120;

static LINE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\blines? (\d{1,7})"));

/// The likeliest to matter first, as far as there is room.
pub(super) fn lines(
    run: &Run,
    sources: &Sources,
    finding: &Finding,
    reads: &Reads,
) -> Result<Reads> {
    let own = finding.place.as_ref().map(|place| &place.path);
    let words = format!("{}\n{}", finding.title, finding.body);
    let mut cited = Vec::new();
    for (path, line) in mentions(&words) {
        let read = reads.iter().map(|it| &it.0).find(|it| it.as_path().ends_with(&path));
        cited.extend(named_file(&path, sources)?.or(read.cloned()).map(|path| (path, line)));
    }
    let numbers = LINE.captures_iter(&words).filter_map(|it| it[1].parse::<u32>().ok());
    cited.extend(numbers.filter_map(|line| Some((own?.clone(), line))));

    let mut wanted: Vec<(RepoPath, RangeInclusive<u32>)> = Vec::new();
    for (path, line) in cited {
        let source = sources.head_or_empty(&path)?;
        let ranges = in_proportion(&source, &[source.clamp(line)]);
        wanted.extend(ranges.into_iter().map(|lines| (path.clone(), lines)));
    }
    let quote = finding.place.iter().flat_map(|place| identifiers(&place.quote));
    let names: Vec<_> = identifiers(&words).chain(quote).collect();
    for path in own.into_iter().chain(reads.iter().map(|it| &it.0)) {
        let source = sources.head_or_empty(path)?;
        let functions = names.iter().filter_map(|name| source.scopes().named(name));
        wanted.extend(functions.map(|function| (path.clone(), function.lines())));
    }
    for (path, lines) in reads {
        let length = sources.head_or_empty(path)?.numbered(lines.clone()).count();
        wanted.extend((length <= SHORT_READ).then(|| (path.clone(), lines.clone())));
    }

    let (mut kept, mut room) = (Vec::new(), MAX_BYTES);
    for excerpt in wanted.into_iter().filter(|(path, _)| run.may_show(path)) {
        let size = sources.head_or_empty(&excerpt.0)?.quote(excerpt.1.clone()).len();
        if (1..=room).contains(&size) && !kept.contains(&excerpt) {
            room -= size;
            kept.push(excerpt);
        }
    }
    Ok(kept)
}
