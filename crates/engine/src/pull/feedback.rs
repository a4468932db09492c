//! Brings what people and other bots wrote on the pull request into the ledger.

use std::collections::{BTreeMap, HashSet};

use shepherd_code::sources::Sources;
use shepherd_forge::{Access, PullSnapshot, Side, Thread};
use shepherd_ledger::{Actor, Claim, Deferral, Event, Finding, Id, Origin, Record, Status, What};
use shepherd_policy::FixMode;
use shepherd_repo::RepoPath;
use shepherd_text::{Digest, shorten};

use super::command::Verb;
use super::conversation::{Reply, Whereabouts};
use super::history::History;
use super::state::State;
use super::user_command::UserCommand;
use super::{offer, replies, restoring, threads};
use crate::base::Result;
use crate::run::Run;

const MAX_TITLE_CHARS: usize = 100;
const MAX_BODY_CHARS: usize = 4_000;
const MAX_REASON_CHARS: usize = 500;

pub(super) struct Feedback<'a> {
    pub(super) run: &'a Run,
    pub(super) snapshot: &'a PullSnapshot,
    pub(super) history: &'a History,
    pub(super) sources: Sources,
    pub(super) access: &'a dyn Fn(&str) -> shepherd_forge::Result<Access>,
    /// Whether this run's recipe triages, and so can answer a thread or land a held patch.
    pub(super) triages: bool,
    /// Before the review, which may yet bring back a finding that a command names.
    pub(super) is_early: bool,
    /// For each claim that the pull request showed when this pass began, the code that it showed.
    pub(super) scopes_on_show: &'a BTreeMap<Id, Digest>,
    /// A stored state that vouches for nothing. It can only narrow a dismissal that is heard again.
    pub(super) unverified: Option<&'a State>,
    /// No stored state says which commands are old, so any dismissal may be about earlier code.
    pub(super) is_state_lost: bool,
}

#[derive(Default)]
pub(super) struct Heard {
    pub(super) to_apply: Vec<Wanted>,
    /// What to tell those whose commands were dealt with.
    pub(super) replies: Vec<Reply>,
    /// Why a command that gets no reply had no effect.
    pub(super) remarks: Vec<String>,
}

/// A held fix that a person has asked for.
pub(super) struct Wanted {
    pub(super) fix: Id,
    pub(super) by: String,
    /// The key of their command, which is not yet among those dealt with.
    pub(super) command: String,
    pub(super) asked_in: Whereabouts,
}

enum Effect {
    Done,
    Dismissed,
    Apply(Id),
    /// It is at fault in itself, whatever the ledger holds.
    Refused(&'static str),
    Ignored(&'static str),
    /// It is heard again later.
    NotYet,
}

impl Feedback<'_> {
    /// `state` holds the commands that were dealt with, and gains those that are now.
    pub(super) fn hear(&self, record: &mut Record, state: &mut State) -> Result<Heard> {
        let mut heard = Heard::default();
        for command in UserCommand::all(self.snapshot) {
            let (key, login) = (command.key(), &command.comment.author.login);
            if command.command.verb.is_talk() || state.commands.contains_key(&key) {
                continue;
            }
            let (effect, asked_in) =
                (self.obey(&command, record, state)?, Whereabouts::of(&command));
            let (text, remark) = match effect {
                Effect::NotYet => continue,
                Effect::Apply(fix) => {
                    heard.to_apply.push(Wanted { fix, by: login.clone(), command: key, asked_in });
                    continue;
                }
                Effect::Done => (None, None),
                Effect::Dismissed => (Some(replies::DISMISSED.to_owned()), None),
                Effect::Refused(reason) | Effect::Ignored(reason) => (
                    Some(replies::no_effect(reason)),
                    Some(format!("a command by {login} was ignored: {reason}")),
                ),
            };
            state.commands.insert(key, remark.is_none());
            remark.iter().for_each(|remark| self.run.recorder.private_note(remark));
            // Once the state is lost, an old command is heard again and may meet another fate.
            match text {
                Some(text) if !self.is_state_lost || matches!(effect, Effect::Refused(_)) => {
                    heard.replies.push(Reply { to: asked_in, text });
                }
                _ => heard.remarks.extend(remark),
            }
        }
        for thread in &self.snapshot.threads {
            let is_left_to_people = thread.resolved_by.is_none() && threads::is_persons(thread);
            if self.triages && threads::is_unanswered(thread) && !is_left_to_people {
                self.adopt(thread, record)?;
            }
        }
        let present: HashSet<_> = self.snapshot.threads.iter().map(|thread| &thread.id).collect();
        for finding in record.findings().iter().filter(|finding| finding.is_unresolved()) {
            if matches!(&finding.origin, Origin::Thread { id } if !present.contains(id)) {
                record.note(
                    &finding.id,
                    What::Dismissed,
                    Actor::Shepherd,
                    "its thread was deleted",
                );
            }
            self.weigh_thread(finding, record, state)?;
        }
        Ok(heard)
    }

    fn only_suggests(&self) -> bool {
        self.run.team.policy.fixes.mode.value == FixMode::Suggest
    }

    fn obey(
        &self,
        command: &UserCommand,
        record: &mut Record,
        state: &mut State,
    ) -> Result<Effect> {
        let (login, verb) = (&command.comment.author.login, command.command.verb);
        if verb == Verb::Apply && (self.is_early || !self.triages && !self.only_suggests()) {
            return Ok(Effect::NotYet);
        }
        let words = shorten(&self.run.masker.mask(command.words()), MAX_REASON_CHARS);
        let refusal = match (verb, (self.access)(login)?) {
            (_, Access::NoWrite) => Some("it takes write access"),
            (_, Access::Unknown) => Some("the token cannot tell whether they have write access"),
            (Verb::Unknown, _) => Some("there is no such command; `/shepherd help` lists them"),
            (Verb::Dismiss, _) if words.is_empty() => Some("dismiss needs a reason"),
            (Verb::Apply, _) if self.only_suggests() => {
                Some("the fix mode is `suggest`, so shepherd commits nothing")
            }
            (Verb::Run, _) => None,
            _ if command
                .thread
                .is_some_and(|it| threads::is_ours_but_edited(it, &self.snapshot.me)) =>
            {
                Some(
                    "the thread's first comment was edited; write it in the conversation, with the finding's id after the verb",
                )
            }
            _ => None,
        };
        if let Some(reason) = refusal {
            return Ok(Effect::Refused(reason));
        }
        if verb == Verb::Run {
            return Ok(Effect::Done);
        }
        if verb == Verb::Apply {
            return Ok(self.apply(command, record));
        }
        if let Some(thread) = command.thread.filter(|it| threads::is_unanswered(it)) {
            self.adopt(thread, record)?;
        }
        let mut named: Vec<_> =
            record.findings().into_iter().filter(|it| command.is_about(it)).collect();
        if named.len() > 1 {
            named.retain(Finding::is_unresolved);
        }
        let finding = match named.as_slice() {
            [finding] => finding,
            _ if self.is_early => return Ok(Effect::NotYet),
            _ => {
                return Ok(Effect::Ignored(
                    "it names no finding; outside a thread, give the id first",
                ));
            }
        };
        if matches!(finding.status, Status::Fixed | Status::Refuted) {
            return Ok(Effect::Ignored("that finding is closed"));
        }
        // A dismissal that is edited, or was a draft, is heard out of turn.
        let is_later = |fix: UserCommand| fix.comment.sequence >= command.comment.sequence;
        if verb == Verb::Dismiss && self.standing_fix_command(finding, state).is_some_and(is_later)
        {
            return Ok(Effect::Ignored("a later command asks for a fix"));
        }
        let by = Actor::Person(login.clone());
        if verb == Verb::Dismiss {
            self.dismiss(
                finding,
                Event::new(What::Dismissed, by, &words),
                command.key(),
                command.thread,
                record,
                state,
            );
        } else {
            let what = if self.was_answered(command, finding) {
                What::Reopened
            } else {
                What::FixRequested
            };
            let mut event = Event::new(what, by, &words);
            event.scope = record.scope_on_show(&finding.id);
            record.append(&finding.id, event);
        }
        // Either way, the person has turned down a patch that was held for it.
        record.turn_down_patch(&finding.id);
        let is_a_lesson = verb == Verb::Dismiss && finding.origin.is_reviewer();
        Ok(if is_a_lesson { Effect::Dismissed } else { Effect::Done })
    }

    /// The last command about the finding that was obeyed, if it asks for a fix.
    fn standing_fix_command(&self, finding: &Finding, state: &State) -> Option<UserCommand<'_>> {
        let obeyed = UserCommand::all(self.snapshot)
            .filter(|it| it.is_about(finding) && state.commands.get(&it.key()) == Some(&true))
            .filter(|it| matches!(it.command.verb, Verb::Fix | Verb::Dismiss));
        obeyed.last().filter(|it| it.command.verb == Verb::Fix)
    }

    /// Whether a request for a fix may be older than our commit for it. Heard again once the state
    /// is lost, it must not bring back a fix that a person has since reverted.
    fn was_answered(&self, command: &UserCommand, finding: &Finding) -> bool {
        let is_new = self.unverified.is_some_and(|it| !it.commands.contains_key(&command.key()));
        let open_thread = threads::thread_of(finding, &self.snapshot.threads);
        self.is_state_lost
            && !is_new
            && self.history.commits_by_fix().contains_key(finding.id.to_string().as_str())
            && open_thread.is_none_or(|it| command.comment.sequence < it.first.sequence)
    }

    /// A dismissal is about the code that the person was shown. If that has changed since, a
    /// verifier is asked whether their reason holds.
    fn dismiss(
        &self,
        finding: &Finding,
        mut event: Event,
        key: String,
        thread: Option<&Thread>,
        record: &mut Record,
        state: &mut State,
    ) {
        let as_heard_before =
            self.unverified.filter(|it| it.commands.contains_key(&key)).map(|old| {
                let events = old.record.ledger.events(&finding.id).iter();
                let dismissal =
                    events.rev().find(|it| it.what == What::Dismissed).map(|it| &it.scope);
                // With no word on which code it was about, it is about none that is there now.
                old.dismissed_scopes.get(&key).or(dismissal).cloned().unwrap_or(Digest::of([&key]))
            });
        let mut its_threads = (self.snapshot.threads.iter())
            .filter(|it| self.is_state_lost && threads::is_about(it, &finding.id, &finding.origin));
        let thread = thread
            .or_else(|| its_threads.rfind(|it| threads::was_closed_as(it, Status::Dismissed)));
        let when_closed = thread.and_then(|it| restoring::closed_scope(it, &self.sources));
        // Either may be forged, so if they differ, the one that sends it to a verifier counts.
        let earlier = as_heard_before.into_iter().chain(when_closed);
        let on_show = self.scopes_on_show.get(&finding.id).unwrap_or(&finding.scope);
        event.scope = earlier.min_by_key(|it| *it == finding.scope).unwrap_or(on_show.clone());
        state.dismissed_scopes.insert(key, event.scope.clone());
        record.append(&finding.id, event);
    }

    /// Only a patch that was on show when the command was written may land.
    fn apply(&self, command: &UserCommand, record: &Record) -> Effect {
        let is_meant =
            |id: &Id| record.finding(id).is_some_and(|finding| command.is_about(&finding));
        let fixes = record.fixes_on_show();
        let beside = command.thread.map_or(&self.snapshot.comments, |thread| &thread.replies);
        let Some(fix) = fixes.iter().find(|fix| !fix.has_landed() && is_meant(&fix.id)) else {
            // Holding a patch defers its finding, and only a lost state forgets an event.
            let is_forgotten = |it: &Finding| {
                let is_held = |event: &Event| event.what == What::Deferred(Deferral::Decision);
                let mut offers = beside.iter().filter(|shown| offer::is_offer(shown));
                offers.any(|shown| {
                    command.thread.is_some() || shown.text.markdown.contains(&it.id.to_string())
                }) && !record.ledger.events(&it.id).iter().any(is_held)
            };
            let mut meant = record.all_findings().filter(|it| command.is_about(it));
            return Effect::Ignored(
                match meant.any(|it| it.is_unresolved() && is_forgotten(&it)) {
                    true => {
                        "its patch went with a stored state that was lost, edited or not signed with this token; once a run has made the patch again, repeat the command"
                    }
                    false => "no patch is held for it",
                },
            );
        };
        if beside.iter().any(|shown| offer::shows(shown, fix) && shown.id < command.comment.id) {
            Effect::Apply(fix.id.clone())
        } else {
            Effect::Ignored("apply must be written below the patch")
        }
    }

    /// Enters a thread that no claim stands for, such as another bot's.
    fn adopt(&self, thread: &Thread, record: &mut Record) -> Result<()> {
        if threads::is_ours_but_edited(thread, &self.snapshot.me)
            || record
                .ledger
                .claims()
                .any(|(id, claim)| threads::is_about(thread, id, &claim.origin))
        {
            return Ok(());
        }
        let login = &thread.first.author.login;
        let text =
            shorten(self.run.masker.mask(&thread.first.text.markdown).trim(), MAX_BODY_CHARS);
        let title = text.lines().map(str::trim).find(|line| line.contains(char::is_alphabetic));
        let title = title.unwrap_or(&thread.path).replace("&nbsp;", " ").replace(['*', '#'], "");
        let origin = Origin::Thread { id: thread.id.clone() };
        let (severity, title) =
            (threads::severity_of(thread), shorten(title.trim(), MAX_TITLE_CHARS));
        let mut claim = Claim::new(origin, login, severity, title, text);
        if let Ok(path) = RepoPath::parse(&thread.path) {
            let line = thread.line.filter(|_| thread.side == Side::New).unwrap_or(1);
            claim.put_on_line(&self.sources, &path, line)?;
        }
        claim.scope = Digest::of([&thread.id]);
        record.add(claim, &self.sources)?;
        Ok(())
    }

    /// What it means for an unresolved finding that its thread was resolved, or that a person wrote in it.
    fn weigh_thread(
        &self,
        finding: &Finding,
        record: &mut Record,
        state: &mut State,
    ) -> Result<()> {
        let mut all = self.snapshot.threads.iter();
        let Some(thread) = all.rfind(|it| threads::is_about(it, &finding.id, &finding.origin))
        else {
            return Ok(());
        };
        let last_word = thread.comments().filter(|it| threads::is_by_person(it)).last();
        let is_fix_wanted =
            last_word.and_then(|comment| UserCommand::of(comment, Some(thread))).is_some_and(
                |it| it.command.verb == Verb::Fix && state.commands.get(&it.key()) == Some(&true),
            );
        let key = Digest::of(["resolved", &thread.id]).to_string();
        match &thread.resolved_by {
            _ if is_fix_wanted => {}
            // That accepted the fix, and says nothing of a finding that has come back.
            Some(_)
                if threads::was_closed_as(thread, Status::Fixed)
                    || state.commands.contains_key(&key) => {}
            // No forge says when a thread was resolved, so the command has the last word.
            Some(_) if self.standing_fix_command(finding, state).is_some() => {}
            Some(login) => {
                // Once we have closed it, it may be we who resolved it.
                let is_theirs = threads::closed_for(thread).is_none() || *login != self.snapshot.me;
                if is_theirs
                    && !finding.severity.is_serious()
                    && (!thread.first.text.ours || (self.access)(login)? == Access::Write)
                {
                    let event = Event::new(
                        What::Dismissed,
                        Actor::Person(login.clone()),
                        "resolved the thread",
                    );
                    self.dismiss(finding, event, key.clone(), Some(thread), record, state);
                    state.commands.insert(key, true);
                }
            }
            None if finding.status == Status::Open && threads::is_persons(thread) => {
                record.note(
                    &finding.id,
                    What::Deferred(Deferral::Discussion),
                    Actor::Shepherd,
                    "a person is discussing it",
                );
            }
            None if finding.deferral() == Some(Deferral::Discussion)
                && !threads::is_persons(thread) =>
            {
                let reason = "nobody in its thread objects any more";
                record.note(&finding.id, What::Reopened, Actor::Shepherd, reason);
            }
            None => {}
        }
        Ok(())
    }
}
