//! Brings what people and other bots wrote on the pull request into the ledger.

use std::collections::BTreeMap;

use shepherd_code::sources::Sources;
use shepherd_forge::{Access, PullSnapshot, Side, Thread};
use shepherd_ledger::{Finding, Ledger, Origin, Severity, Status};
use shepherd_policy::FixMode;
use shepherd_repo::RepoPath;
use shepherd_text::shorten;

use super::command::Verb;
use super::user_command::UserCommand;
use super::{offer, restoring, threads};
use crate::base::Result;
use crate::review::relocate;
use crate::run::Run;

const MAX_TITLE_CHARS: usize = 100;
const MAX_BODY_CHARS: usize = 4_000;
const MAX_REASON_CHARS: usize = 500;

pub(super) struct Feedback<'a> {
    pub(super) run: &'a Run,
    pub(super) snapshot: &'a PullSnapshot,
    pub(super) sources: Sources,
    pub(super) access: &'a dyn Fn(&str) -> shepherd_forge::Result<Access>,
    /// Whether this run's recipe triages, and so can answer a thread or land a held patch.
    pub(super) triages: bool,
}

#[derive(Default)]
pub(super) struct Heard {
    pub(super) to_apply: Vec<Wanted>,
    /// The ids of the findings that a command dismissed.
    pub(super) dismissed: Vec<String>,
    /// Why a command had no effect.
    pub(super) remarks: Vec<String>,
}

/// A held fix that a person has asked for.
pub(super) struct Wanted {
    pub(super) fix: String,
    pub(super) by: String,
    /// The key of their command, which is not yet among those dealt with.
    pub(super) command: String,
}

enum Effect {
    Done,
    Dismissed(String),
    Apply(String),
    Ignored(&'static str),
}

impl Feedback<'_> {
    /// `commands` holds the ones that were dealt with, and gains those that are now.
    pub(super) fn hear(
        &self,
        ledger: &mut Ledger,
        commands: &mut BTreeMap<String, bool>,
    ) -> Result<Heard> {
        self.follow_adopted(ledger)?;
        restoring::restore(&self.snapshot.threads, ledger, &self.sources)?;
        let mut heard = Heard::default();
        for order in UserCommand::all(self.snapshot) {
            let waits_for_triage =
                order.command.verb == Verb::Apply && !self.triages && !self.only_suggests();
            if commands.contains_key(&order.key()) || waits_for_triage {
                continue;
            }
            let login = &order.comment.author.login;
            match self.obey(&order, ledger)? {
                Effect::Done => drop(commands.insert(order.key(), true)),
                Effect::Dismissed(id) => {
                    commands.insert(order.key(), true);
                    heard.dismissed.push(id);
                }
                Effect::Apply(fix) => {
                    heard.to_apply.push(Wanted { fix, by: login.clone(), command: order.key() })
                }
                Effect::Ignored(reason) => {
                    commands.insert(order.key(), false);
                    heard.remarks.push(format!("a command by {login} was ignored: {reason}"));
                }
            }
        }
        for thread in &self.snapshot.threads {
            let is_left_to_people = thread.resolved_by.is_none() && threads::is_persons(thread);
            if self.triages && threads::is_unanswered(thread) && !is_left_to_people {
                self.adopt(thread, ledger)?;
            }
        }
        for finding in ledger.findings.iter_mut().filter(|finding| finding.is_unresolved()) {
            self.weigh_thread(finding, commands)?;
        }
        Ok(heard)
    }

    fn only_suggests(&self) -> bool {
        self.run.team.policy.fixes.mode.value == FixMode::Suggest
    }

    fn obey(&self, order: &UserCommand, ledger: &mut Ledger) -> Result<Effect> {
        let (login, verb) = (&order.comment.author.login, order.command.verb);
        let words = shorten(&self.run.masker.mask(order.words()), MAX_REASON_CHARS);
        let refusal = match (verb, (self.access)(login)?) {
            (_, Access::NoWrite) => Some("it takes write access"),
            (_, Access::Unknown) => Some("the token cannot tell whether they have write access"),
            (Verb::Unknown, _) => Some("the commands are fix, apply, dismiss and run"),
            (Verb::Dismiss, _) if words.is_empty() => Some("dismiss needs a reason"),
            (Verb::Apply, _) if self.only_suggests() => {
                Some("the fix mode is `suggest`, so shepherd commits nothing")
            }
            _ => None,
        };
        if let Some(reason) = refusal {
            return Ok(Effect::Ignored(reason));
        }
        if verb == Verb::Run {
            return Ok(Effect::Done);
        }
        if verb == Verb::Apply {
            return Ok(self.apply(order, ledger));
        }
        let closed_for = order.thread.and_then(threads::closed_for);
        if let Some(thread) = order.thread.filter(|it| threads::is_unanswered(it)) {
            self.adopt(thread, ledger)?;
        }
        let mut named = ledger.findings.iter_mut().filter(|finding| order.is_about(finding));
        let (Some(finding), None) = (named.next(), named.next()) else {
            return Ok(Effect::Ignored("it names no finding; outside a thread, give the id first"));
        };
        if matches!(finding.status, Status::Fixed | Status::Refuted) {
            return Ok(Effect::Ignored("that finding is closed"));
        }
        if closed_for.is_some_and(|code| code != finding.code.as_str()) {
            return Ok(Effect::Ignored("the code has changed since that thread was closed"));
        }
        if verb == Verb::Dismiss {
            finding.resolve(Status::Dismissed, login, &words);
        } else {
            (finding.status, finding.resolution) = (Status::Open, None);
            finding.severity = finding.severity.max(Severity::Medium);
            if !words.is_empty() {
                finding.body += &format!("\n\n{login} asks: {words}");
            }
        }
        // Either way, the person has turned down a patch that was held for it.
        let id = finding.id.clone();
        ledger.fixes.retain(|fix| fix.id != id || fix.has_landed());
        Ok(if verb == Verb::Dismiss { Effect::Dismissed(id) } else { Effect::Done })
    }

    /// Only a patch that was on show when the command was written may land.
    fn apply(&self, order: &UserCommand, ledger: &Ledger) -> Effect {
        let is_meant = |id: &str| {
            order.names(id) || ledger.findings.iter().any(|it| it.id == id && order.is_about(it))
        };
        let mut held = ledger.fixes.iter().filter(|fix| !fix.has_landed());
        let Some(fix) = held.find(|fix| is_meant(&fix.id)) else {
            return Effect::Ignored("no patch is held for it");
        };
        let beside = order.thread.map_or(&self.snapshot.comments, |thread| &thread.replies);
        if beside.iter().any(|shown| offer::shows(shown, fix) && shown.id < order.comment.id) {
            Effect::Apply(fix.id.clone())
        } else {
            Effect::Ignored("apply must be written below the patch")
        }
    }

    /// Enters a thread that no finding stands for, such as another bot's.
    fn adopt(&self, thread: &Thread, ledger: &mut Ledger) -> Result<()> {
        if ledger.findings.iter().any(|finding| threads::is_about(thread, finding)) {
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
        let mut finding = Finding::new(origin, login, severity, title, text);
        if let Ok(path) = RepoPath::parse(&thread.path) {
            let line = thread.line.filter(|_| thread.side == Side::New).unwrap_or(1);
            finding.put_on_line(&self.sources, &path, line)?;
        }
        ledger.add(finding);
        Ok(())
    }

    /// A review does not carry these along, because no reviewer made them.
    fn follow_adopted(&self, ledger: &mut Ledger) -> Result<()> {
        let is_adopted = |finding: &Finding| matches!(finding.origin, Origin::Thread { .. });
        ledger.findings.retain(|finding| {
            !is_adopted(finding)
                || self.snapshot.threads.iter().any(|it| threads::is_about(it, finding))
        });
        for finding in ledger.findings.iter_mut().filter(|it| is_adopted(it) && it.is_unresolved())
        {
            relocate::follow(finding, &self.sources)?;
        }
        Ok(())
    }

    /// What it means for a standing finding that its thread was resolved, or that a person wrote in it.
    fn weigh_thread(&self, finding: &mut Finding, commands: &BTreeMap<String, bool>) -> Result<()> {
        let about = self.snapshot.threads.iter().rfind(|thread| threads::is_about(thread, finding));
        let Some(thread) = about else { return Ok(()) };
        let last_word = thread.comments().filter(|it| threads::is_by_person(it)).last();
        let is_fix_wanted = last_word
            .and_then(|comment| UserCommand::of(comment, Some(thread)))
            .is_some_and(|order| {
                order.command.verb == Verb::Fix && commands.get(&order.key()) == Some(&true)
            });
        match &thread.resolved_by {
            _ if is_fix_wanted => {}
            // That accepted the fix, and says nothing of a finding that has come back.
            Some(_) if threads::was_closed_as_fixed(thread) => {}
            Some(login) => {
                // Once we have closed it, it may be we who resolved it.
                let is_theirs = threads::closed_for(thread)
                    .is_none_or(|code| code == finding.code.as_str() && *login != self.snapshot.me);
                if is_theirs
                    && finding.severity <= Severity::Medium
                    && (!thread.first.text.ours || (self.access)(login)? == Access::Write)
                {
                    finding.resolve(Status::Dismissed, login, "resolved the thread");
                }
            }
            None if finding.status == Status::Open && threads::is_persons(thread) => {
                finding.resolve(Status::Deferred, DISCUSSION, "a person is discussing it");
            }
            None => {}
        }
        Ok(())
    }
}

/// Stands for who deferred a finding, when it waits for a conversation to end.
pub(super) const DISCUSSION: &str = "its thread";
