//! Tells when two findings are one.

use std::collections::HashSet;

use crate::{Finding, Ledger, Severity, Status, Verification};

/// Of the shorter text's words, the share that the other must have too.
const SAME_CLAIM: f64 = 0.4;

/// Words that two reports share whatever they are about.
const FILLER: [&str; 24] = [
    "the", "and", "for", "that", "this", "with", "when", "not", "are", "but", "can", "will",
    "from", "has", "its", "now", "which", "should", "would", "instead", "than", "then", "into",
    "line",
];

/// Folds this review's duplicates together, worst first. Two different claims about one line stay
/// two: showing a problem twice costs less than losing one when its twin is refuted.
pub(super) fn duplicates(mut found: Vec<Finding>) -> Vec<Finding> {
    // Runners finish in any order, and the result must not depend on it. The router's wording
    // yields to a lens's, which looked closer.
    found.sort_by_cached_key(|finding| {
        (
            finding.is_personal(),
            std::cmp::Reverse(finding.severity),
            finding.lens == super::lens::ROUTER,
            finding.rank(),
        )
    });
    let mut merged: Vec<Finding> = Vec::new();
    for finding in found {
        // A reviewer who makes two claims means two things, however alike they sound.
        let is_twin = |kept: &&mut Finding| {
            let is_same_reviewer =
                kept.lens == finding.lens || kept.also_by.contains(&finding.lens);
            overlap(kept, &finding)
                && say_the_same(kept, &finding)
                && (!is_same_reviewer || kept.title.eq_ignore_ascii_case(&finding.title))
        };
        match merged.iter_mut().find(is_twin) {
            Some(kept) => absorb(kept, finding),
            None => merged.push(finding),
        }
    }
    merged
}

fn absorb(kept: &mut Finding, other: Finding) {
    if other.is_personal() && !kept.is_personal() {
        return;
    }
    keep_title(kept, &other);
    if other.lens != kept.lens {
        // One says that it must not ship, and the other that it hardly matters.
        kept.disputed |= kept.severity >= Severity::High && other.severity <= Severity::Low;
        if !kept.also_by.contains(&other.lens) {
            kept.also_by.push(other.lens);
        }
    }
    if kept.suggestion.is_none() && kept.place == other.place {
        kept.suggestion = other.suggestion;
    }
}

/// Like wording is no proof of one claim, so what `other` adds stays for the verifier and the reader.
fn keep_title(kept: &mut Finding, other: &Finding) {
    if !words(&other.title).is_subset(&all_words(kept))
        && !other.title.eq_ignore_ascii_case(&kept.title)
    {
        kept.body += &format!("\n\nAlso reported as: {}", other.title);
    }
}

/// Whether `new` must not ship, while whoever set `judged` aside took it for something that may.
pub(super) fn newly_blocks(judged: &Finding, new: &Finding) -> bool {
    judged.severity < Severity::High && new.severity >= Severity::High
}

/// Enters reviewers' findings. One that the ledger knows keeps its id, and is verified again if
/// it had been found fixed or wrong.
pub(super) fn enter(ledger: &mut Ledger, found: Vec<Finding>) {
    let mut unmatched: Vec<usize> = (0..ledger.findings.len()).collect();
    let mut reworded = Vec::new();
    // Like wording is matched first, so that two findings on one line cannot swap identities.
    for finding in found {
        if let Some(finding) = update_known(ledger, &mut unmatched, finding, say_the_same) {
            reworded.push(finding);
        }
    }
    let same_lens_and_no_worse = |known: &Finding, new: &Finding| {
        // After an edit, other words may well be about a bug that the edit made.
        let is_edited = known.status == Status::Open && known.verification == Verification::Stale;
        known.lens == new.lens
            && known.place == new.place
            && new.severity <= known.severity
            && !is_edited
    };
    for finding in reworded {
        if let Some(finding) = update_known(ledger, &mut unmatched, finding, same_lens_and_no_worse)
        {
            ledger.add(finding);
        }
    }
}

/// Gives the finding back if it is none of the `unmatched`.
fn update_known(
    ledger: &mut Ledger,
    unmatched: &mut Vec<usize>,
    finding: Finding,
    same: impl Fn(&Finding, &Finding) -> bool,
) -> Option<Finding> {
    let is_match = |known: &Finding| {
        let is_set_aside = matches!(known.status, Status::Dismissed | Status::Deferred);
        known.origin.model().is_some()
            && !(is_set_aside && newly_blocks(known, &finding))
            && known.is_personal() == finding.is_personal()
            && overlap(known, &finding)
            && same(known, &finding)
    };
    let Some(position) = unmatched.iter().position(|&index| is_match(&ledger.findings[index]))
    else {
        return Some(finding);
    };
    let known = &mut ledger.findings[unmatched.remove(position)];
    let worse_than_judged = known.status == Status::Open && finding.severity > known.severity;
    // What refuted it may have stood anywhere, and may be gone by now.
    if matches!(known.status, Status::Fixed | Status::Refuted) || worse_than_judged {
        *known = Finding { id: known.id.clone(), verification: Verification::Due, ..finding };
    } else if known.is_unresolved() {
        keep_title(known, &finding);
    }
    None
}

fn overlap(one: &Finding, other: &Finding) -> bool {
    one.place.as_ref().zip(other.place.as_ref()).is_some_and(|(one, other)| one.overlaps(other))
}

pub(crate) fn say_the_same(one: &Finding, other: &Finding) -> bool {
    one.title.eq_ignore_ascii_case(&other.title)
        || (shared(&words(&one.title), &words(&other.title))
            + shared(&all_words(one), &all_words(other)))
            / 2.0
            >= SAME_CLAIM
}

fn shared(one: &HashSet<String>, other: &HashSet<String>) -> f64 {
    one.intersection(other).count() as f64 / one.len().min(other.len()).max(1) as f64
}

fn all_words(finding: &Finding) -> HashSet<String> {
    words(&format!("{} {}", finding.title, finding.body))
}

/// Cut to five letters, so that "divides" meets "divide".
fn words(text: &str) -> HashSet<String> {
    text.to_lowercase()
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| word.len() > 2 && !FILLER.contains(word))
        .map(|word| word.chars().take(5).collect())
        .collect()
}
