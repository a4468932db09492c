//! Tells when two reports are of one problem.

use std::collections::HashSet;

use shepherd_policy::Role;

use crate::{Finding, Severity};

/// Of the shorter text's words, the share that the other must have too.
const SAME_CLAIM: f64 = 0.4;

const OTHER_TITLE: &str = "\n\nAlso reported as: ";

/// Words that two reports share whatever they are about.
const FILLER: [&str; 24] = [
    "the", "and", "for", "that", "this", "with", "when", "not", "are", "but", "can", "will",
    "from", "has", "its", "now", "which", "should", "would", "instead", "than", "then", "into",
    "line",
];

/// Folds this review's duplicates together, worst first. Two different claims about one line stay
/// two: showing a problem twice costs less than losing one when its twin is refuted.
pub fn duplicates(mut found: Vec<Finding>) -> Vec<Finding> {
    // Runners finish in any order, and the result must not depend on it. The router's wording
    // yields to a lens's, which looked closer.
    found.sort_by_cached_key(|finding| {
        (
            finding.is_personal(),
            std::cmp::Reverse(finding.severity),
            finding.lens == Role::Router.name(),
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
                && (!is_same_reviewer || same_title(kept, &finding))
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

/// Like wording is no proof of one claim, so a title that adds something stays for the verifier and
/// the reader.
pub fn keep_title(kept: &mut Finding, other: &Finding) {
    if !same_title(kept, other) && !words(&other.title).is_subset(&all_words(kept)) {
        kept.body += &format!("{OTHER_TITLE}{}", other.title);
    }
}

pub fn has_other_titles(finding: &Finding) -> bool {
    finding.body.contains(OTHER_TITLE)
}

pub fn same_title(one: &Finding, other: &Finding) -> bool {
    one.title.eq_ignore_ascii_case(&other.title)
}

pub fn overlap(one: &Finding, other: &Finding) -> bool {
    one.place.as_ref().zip(other.place.as_ref()).is_some_and(|(one, other)| one.overlaps(other))
}

pub fn say_the_same(one: &Finding, other: &Finding) -> bool {
    same_title(one, other)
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
