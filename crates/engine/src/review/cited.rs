//! The code that a verifier would otherwise fetch: what a claim cites, and what its reviewer read.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex::Regex;
use shepherd_code::identifiers;
use shepherd_code::paths::{is_source, is_test};
use shepherd_code::sources::Sources;
use shepherd_code::tags::has_name;
use shepherd_ledger::Finding;
use shepherd_repo::{RepoPath, Result};
use shepherd_text::pattern;
use shepherd_toolchain::complaints::mentions;

use super::anchor::named_file;
use super::reviewers::Reads;
use crate::prompt::view::in_proportion;
use crate::run::Run;

/// For one claim.
const MAX_BYTES: usize = 9_000;
/// A longer read is shown only in the functions that the claim names.
const SHORT_READ: usize = 60;
const MAX_FILES_SEARCHED: usize = 40;
const CALLS_IN_A_FILE: usize = 2;

/// A span in backticks, a call, or a name that is no plain word.
static CODE: LazyLock<Regex> = LazyLock::new(|| pattern(r"`[^`]+`|\w+\(|\w*(_|[a-z][A-Z])\w*"));
static LINE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\blines? (\d{1,7})"));

/// The likeliest to matter first, as far as there is room. `function` is the one that holds the finding.
pub(super) fn lines(
    run: &Run,
    sources: &Sources,
    finding: &Finding,
    function: Option<&str>,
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
    // What the claim writes as code, and what its lines call.
    let code = CODE.find_iter(&words).map(|it| it.as_str());
    let code = code.chain(finding.place.iter().map(|place| place.quote.as_str()));
    let names: Vec<_> = code.flat_map(identifiers).collect();
    let changed = sources.change.files.iter().map(|file| &file.path).filter(|it| is_source(it));
    let changed = changed.take(MAX_FILES_SEARCHED);
    for path in own.into_iter().chain(reads.iter().map(|it| &it.0)).chain(changed.clone()) {
        let source = sources.head_or_empty(path)?;
        let functions = names.iter().filter_map(|name| source.scopes().named(name));
        wanted.extend(functions.map(|function| (path.clone(), function.lines())));
    }
    if let Some(name) = function {
        for path in changed.chain(reads.iter().map(|it| &it.0)).filter(|it| !is_test(it)) {
            let source = sources.head_or_empty(path)?;
            let is_a_call = |(line, text): &(u32, &str)| {
                has_name(text, name) && source.scopes().around(*line..=*line).name() != Some(name)
            };
            let calls = source.numbered(1..=u32::MAX).filter(is_a_call).take(CALLS_IN_A_FILE);
            let ranges = in_proportion(&source, &Vec::from_iter(calls.map(|it| it.0)));
            wanted.extend(ranges.into_iter().map(|lines| (path.clone(), lines)));
        }
    }
    for (path, lines) in reads {
        let length = sources.head_or_empty(path)?.numbered(lines.clone()).count();
        wanted.extend((length <= SHORT_READ).then(|| (path.clone(), lines.clone())));
    }

    let (mut kept, mut room) = (Vec::new(), MAX_BYTES);
    for excerpt in wanted.into_iter().filter(|(path, _)| run.may_show(path)) {
        let size = sources.head_or_empty(&excerpt.0)?.quote(excerpt.1.clone()).len();
        let is_shown = finding
            .place
            .as_ref()
            .is_some_and(|it| it.path == excerpt.0 && excerpt.1.contains(&it.line));
        if (1..=room).contains(&size) && !kept.contains(&excerpt) {
            room -= if is_shown { 0 } else { size };
            kept.push(excerpt);
        }
    }
    Ok(kept)
}
