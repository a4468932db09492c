//! Which commit of a line of history to test next, to find where a test began to fail.

use std::collections::BTreeMap;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mark {
    Good,
    Bad,
    /// The test does not fit, build or fail in the same way there.
    Unknown,
}

/// The oldest bad commit before the newest good one, and that good one. The tip is 0.
pub(crate) fn bounds(marks: &BTreeMap<usize, Mark>) -> (usize, Option<usize>) {
    let good = marks.iter().find(|(_, mark)| **mark == Mark::Good).map(|(index, _)| *index);
    let bad = marks.range(..good.unwrap_or(usize::MAX)).rfind(|(_, mark)| **mark == Mark::Bad);
    (bad.map_or(0, |(index, _)| *index), good)
}

/// Doubles the distance until the test passes or cannot run, since most causes are recent. Then it
/// halves the gap, stepping round commits on which the test cannot run.
pub(crate) fn next_to_try(marks: &BTreeMap<usize, Mark>, commits: usize) -> Option<usize> {
    let (bad, good) = bounds(marks);
    let unknown = marks.range(bad + 1..).next().map(|(index, _)| *index);
    match (good, unknown) {
        (None, None) => Some((bad * 2).max(1).min(commits - 1)).filter(|next| *next > bad),
        (Some(end), _) | (None, Some(end)) => (bad + 1..end)
            .filter(|index| !marks.contains_key(index))
            .min_by_key(|index| index.abs_diff(bad.midpoint(end))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The bounds that the search ends on, and how many commits it tried.
    fn search(commits: usize, mark: impl Fn(usize) -> Mark) -> ((usize, Option<usize>), usize) {
        let mut marks = BTreeMap::from([(0, Mark::Bad)]);
        while let Some(next) = next_to_try(&marks, commits) {
            assert!(next < commits && marks.insert(next, mark(next)).is_none());
        }
        (bounds(&marks), marks.len() - 1)
    }

    #[test]
    fn any_culprit_is_found_in_few_trials_even_if_the_test_cannot_run_on_old_commits() {
        for culprit in 0..99 {
            let mark = |index| match index {
                _ if index <= culprit => Mark::Bad,
                _ if index > culprit + 3 => Mark::Unknown,
                _ => Mark::Good,
            };
            let (bounds, trials) = search(100, mark);
            assert_eq!(bounds, (culprit, Some(culprit + 1)));
            assert!(trials <= 16, "{trials}");
        }
    }

    #[test]
    fn a_test_that_never_passed_or_a_gap_that_cannot_run_names_no_culprit() {
        assert_eq!(search(1, |_| Mark::Bad).0, (0, None));
        assert_eq!(search(50, |_| Mark::Bad).0, (49, None));
        let marks = [Mark::Bad, Mark::Bad, Mark::Bad, Mark::Unknown, Mark::Good, Mark::Good];
        assert_eq!(search(6, |index| marks[index]).0, (2, Some(4)));
    }
}
