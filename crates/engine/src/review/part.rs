//! Splits a change into parts that each fit one request.

use std::ops::Range;

use shepherd_model::estimate_tokens;

use crate::prompt::view::View;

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

/// Past this many files a reviewer skims, however short they are.
const MAX_FILES: usize = 60;

/// Keeps files whole and in order, and cuts only one that is too large by itself.
pub(super) fn split(views: &[View], max_tokens: u64) -> Vec<Part> {
    let mut parts = Vec::new();
    let (mut part, mut used) = (Part::default(), 0);
    for (index, view) in views.iter().enumerate() {
        for (rows, tokens) in pieces(view, max_tokens) {
            if !part.sections.is_empty()
                && (used + tokens > max_tokens || part.sections.len() == MAX_FILES)
            {
                parts.push(std::mem::take(&mut part));
                used = 0;
            }
            part.sections.push(Section { view: index, rows });
            used += tokens;
        }
    }
    parts.extend(Some(part).filter(|part| !part.sections.is_empty()));
    parts
}

fn pieces(view: &View, max_tokens: u64) -> Vec<(Range<usize>, u64)> {
    let heading = estimate_tokens(&view.heading);
    let mut pieces = Vec::new();
    let (mut start, mut used) = (0, heading);
    for (index, row) in view.rows.iter().enumerate() {
        let tokens = estimate_tokens(row);
        if index > start && used + tokens > max_tokens {
            pieces.push((start..index, used));
            (start, used) = (index, heading);
        }
        used += tokens;
    }
    pieces.push((start..view.rows.len(), used));
    pieces
}

impl Part {
    pub(super) fn text(&self, views: &[View]) -> String {
        let mut text = String::new();
        for Section { view, rows } in &self.sections {
            let view = &views[*view];
            let excerpt =
                if rows.len() < view.rows.len() { ", one part of a longer diff" } else { "" };
            text.extend(["\n", &view.heading, excerpt, "\n"]);
            text.extend(view.rows[rows.clone()].iter().flat_map(|row| [row, "\n"]));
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
        ) {
            let view = |lengths: &Vec<usize>| View {
                path: RepoPath::parse("a").unwrap(),
                heading: "=== a".to_owned(),
                abridged: None,
                rows: lengths.iter().map(|length| "x".repeat(*length)).collect(),
            };
            let views: Vec<_> = files.iter().map(view).collect();
            let parts = split(&views, max_tokens).into_iter();
            let sections = parts.flat_map(|part| part.halves().map_or(vec![part], Vec::from)).flat_map(|part| part.sections);
            let sent: Vec<_> = sections.flat_map(|section| section.rows.map(move |row| (section.view, row))).collect();
            let all = files.iter().enumerate().flat_map(|(view, rows)| (0..rows.len()).map(move |row| (view, row)));
            prop_assert_eq!(sent, all.collect::<Vec<_>>());
        }
    }
}
