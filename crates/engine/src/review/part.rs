//! Splits a change into parts that a reviewer can read with care, with related files together.

use std::ops::Range;

use shepherd_model::estimate_tokens;

use crate::prompt::view::{View, is_edit};

/// Some rows of one view.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Section {
    pub(super) view: usize,
    pub(super) rows: Range<usize>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Part {
    pub(super) sections: Vec<Section>,
}

/// Reviewers find less in each line of a longer part. A change is cut into equal parts of about
/// this many changed lines, and none has more than half as many again.
const CHANGED_LINES: u64 = 500;
/// Past this many files a reviewer skims, however short they are.
const MAX_FILES: u64 = 40;
/// The rows on each side of an edit that a glance takes in.
const GLANCE: usize = 1;

#[derive(Clone, Copy, Default)]
struct Size {
    files: u64,
    lines: u64,
    tokens: u64,
}

impl Size {
    fn of_row(row: &str) -> Self {
        Self { files: 0, lines: is_edit(row).into(), tokens: estimate_tokens(row) }
    }

    fn and(self, other: Self) -> Self {
        Self {
            files: self.files + other.files,
            lines: self.lines + other.lines,
            tokens: self.tokens + other.tokens,
        }
    }

    fn fits(self, limit: Self) -> bool {
        self.files <= limit.files && self.lines <= limit.lines && self.tokens <= limit.tokens
    }
}

/// Keeps the `related` pairs of views together while they fit, the first pairs first. It cuts only
/// a file that is too large by itself.
pub(super) fn split(views: &[View], related: &[(usize, usize)], max_tokens: u64) -> Vec<Part> {
    let limit = Size { files: MAX_FILES, lines: CHANGED_LINES * 3 / 2, tokens: max_tokens };
    let mut groups: Vec<(Size, Vec<Section>)> = Vec::new();
    let mut group_of = Vec::new();
    for (index, view) in views.iter().enumerate() {
        group_of.push(groups.len());
        let pieces = pieces(view, limit).into_iter();
        groups.extend(pieces.map(|(rows, size)| (size, vec![Section { view: index, rows }])));
    }
    let lines: u64 = groups.iter().map(|(size, _)| size.lines).sum();
    let share = lines.div_ceil(((lines + CHANGED_LINES / 2) / CHANGED_LINES).max(1));

    for &(one, other) in related {
        let (to, from) = (group_of[one].min(group_of[other]), group_of[one].max(group_of[other]));
        if to != from && groups[to].0.and(groups[from].0).fits(limit) {
            let (size, sections) = std::mem::take(&mut groups[from]);
            sections.iter().for_each(|section| group_of[section.view] = to);
            groups[to].0 = groups[to].0.and(size);
            groups[to].1.extend(sections);
        }
    }

    let mut parts: Vec<(Size, Part)> = Vec::new();
    for (size, sections) in groups.into_iter().filter(|(_, sections)| !sections.is_empty()) {
        match parts.last_mut() {
            Some((used, part))
                if used.lines + size.lines / 2 <= share && used.and(size).fits(limit) =>
            {
                *used = used.and(size);
                part.sections.extend(sections);
            }
            _ => parts.push((size, Part { sections })),
        }
    }
    parts.into_iter().map(|(_, part)| part).collect()
}

fn pieces(view: &View, limit: Size) -> Vec<(Range<usize>, Size)> {
    let heading = Size { files: 1, lines: 0, tokens: estimate_tokens(&view.heading) };
    let lines = view.rows.iter().filter(|row| is_edit(row)).count() as u64;
    let share =
        if lines > limit.lines { lines.div_ceil(lines / CHANGED_LINES + 1) } else { lines + 1 };
    let mut pieces = Vec::new();
    let (mut start, mut used) = (0, heading);
    for (index, row) in view.rows.iter().enumerate() {
        let size = Size::of_row(row);
        // After a blank line or a gap, a cut is least likely to fall inside a function.
        let is_a_break = || !view.rows[index - 1].chars().skip(7).any(|it| !it.is_whitespace());
        if index > start && (!used.and(size).fits(limit) || used.lines >= share && is_a_break()) {
            pieces.push((start..index, used));
            (start, used) = (index, heading);
        }
        used = used.and(size);
    }
    pieces.push((start..view.rows.len(), used));
    pieces
}

impl Part {
    pub(super) fn views(&self) -> impl Iterator<Item = usize> + Clone {
        self.sections.iter().map(|section| section.view)
    }

    pub(super) fn only(&self, views: &[usize]) -> Self {
        let sections = self.sections.iter().filter(|section| views.contains(&section.view));
        Self { sections: sections.cloned().collect() }
    }

    pub(super) fn text(&self, views: &[View]) -> String {
        self.text_of(views, |_, _| true)
    }

    /// The edits with almost no context, which is enough to say who should read them.
    pub(super) fn glance(&self, views: &[View]) -> String {
        self.text_of(views, |view, at| {
            let mut near = view.rows.iter().take(at + GLANCE + 1).skip(at.saturating_sub(GLANCE));
            view.abridged.is_some() || view.rows.len() == 1 || near.any(|row| is_edit(row))
        })
    }

    fn text_of(&self, views: &[View], is_shown: impl Fn(&View, usize) -> bool) -> String {
        let mut text = String::new();
        for Section { view, rows } in &self.sections {
            let view = &views[*view];
            let excerpt =
                if rows.len() < view.rows.len() { ", one part of a longer diff" } else { "" };
            text.extend(["\n", &view.heading, excerpt, "\n"]);
            let shown = rows.clone().filter(|at| is_shown(view, *at));
            text.extend(shown.flat_map(|at| [&view.rows[at], "\n"]));
        }
        text
    }

    /// For when a model's context turns out smaller than was known. `None` for a single row.
    pub(super) fn halves(&self) -> Option<[Self; 2]> {
        let halves = match self.sections.as_slice() {
            [Section { view, rows }] if rows.len() > 1 => {
                let middle = rows.start + rows.len() / 2;
                [rows.start..middle, middle..rows.end]
                    .map(|rows| vec![Section { view: *view, rows }])
            }
            [] | [_] => return None,
            sections => <[_; 2]>::from(sections.split_at(sections.len() / 2)).map(<[_]>::to_vec),
        };
        Some(halves.map(|sections| Self { sections }))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use shepherd_repo::RepoPath;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn every_row_is_in_exactly_one_part_however_it_is_split(
            files in prop::collection::vec(prop::collection::vec(0..300_usize, 1..20), 0..8),
            max_tokens in 0..400_u64,
            related in prop::collection::vec((0..8_usize, 0..8_usize), 0..6),
        ) {
            let view = |lengths: &Vec<usize>| View {
                path: RepoPath::parse("a").unwrap(),
                heading: "=== a".to_owned(),
                abridged: None,
                rows: lengths.iter().map(|length| "x".repeat(*length)).collect(),
            };
            let views: Vec<_> = files.iter().map(view).collect();
            let related: Vec<_> = related.into_iter().filter(|(a, b)| *a.max(b) < views.len()).collect();
            let parts = split(&views, &related, max_tokens).into_iter();
            let sections = parts.flat_map(|part| part.halves().map_or(vec![part], Vec::from)).flat_map(|part| part.sections);
            let mut sent: Vec<_> = sections.flat_map(|section| section.rows.map(move |row| (section.view, row))).collect();
            sent.sort_unstable();
            let all = files.iter().enumerate().flat_map(|(view, rows)| (0..rows.len()).map(move |row| (view, row)));
            prop_assert_eq!(sent, all.collect::<Vec<_>>());
        }
    }
}
