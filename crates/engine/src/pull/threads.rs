//! Whose a thread is, and which finding it is about.

use std::collections::BTreeMap;

use shepherd_forge::{Comment, Thread};
use shepherd_ledger::{Finding, Id, Origin, Severity, Status};
use shepherd_text::Digest;

use super::command::Command;

/// On the comment with which we open a thread: the finding's id.
pub(super) const FINDING_MARK: &str = "finding";
/// Beside it, for when the stored state is lost.
pub(super) const SEVERITY_MARK: &str = "severity";
/// Also beside it: its claim, as [`super::restoring`] stores it.
pub(super) const RECORD_MARK: &str = "record";
/// On our comment once the finding is closed: its scope at that time.
pub(super) const CLOSED_MARK: &str = "closed";
/// Beside that: the finding's status.
pub(super) const STATUS_MARK: &str = "status";
/// On an answer: the [`words_digest`] of each remark that agreed.
pub(super) const SETTLED_MARK: &str = "settled";
/// Likewise, of each objection that won. It counts only while the finding is closed: an objector
/// has not agreed to a fix.
pub(super) const CONCEDED_MARK: &str = "conceded";

pub(super) fn is_by_person(comment: &Comment) -> bool {
    comment.text.edited_by_other || !(comment.text.ours || comment.author.is_bot)
}

/// A person started it, or wrote in it anything but a command and has not since been satisfied.
pub(super) fn is_persons(thread: &Thread) -> bool {
    is_unsettled(thread, &[SETTLED_MARK])
}

/// The same, for a thread whose finding is closed.
pub(super) fn is_still_persons(thread: &Thread) -> bool {
    is_unsettled(thread, &[SETTLED_MARK, CONCEDED_MARK])
}

fn is_unsettled(thread: &Thread, marks: &[&str]) -> bool {
    let answers = thread.replies.iter().map(|it| &it.text);
    let settled =
        Vec::from_iter(answers.flat_map(|it| marks.iter().filter_map(|mark| it.mark(mark))));
    let is_settled = |comment: &Comment| {
        let digest = words_digest(comment);
        !comment.text.edited_by_other && settled.iter().any(|all| all.contains(digest.as_str()))
    };
    let mut last_words = BTreeMap::new();
    for reply in thread.replies.iter().filter(|reply| is_remark(reply)) {
        last_words.insert(&reply.author.login, reply);
    }
    is_by_person(&thread.first) || !last_words.into_values().all(is_settled)
}

/// A person wrote it, and it is more than a command.
pub(super) fn is_remark(comment: &Comment) -> bool {
    is_by_person(comment) && Command::find(&comment.text.markdown).is_none_or(|it| it.follows_words)
}

/// Stands for a comment with just these words.
pub(super) fn words_digest(comment: &Comment) -> Digest {
    Digest::of([&comment.id.to_string(), comment.text.markdown.trim()])
}

/// We opened it and someone has edited that comment, so its marks prove nothing.
pub(super) fn is_ours_but_edited(thread: &Thread, me: &str) -> bool {
    let Comment { text, author, editor_unknown, .. } = &thread.first;
    let lost_its_marks = *editor_unknown && text.markdown.contains(super::comment::AUTOMATED);
    author.login == me && (text.edited_by_other || lost_its_marks)
}

/// The scope for which we closed the thread's finding, if we did.
pub(super) fn closed_for(thread: &Thread) -> Option<&str> {
    thread.comments().find_map(|comment| comment.text.mark(CLOSED_MARK))
}

pub(super) fn was_closed_as(thread: &Thread, status: Status) -> bool {
    thread.comments().any(|comment| comment.text.mark(STATUS_MARK) == Some(status.name()))
}

/// Nothing has closed its finding. Resolving the thread does not close a high or critical one.
pub(super) fn is_unanswered(thread: &Thread) -> bool {
    closed_for(thread).is_none()
        && (thread.resolved_by.is_none() || severity_of(thread) > Severity::Medium)
}

/// Where a forge cannot resolve threads, our own count as closed once they are marked so.
pub(super) fn is_open(thread: &Thread, can_resolve: bool) -> bool {
    let is_marked = thread.first.text.mark(CLOSED_MARK).is_some() && !is_still_persons(thread);
    thread.resolved_by.is_none() && (can_resolve || !is_marked)
}

pub(super) fn is_about(thread: &Thread, id: &Id, origin: &Origin) -> bool {
    match origin {
        Origin::Thread { id } => *id == thread.id,
        // An older thread has only as much of the id as people see.
        _ => thread
            .first
            .text
            .mark(FINDING_MARK)
            .is_some_and(|mark| !mark.is_empty() && id.as_str().starts_with(mark)),
    }
}

/// A finding that came back after we closed its thread has none, until it is posted again.
pub(super) fn thread_of<'a>(finding: &Finding, threads: &'a [Thread]) -> Option<&'a Thread> {
    let is_spent =
        |thread: &Thread| finding.is_unresolved() && thread.first.text.mark(CLOSED_MARK).is_some();
    threads
        .iter()
        .rfind(|thread| is_about(thread, &finding.id, &finding.origin) && !is_spent(thread))
}

/// Someone else's remark is worth a look from triage, and no more is known about it.
pub(super) fn severity_of(thread: &Thread) -> Severity {
    let stated = thread.first.text.mark(SEVERITY_MARK);
    let ours = Severity::WORST_FIRST.into_iter().find(|severity| Some(severity.name()) == stated);
    ours.unwrap_or(Severity::Medium)
}
