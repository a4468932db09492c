//! Reads what format 1 stored: ledgers, receipts, dismissals, and the state and threads of pull
//! requests. All of them held findings with a status, which become claims and events.
//!
//! Format 1 also closed findings on a guess. Those verdicts become history, and a verifier is asked.

use std::collections::BTreeMap;

use serde::Deserialize;
use shepherd_code::quote::Haystack;
use shepherd_code::sources::{Source, Sources};
use shepherd_repo::Result;
use shepherd_text::Digest;

use crate::{
    Actor, Anchor, Claim, Deferral, Event, Fix, Id, Ledger, LoopProgress, Origin, Place, Proof,
    Record, Repro, Review, Severity, Status, Suggestion, Support, What,
};

// Format 1 kept some of its state in these words.
const CI_LENS: &str = "ci-repair";
const INCIDENT_LENS: &str = "incident";
const IN_CI: &str = " on the forge";
const ONLY_SUGGESTED: &str = "the fix mode is `suggest`";
const BY_THE_CHANGE: &str = "the change";
const BY_DISCUSSION: &str = "its thread";
const BY_THE_USER: &str = "you";

/// A branch's ledger, a receipt, or the ledger in a pull request's state.
#[derive(Deserialize)]
pub struct OldLedger {
    findings: Vec<OldFinding>,
    review: Option<Review>,
    fixes: Vec<Fix>,
    effort: LoopProgress,
}

/// Also the whole of a dismissal's file, and of a thread's record.
#[derive(Deserialize)]
pub struct OldFinding {
    id: String,
    place: Option<Place>,
    code: Digest,
    function: Option<String>,
    severity: Severity,
    lens: String,
    title: String,
    body: String,
    suggestion: Option<Suggestion>,
    origin: Origin,
    also_by: Vec<String>,
    status: Status,
    proof: Proof,
    repro: Option<OldRepro>,
    verification: OldVerification,
    resolution: Option<OldResolution>,
}

#[derive(Deserialize)]
struct OldRepro {
    tree: String,
    #[serde(flatten)]
    repro: Repro,
}

#[derive(Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
enum OldVerification {
    NotNeeded,
    Due,
    Stale,
    Judged { model: String, reason: String },
    Tested,
    Undecided { reason: String },
}

#[derive(Deserialize)]
struct OldResolution {
    by: String,
    reason: String,
}

/// What the rest of a stored ledger says about one of its findings.
#[derive(Default)]
struct Context<'a> {
    review: Option<&'a Review>,
    landed: Option<&'a Fix>,
    /// The files are as the loop left them.
    is_as_left: bool,
    /// How many findings of its scan or check before it read the same.
    twins: u32,
    /// A dismissal by the user may have been copied from a like finding. Their own have files.
    doubts_the_user: bool,
}

impl OldLedger {
    pub fn migrate(self, sources: &Sources) -> Result<Record> {
        let Self { mut findings, review, mut fixes, effort } = self;
        let (mut ledger, mut twins) = (Ledger::default(), BTreeMap::new());
        findings.sort_by_key(|finding| finding.place.as_ref().map(|place| place.line));
        for finding in &findings {
            let twins: &mut u32 = twins.entry(finding.claim(&Context::default()).id()).or_default();
            let landed = fixes.iter().rfind(|fix| fix.id.0 == finding.id && fix.has_landed());
            let context = Context {
                review: review.as_ref(),
                landed,
                is_as_left: effort.tree == sources.change.head.tree().as_str(),
                twins: *twins,
                doubts_the_user: true,
            };
            ledger.union(finding.migrate_in(&context, sources)?);
            *twins += u32::from(finding.status != Status::Fixed);
        }
        for fix in &mut fixes {
            fix.is_suggestion = fix.reasons() == [ONLY_SUGGESTED];
            fix.id =
                findings.iter().find(|it| it.id == fix.id.0).map_or(fix.id.clone(), OldFinding::id);
        }
        let mut record = Record::of(ledger);
        (record.review, record.fixes, record.progress) = (review, fixes, effort);
        Ok(record)
    }
}

impl OldFinding {
    pub fn path(&self) -> Option<&shepherd_repo::RepoPath> {
        self.place.as_ref().map(|place| &place.path)
    }

    pub fn migrate(&self, sources: &Sources) -> Result<Ledger> {
        self.migrate_in(&Context::default(), sources)
    }

    /// Today's scope for format 1's `code`, if that is this finding's and is still in the files.
    pub fn scope_for(&self, code: &Digest, sources: &Sources) -> Option<Digest> {
        let context = Context::default();
        let scope = self.scope_if_unchanged(&self.claim(&context), &context, sources);
        scope.ok()?.filter(|_| *code == self.code)
    }

    /// It starts with the old id, which people and comments know it by. Different findings could
    /// share that.
    fn id(&self) -> Id {
        match &self.repro {
            Some(old) if self.lens == CI_LENS => Id::of_repair(&old.repro.command),
            _ => Id(format!("{}{:.17}", self.id, Digest::of([&self.title]).as_str())),
        }
    }

    fn claim(&self, context: &Context) -> Claim {
        let origin = match self.origin.clone() {
            Origin::Check { name } if self.lens == CI_LENS => {
                let command =
                    self.repro.as_ref().map(|old| old.repro.command.clone()).unwrap_or_default();
                Origin::Ci { check: name.trim_end_matches(IN_CI).to_owned(), command }
            }
            Origin::Reviewer { model } if self.lens == INCIDENT_LENS && self.place.is_none() => {
                Origin::Incident { model, fingerprint: Digest::of([&self.id]) }
            }
            origin => origin,
        };
        let changed =
            context.review.iter().flat_map(|review| &review.coverage).map(|file| &file.path);
        let is_inside = changed.clone().any(|path| Some(path) == self.path());
        Claim {
            suggestion: self.suggestion.clone(),
            place: self.place.clone(),
            scope: self.code.clone(),
            function: self.function.clone(),
            offset: if origin.is_detector() { context.twins } else { 0 },
            base: context.review.map(|review| review.inputs.base_tree.clone()).unwrap_or_default(),
            causes: changed.filter(|_| !is_inside && origin.is_reviewer()).cloned().collect(),
            ..Claim::new(origin, &self.lens, self.severity, self.title.clone(), self.body.clone())
        }
    }

    fn migrate_in(&self, context: &Context, sources: &Sources) -> Result<Ledger> {
        let mut claim = self.claim(context);
        let change =
            context.review.map(|review| Digest::of([&review.inputs.base_tree, &review.tree]));
        let judged = self.scope_if_unchanged(&claim, context, sources)?;
        // A claim that is refuted on other bytes than its own reads as fixed.
        if let Some(scope) = judged.as_ref().filter(|_| self.status != Status::Fixed) {
            claim.scope = scope.clone();
        }
        let (by, reason) = self.resolution.as_ref().map_or(("", ""), |it| (&it.by, &it.reason));
        // One model's word has not closed a blocking claim.
        let is_open =
            self.status.is_unresolved() || self.severity.is_serious() && self.is_model(by, context);
        // Without its causes, a claim on code that the base has too is no part of the change.
        if let Some(path) = self.path().filter(|_| is_open)
            && claim.origin.is_reviewer()
            && claim.causes.is_empty()
            && sources
                .in_snapshot(&sources.change.base, path)?
                .scopes()
                .find(&claim.scope)
                .is_some()
        {
            claim.causes = match context.review {
                Some(review) => review.coverage.iter().map(|file| file.path.clone()).collect(),
                None => sources.change.files.iter().map(|file| file.path.clone()).collect(),
            };
        }
        let event = |order, what, by, reason: &str| Event {
            order,
            scope: judged.clone().unwrap_or(self.code.clone()),
            change: change.clone().unwrap_or_default(),
            ..Event::new(what, by, reason)
        };
        let mut events = Vec::new();
        if claim.origin.is_detector() {
            let line = self.place.as_ref().map_or(0, |place| place.line);
            events.push(event(0, What::Detected { line }, Actor::Shepherd, ""));
        }
        let finder = Actor::Model(claim.origin.model().unwrap_or_default().to_owned());
        // The first ties a finding that needed no verifier to its scope.
        let is_unverified =
            matches!(self.verification, OldVerification::NotNeeded) && claim.origin.is_reviewer();
        for lens in is_unverified.then_some(&self.lens).into_iter().chain(&self.also_by) {
            events.push(event(1, What::Reported { lens: lens.clone() }, finder.clone(), ""));
        }
        let confirmed = What::Confirmed { severity: self.severity, same_as: None, offset: None };
        match &self.verification {
            OldVerification::Judged { model, reason } if self.proof > Proof::None => {
                let verdict = event(2, confirmed, Actor::Model(model.clone()), reason);
                // If that model closed it, the confirmation was an earlier one, of other code.
                let is_earlier =
                    model == by && self.status == Status::Fixed && context.landed.is_none();
                let (scope, change) = if is_earlier {
                    (self.code.clone(), Digest::default())
                } else {
                    (verdict.scope.clone(), verdict.change.clone())
                };
                events.push(Event { scope, change, ..verdict });
            }
            OldVerification::Undecided { reason } => {
                events.push(event(2, What::Undecided, Actor::Shepherd, reason))
            }
            _ => {}
        }
        if let Some(OldRepro { tree, repro }) = &self.repro {
            let what = What::TestFailed {
                test: Some(Box::new(repro.clone())),
                suggestion_passes: repro.suggestion_passes,
            };
            let change = context.review.map(|review| Digest::of([&review.inputs.base_tree, tree]));
            events.push(Event {
                change: change.unwrap_or_default(),
                ..event(3, what, Actor::Shepherd, &repro.command)
            });
        }
        if matches!(self.verification, OldVerification::Stale | OldVerification::Due)
            && self.status == Status::Open
        {
            events.push(event(4, What::Questioned, Actor::Shepherd, "it had yet to be verified"));
        }
        let model = Actor::Model(by.to_owned());
        events.extend(match (self.status, context.landed) {
            (Status::Open, _) => None,
            (Status::Deferred, _) => {
                let deferral = match (by, reason) {
                    (BY_DISCUSSION, _) => Deferral::Discussion,
                    (_, ONLY_SUGGESTED) => Deferral::Suggestion,
                    _ => Deferral::Decision,
                };
                Some(event(5, What::Deferred(deferral), Actor::Shepherd, reason))
            }
            (Status::Dismissed, _) if self.is_model(by, context) => {
                Some(event(5, What::Dismissed, model, reason))
            }
            (Status::Dismissed, _) => {
                let dismissed = event(5, What::Dismissed, Actor::Person(by.to_owned()), reason);
                let is_doubted = context.doubts_the_user && by == BY_THE_USER;
                Some(if is_doubted {
                    Event { order: 4, scope: Digest::of([self.code.as_str()]), ..dismissed }
                } else {
                    dismissed
                })
            }
            (Status::Fixed, Some(fix)) => {
                let what = What::FixValidated { proved: self.proof == Proof::Proved };
                let fixed = Event {
                    edited_by: Some(fix.written_by.clone()),
                    ..event(5, what, model, reason)
                };
                Some(self.on_the_fixed_files(fixed, fix, context.is_as_left, &claim, sources)?)
            }
            (Status::Fixed, None) if claim.origin.is_detector() => {
                Some(event(5, What::CheckClean, Actor::Shepherd, reason))
            }
            (Status::Fixed, None) if by == BY_THE_CHANGE => {
                Some(event(5, What::Questioned, Actor::Shepherd, reason))
            }
            (Status::Refuted, _) if self.place.is_none() => {
                Some(event(5, What::Questioned, Actor::Shepherd, reason))
            }
            (Status::Fixed | Status::Refuted, _) => Some(event(5, What::Refuted, model, reason)),
        });
        events.sort_by(Event::sequence);
        Ok(Ledger::of(self.id(), claim, events))
    }

    /// Whether `name` is a model's and not a login. A harness's models, such as `haiku`, have no
    /// provider before a slash.
    fn is_model(&self, name: &str, context: &Context) -> bool {
        let mut ladder = context.review.iter().flat_map(|review| &review.inputs.models);
        name.contains('/')
            || self.origin.model() == Some(name)
            || ladder.any(|rung_or_pin| rung_or_pin.rsplit('=').next() == Some(name))
    }

    /// Today's scope for the code that the finding is about, if that code is as it was stored.
    fn scope_if_unchanged(
        &self,
        claim: &Claim,
        context: &Context,
        sources: &Sources,
    ) -> Result<Option<Digest>> {
        let place = match (&claim.origin, &self.place) {
            (Origin::Ci { .. } | Origin::Incident { .. }, _) => {
                let tree =
                    self.repro.as_ref().map(|old| &old.tree).or(context.review.map(|it| &it.tree));
                return Ok(tree.map(|tree| Digest::of([tree])));
            }
            (Origin::Thread { .. }, _) | (_, None) => return Ok(None),
            (_, Some(place)) => place,
        };
        // The old hash ignores indentation and all that is outside a function, so it is looked for
        // in the very file that was reviewed. A dismissal does not say which that was.
        let mut covered = context.review.iter().flat_map(|review| &review.coverage);
        let blob = covered
            .find(|file| file.path == place.path)
            .and_then(|file| file.blob.as_ref()?.parse().ok());
        let is_same_tree =
            context.review.is_none_or(|review| review.tree == sources.change.head.tree().as_str());
        let source = match blob.and_then(|blob| sources.version(&place.path, &blob)) {
            Some(reviewed) => reviewed.into(),
            None if is_same_tree => sources.head_or_empty(&place.path)?,
            None => return Ok(None),
        };
        let hits = Haystack::new(source.numbered(1..=u32::MAX)).find(&place.quote);
        let mut places: Vec<_> =
            hits.into_iter().map(|hit| Place::of(&source, hit.lines, place.anchor)).collect();
        places.sort_by_key(|found| found.line.abs_diff(place.line));
        places.extend(
            (place.anchor == Anchor::Removed || place.quote.trim().is_empty())
                .then(|| place.clone()),
        );
        for found in places {
            let old = old_scope(&found, &source);
            if claim.origin == Origin::Scan
                && sources.with_masked_lines(&old, &place.path)? == self.code
            {
                return Ok(Some(
                    sources.with_masked_lines(&found.narrow_scope_in(&source), &place.path)?,
                ));
            }
            if old == self.code {
                return Ok(Some(match claim.origin.is_detector() {
                    true => found.narrow_scope_in(&source),
                    false => found.scope_in(&source).digest.clone(),
                }));
            }
        }
        Ok(None)
    }

    /// Ties `fixed` to the present files, if every line of the fix is still in them.
    fn on_the_fixed_files(
        &self,
        fixed: Event,
        fix: &Fix,
        is_as_left: bool,
        claim: &Claim,
        sources: &Sources,
    ) -> Result<Event> {
        if !is_as_left
            || fix.fingerprint.is_blank()
            || !fix.fingerprint.stands_in(&sources.change.head)?
        {
            return Ok(Event { scope: Digest::default(), ..fixed });
        }
        let mut record = Record::of(Ledger::of(self.id(), claim.clone(), Vec::new()));
        record.relocate(sources)?;
        let support = |path: &shepherd_repo::RepoPath| {
            Ok(Support {
                path: path.clone(),
                scope: sources.head_or_empty(path)?.scopes().file().digest.clone(),
            })
        };
        Ok(Event {
            scope: record.finding(&self.id()).map(|finding| finding.scope).unwrap_or_default(),
            rests_on: fix.paths.iter().map(support).collect::<Result<_>>()?,
            ..fixed
        })
    }
}

/// Format 1 hashed the words of the quote and of the function around it.
fn old_scope(place: &Place, source: &Source) -> Digest {
    let around =
        source.function_around(place.line).map(|lines| source.quote(lines)).unwrap_or_default();
    Digest::of(place.quote.split_whitespace().chain(around.split_whitespace()))
}
