//! Puts a claim on the lines that it quotes. A model's line number only breaks ties.

use std::sync::Arc;

use shepherd_code::chunk;
use shepherd_code::quote::{Haystack, Hit, is_telling};
use shepherd_code::sources::{Source, Sources};
use shepherd_ledger::{Anchor, Claim, Origin, Place, Suggestion, suggestion};
use shepherd_repo::{FileChange, RepoPath, Result};
use shepherd_text::shorten;

use super::reviewers::Claimed;
use super::submission;
use crate::run::Run;

/// A changed line is preferred to an unchanged one that is up to this much nearer.
const CHANGED_LINE_PULL: u32 = 10;
/// One line of a minified file would otherwise fill the comment that stores its claim.
const MAX_QUOTE_CHARS: usize = 4_000;
const MAX_FILES_SEARCHED: usize = 5_000;

pub(super) struct Located {
    pub(super) source: Arc<Source>,
    pub(super) place: Place,
    pub(super) whole_lines: bool,
}

pub(super) fn claim(claimed: Claimed, run: &Run, sources: &Sources) -> Result<Claim> {
    let Claimed { lens, model, claim: stated, about, .. } = claimed;
    let origin =
        if lens.personal { Origin::Personal { model } } else { Origin::Reviewer { model } };
    let masked = |text: &str| run.masker.mask(text).into_owned();
    let mut claim = Claim::new(
        origin,
        &lens.name,
        stated.severity,
        masked(&stated.title),
        masked(&stated.body),
    );
    let Some(Located { source, mut place, whole_lines }) = locate_claim(&stated, sources)? else {
        // A wrong file name is no reason to think that the rest is wrong.
        let (path, quote) = (shorten(&stated.path, 200), shorten(&stated.quote, MAX_QUOTE_CHARS));
        claim.body +=
            &masked(&format!("\n\nIt names `{path}` and quotes code that is not there:\n{quote}"));
        claim.blame_on(about, &sources.change.head)?;
        return Ok(claim);
    };
    claim.suggestion = stated.suggestion.map(|text| {
        let replacement = (whole_lines && place.anchor == Anchor::Quoted)
            .then(|| suggestion::exact(&text, &source, &place));
        replacement.flatten().map_or(Suggestion::Advice(text), Suggestion::Exact)
    });
    place.quote = shorten(&place.quote, MAX_QUOTE_CHARS);
    // What the change wrote is not older than it, whatever a model says.
    let lines = place.line..=place.end_line;
    claim.is_older = stated.is_older
        && place.anchor == Anchor::Quoted
        && (sources.change.file(&place.path))
            .is_none_or(|file| !file.added_lines().any(|(line, _)| lines.contains(&line)));
    claim.put_at(&source, place);
    let before = sources.in_snapshot(&sources.change.base, &source.path)?;
    if before.scopes().find(&claim.scope).is_some() {
        claim.blame_on(about, &sources.change.head)?;
    }
    Ok(claim)
}

fn locate_claim(claim: &submission::Claim, sources: &Sources) -> Result<Option<Located>> {
    let path = named_file(&claim.path, sources)?;
    if let Some(path) = &path
        && let Some(located) = locate(&claim.quote, path, claim.line, Among::RemovedToo, sources)?
    {
        return Ok(Some(located));
    }
    if let Some(located) = locate_in_one_changed_file(&claim.quote, claim.line, sources)? {
        return Ok(Some(located));
    }
    let Some(path) = path else { return Ok(None) };
    // A quote with a gap or a slip in it may still have one line right.
    let mut lines: Vec<_> = claim.quote.lines().filter(|line| is_telling(line)).collect();
    lines.sort_by_key(|line| std::cmp::Reverse(line.trim().len()));
    for line in lines.into_iter().take(3) {
        if let Some(located) = locate(line, &path, claim.line, Among::RemovedToo, sources)? {
            return Ok(Some(Located { whole_lines: false, ..located }));
        }
    }
    let source = sources.head_or_empty(&path)?;
    let line = source.clamp(claim.line.unwrap_or(1));
    let place = Place {
        path,
        line,
        end_line: line,
        quote: source.quote(line..=line),
        anchor: Anchor::Claimed,
    };
    Ok(Some(Located { source, place, whole_lines: false }))
}

/// The file that a model means by `text`: as written, under its old name, or by the end of its path.
pub(super) fn named_file(text: &str, sources: &Sources) -> Result<Option<RepoPath>> {
    let text = text.trim().trim_matches('`');
    let without_line = text
        .rsplit_once(':')
        .filter(|(_, line)| line.parse::<u32>().is_ok())
        .map_or(text, |(path, _)| path);
    let files = &sources.change.files;
    for path in [text, without_line]
        .into_iter()
        .filter_map(|text| RepoPath::parse(text.trim_start_matches('/')).ok())
    {
        if sources.head(&path)?.is_some() {
            return Ok(Some(path));
        }
        let is_exact = |file: &&FileChange| file.paths().any(|known| *known == path);
        let is_akin = |file: &&FileChange| {
            file.path.as_path().ends_with(&path) || path.as_path().ends_with(&file.path)
        };
        let mut akin = files.iter().filter(is_akin);
        if let Some(file) =
            files.iter().find(is_exact).or(akin.next().filter(|_| akin.next().is_none()))
        {
            return Ok(Some(file.path.clone()));
        }
    }
    Ok(None)
}

/// For a quote whose file was named wrongly, or has moved.
pub(super) fn locate_in_one_changed_file(
    quote: &str,
    near: Option<u32>,
    sources: &Sources,
) -> Result<Option<Located>> {
    let longest_word = quote.split_whitespace().max_by_key(|word| word.len()).unwrap_or_default();
    let adds_it = |file: &&FileChange| {
        file.added_lines().any(|(_, text)| text.contains(longest_word))
            && !Haystack::new(file.added_lines()).find(quote).is_empty()
    };
    let mut files = sources.change.files.iter().filter(adds_it);
    match (is_telling(quote).then(|| files.next()).flatten(), files.next()) {
        (Some(file), None) => locate(quote, &file.path, near, Among::PresentLines, sources),
        _ => Ok(None),
    }
}

/// For a quote from a file that was not named. Files nearest to `near` are searched first.
pub(super) fn locate_anywhere(
    quote: &str,
    near: Option<&RepoPath>,
    sources: &Sources,
) -> Result<Option<Located>> {
    let head = &sources.change.head;
    let words = quote.split(|c: char| !c.is_alphanumeric() && c != '_');
    let longest_word = words.max_by_key(|word| word.len()).unwrap_or_default();
    let mut entries = head.entries()?;
    entries.retain(|entry| entry.mode.is_file());
    entries.sort_by_cached_key(|entry| {
        let shared = |near: &RepoPath| {
            near.as_bytes().iter().zip(entry.path.as_bytes()).take_while(|(a, b)| a == b).count()
        };
        std::cmp::Reverse(
            near.map(|near| (near.extension() == entry.path.extension(), shared(near))),
        )
    });
    for entry in entries.iter().take(MAX_FILES_SEARCHED) {
        let may_hold_it = head
            .blob(&entry.id)
            .is_ok_and(|bytes| shepherd_text::decode(&bytes).contains(longest_word));
        if may_hold_it
            && let Some(located) = locate(quote, &entry.path, None, Among::PresentLines, sources)?
        {
            return Ok(Some(located));
        }
    }
    Ok(None)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Among {
    PresentLines,
    /// Also the lines that the change removed.
    RemovedToo,
}

/// The best place for `quote` in one file.
pub(super) fn locate(
    quote: &str,
    path: &RepoPath,
    near: Option<u32>,
    among: Among,
    sources: &Sources,
) -> Result<Option<Located>> {
    let source = sources.head_or_empty(path)?;
    let file = sources.change.file(path);
    let place = |hit: &Hit, quote, anchor| {
        let (line, end_line) = (source.clamp(*hit.lines.start()), source.clamp(*hit.lines.end()));
        (Place { path: path.clone(), line, end_line, quote, anchor }, hit.whole_lines)
    };
    let present = Haystack::new(source.numbered(1..=u32::MAX)).find(quote);
    let mut candidates: Vec<_> = present
        .iter()
        .map(|hit| place(hit, source.quote(hit.lines.clone()), Anchor::Quoted))
        .collect();
    if let Some(file) = file.filter(|file| among == Among::RemovedToo && file.deletions() > 0)
        && let Some(base) = sources.base(file)?
    {
        let edits = chunk::edits(file);
        let removed = edits.iter().filter_map(|edit| {
            edit.line.old_number.and_then(|number| Some((number, base.line(number)?)))
        });
        for hit in Haystack::new(removed).find(quote) {
            let at = edits
                .iter()
                .find(|edit| edit.line.old_number == Some(*hit.lines.start()))
                .map_or(1, |edit| edit.at);
            candidates.push(place(
                &Hit { lines: at..=at, ..hit.clone() },
                base.quote(hit.lines),
                Anchor::Removed,
            ));
        }
    }
    let changed = file.map(FileChange::changed_ranges).unwrap_or_default();
    candidates.sort_by_cached_key(|(place, whole_lines)| {
        let is_changed = changed
            .iter()
            .any(|range| *range.start() <= place.end_line && place.line <= *range.end());
        let distance = near.map_or(1, |near| near.abs_diff(near.clamp(place.line, place.end_line)));
        let pulled = distance.saturating_add(if is_changed { 0 } else { CHANGED_LINE_PULL });
        (distance > 0, !whole_lines, pulled, place.anchor == Anchor::Removed)
    });
    let located =
        move |(place, whole_lines)| Located { source: source.clone(), place, whole_lines };
    Ok(candidates.into_iter().next().map(located))
}
