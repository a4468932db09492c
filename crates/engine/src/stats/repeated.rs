//! Findings that people keep dismissing, each with a draft of the rule that would spare them.
//!
//! Like titles are only a guess at sameness, so all that comes of it is a text for a person to read.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;
use shepherd_text::{one_line, shorten};

use crate::base::entry::LoggedFinding;

const MAX_TITLE_CHARS: usize = 120;
const MAX_REASON_CHARS: usize = 240;

#[derive(Debug, PartialEq, Serialize)]
pub struct Repeated {
    pub title: String,
    pub times: usize,
    pub lenses: BTreeSet<String>,
    pub paths: BTreeSet<String>,
    pub reasons: BTreeSet<String>,
    /// One line, for REVIEW.md.
    pub rule: String,
}

/// Most often dismissed first. A rule speaks to models, so what a check or a scan found is left out.
pub(super) fn among<'a>(findings: impl Iterator<Item = &'a LoggedFinding>) -> Vec<Repeated> {
    let mut groups: Vec<(BTreeSet<String>, Vec<&LoggedFinding>)> = Vec::new();
    for finding in findings.filter(|it| it.dismissal.is_some() && it.model.is_some()) {
        let own = words(&finding.title);
        match groups.iter_mut().find(|(first, _)| are_alike(first, &own)) {
            Some((_, group)) => group.push(finding),
            None => groups.push((own, vec![finding])),
        }
    }
    groups.retain(|(_, group)| group.len() > 1);
    groups.sort_by_key(|(_, group)| std::cmp::Reverse(group.len()));
    groups.iter().map(|(_, group)| draft(group)).collect()
}

/// Without the short ones, such as `is` and `the`.
fn words(title: &str) -> BTreeSet<String> {
    let words = title.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| word.len() > 3).map(str::to_lowercase).collect()
}

/// Whether they share at least half of all their words.
fn are_alike(one: &BTreeSet<String>, other: &BTreeSet<String>) -> bool {
    !one.is_empty() && one.intersection(other).count() * 2 >= one.union(other).count()
}

fn draft(group: &[&LoggedFinding]) -> Repeated {
    // The shortest title names the fewest particulars, and the longest reason explains the most.
    let title = group.iter().map(|it| &it.title).min_by_key(|it| it.len());
    let title = shorten(&one_line(title.map_or("", |it| it)), MAX_TITLE_CHARS);
    let reasons: BTreeSet<_> =
        group.iter().filter_map(|it| it.dismissal.as_deref()).map(one_line).collect();
    let why = (reasons.iter().max_by_key(|it| it.len()).filter(|it| !it.is_empty()))
        .map(|it| format!(": {}", shorten(it, MAX_REASON_CHARS)));
    let paths: BTreeSet<_> = group.iter().filter_map(|it| it.path.clone()).collect();
    let place = common_place(&paths).map(|it| format!(" in {}", one_line(&it)));
    Repeated {
        rule: format!(
            "Do not report \"{title}\"{}{}",
            place.unwrap_or_default(),
            why.unwrap_or_default()
        ),
        title,
        times: group.len(),
        lenses: group.iter().map(|it| it.lens.clone()).collect(),
        paths,
        reasons,
    }
}

/// The file or folder that holds all of `paths`, unless that is the whole repository.
fn common_place(paths: &BTreeSet<String>) -> Option<String> {
    let mut places = Path::new(paths.first()?).ancestors();
    let place = places.find(|place| paths.iter().all(|it| Path::new(it).starts_with(place)))?;
    Some(place.display().to_string()).filter(|it| !it.is_empty())
}
