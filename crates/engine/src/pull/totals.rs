//! What a pull request's stored state says was spent and found, read without its code.

use shepherd_forge::Text;
use shepherd_ledger::Finding;

use super::state::{PieceSet, SET_MARK, SUMMARY_MARK, decode};
use crate::base::stored::Versioned;
use crate::report::Spending;

pub(crate) enum Totals {
    NotReviewed,
    Read(Spending, Vec<Finding>),
    /// The first format gives its findings only to a reader who has the code.
    OnlySpending(Spending),
    /// With the reason, as it follows "its stored state".
    Unreadable(&'static str),
}

/// `comments` are as [`shepherd_forge::Forge::marked_comments`] gives them.
pub(crate) fn read(comments: &[(Text, bool)]) -> Totals {
    let summaries = comments.iter().filter(|(text, _)| text.has_mark(SUMMARY_MARK));
    let summary = match summaries.min_by_key(|(_, is_known)| !is_known) {
        None => return Totals::NotReviewed,
        Some((_, false)) => {
            return Totals::Unreadable("is from an account with no known write access");
        }
        Some((summary, true)) => summary,
    };
    let set = if summary.has_mark(SET_MARK) { PieceSet::Second } else { PieceSet::First };
    let known = || comments.iter().filter(|(_, is_known)| *is_known);
    let piece = |index| known().find_map(|(text, _)| text.unverified_mark(&set.mark(index)));
    match decode(summary.unverified_mark(SUMMARY_MARK).unwrap_or_default(), piece) {
        Ok(Versioned::Current(state)) => {
            Totals::Read(state.spending, state.record.as_last_judged())
        }
        Ok(Versioned::First(state)) => Totals::OnlySpending(state.spending),
        Err(reason) => Totals::Unreadable(reason),
    }
}
