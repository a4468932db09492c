//! Sends each part of the change to the router and the lenses.

use std::ops::RangeInclusive;

use shepherd_agent::Variant;
use shepherd_ledger::Shown;
use shepherd_model::{Thinking, estimate_tokens};
use shepherd_policy::{Depth, Role};
use shepherd_repo::RepoPath;
use shepherd_text::{count, quoted, shorten, some_of};

use super::briefing::Briefing;
use super::coverage::Reading;
use super::lens::{self, CORRECTNESS, Lens};
use super::part::{self, Part};
use super::pass::{Assignment, Pass};
use super::related;
use super::submission::{Claim, Delegation, Gathered, Reviewed};
use crate::base::parallel;
use crate::runner::{Answer, Failure, Job, Site, Trail};

pub(super) const SYSTEM: &str = include_str!("prompts/reviewer.md");
pub(super) const SECOND_LOOK: &str = include_str!("prompts/second_look.md");
pub(super) const SWEEP: &str = include_str!("prompts/sweep.md");

const MAX_DELEGATIONS: usize = 6;
const PARTS_AT_ONCE: usize = 4;
const FILES_IN_A_SWEEP: usize = 5;
/// Recall falls and prices rise on longer prompts, however much the model can hold.
const MAX_PART_TOKENS: u64 = 50_000;
const MIN_PART_TOKENS: u64 = 400;
/// The system prompt, the tools and a built-in lens.
pub(super) const OVERHEAD_TOKENS: u64 = 2_500;

/// Lines that a reviewer asked for, by file.
pub(super) type Reads = Vec<(RepoPath, RangeInclusive<u32>)>;

pub(super) struct Reviewers<'a, 'l> {
    pub(super) briefing: Briefing<'a>,
    pub(super) lenses: &'l [Lens],
}

/// A claim, with who made it.
pub(super) struct Claimed<'a> {
    pub(super) lens: &'a Lens,
    pub(super) model: String,
    pub(super) claim: Claim,
    /// The files that the lens was reading.
    pub(super) about: Vec<RepoPath>,
    pub(super) reads: Reads,
}

#[derive(Default)]
pub(super) struct Returns<'a> {
    pub(super) readings: Vec<Reading<'a>>,
    /// Also those of readings that did not finish.
    pub(super) claims: Vec<Claimed<'a>>,
    /// Ids of known findings that a reviewer wants verified again, as it wrote them, each with the
    /// files that it was reading.
    pub(super) rechecks: Vec<(String, Vec<RepoPath>)>,
    delegations: Vec<Delegation>,
}

/// The most tokens of diff for one request to a model with this context window. Half of the
/// window stays free for what the reviewer reads, thinks and answers.
pub(super) fn part_tokens(context_window: u64) -> u64 {
    (context_window / 2).saturating_sub(OVERHEAD_TOKENS).clamp(MIN_PART_TOKENS, MAX_PART_TOKENS)
}

impl<'l> Reviewers<'_, 'l> {
    pub(super) fn read(&self) -> Returns<'l> {
        let Briefing { run, plan, .. } = self.briefing;
        let parts = part::split(&plan.views, &related::pairs(plan), self.part_tokens());
        if parts.len() > 1 {
            run.recorder.note(format!("the change was read in {} parts", parts.len()));
        }
        let read = |part: Part| {
            let first = self.read_part(&part);
            if run.depth == Depth::Thorough { self.look_again(&part, first) } else { first }
        };
        parallel::map(parts, PARTS_AT_ONCE, read).into_iter().collect()
    }

    fn models(&self, lens: &Lens) -> Vec<String> {
        self.briefing.run.models_for(&lens.role())
    }

    /// Every lens gets the same parts, so that those on one model share a prefix.
    fn part_tokens(&self) -> u64 {
        let dispatcher = &self.briefing.run.dispatcher;
        let window =
            |lens| self.models(lens).iter().find_map(|it| dispatcher.context_window(it).ok());
        part_tokens(self.lenses.iter().filter_map(window).min().unwrap_or(u64::MAX))
    }

    fn read_part(&self, part: &Part) -> Returns<'l> {
        let routed_by = self.briefing.plan.routed_by;
        let mut direct: Vec<_> = self.lenses.iter().map(|lens| self.planned(lens, part)).collect();
        let routing = direct.extract_if(.., |it| it.lens.name == routed_by);
        let routing =
            routing.map(|it| Pass { closing: lens::routing_text(self.lenses), ..Pass::alone(it) });
        let routing = routing.collect();
        let mut on_offer: Vec<_> = direct.extract_if(.., |it| it.lens.takes_delegation()).collect();
        let (direct, routed) = parallel::both(
            || self.ask_all(direct.into_iter().map(Pass::alone).collect(), part),
            || {
                let router = self.ask_all(routing, part);
                self.delegate(&router.delegations, part, &mut on_offer);
                [router, self.ask_all(Pass::by_model(on_offer, |it| self.models(it)), part)]
            },
        );
        routed.into_iter().chain([direct]).collect()
    }

    /// A second look at the whole part, and then a sweep of the files that still have no finding.
    fn look_again(&self, part: &Part, first: Returns<'l>) -> Returns<'l> {
        let Some(lens) = self.lenses.iter().find(|it| it.name == CORRECTNESS) else { return first };
        let pass = |views, closing| {
            let assignment = Assignment { lens, views, reasons: Vec::new() };
            Pass { closing, ..Pass::alone(assignment) }
        };
        let closing = format!("{SECOND_LOOK}{}", first.titles());
        let second = self.ask_all(vec![pass(part.views().collect(), closing)], part);
        let so_far: Returns = [first, second].into_iter().collect();

        let Briefing { plan, known, .. } = self.briefing;
        let drew_nothing = |view: &usize| {
            let path = &plan.views[*view].path;
            let is_here =
                |it: &Claimed| RepoPath::parse(&it.claim.path).is_ok_and(|it| it == *path);
            !so_far.claims.iter().any(|it| !it.lens.personal && is_here(it))
                && !known.iter().flat_map(|it| &it.place).any(|it| it.path == *path)
        };
        let quiet: Vec<_> = part.views().filter(drew_nothing).collect();
        let closing = format!("{SWEEP}{}", so_far.titles());
        let sweeps = quiet.chunks(FILES_IN_A_SWEEP).map(|it| pass(it.to_vec(), closing.clone()));
        let swept = self.ask_all(sweeps.collect(), part);
        [so_far, swept].into_iter().collect()
    }

    fn planned(&self, lens: &'l Lens, part: &Part) -> Assignment<'l> {
        let is_its = |view: &usize| self.briefing.plan.pending[*view].lenses.contains(&lens.name);
        Assignment { lens, views: part.views().filter(is_its).collect(), reasons: Vec::new() }
    }

    /// Widens the assignments by what the router asked for.
    fn delegate(&self, delegations: &[Delegation], part: &Part, assignments: &mut [Assignment]) {
        let Briefing { run, plan, .. } = self.briefing;
        let mut granted = 0;
        for delegation in delegations {
            let is_named = |assignment: &&mut Assignment| {
                assignment.lens.name.eq_ignore_ascii_case(&delegation.lens)
            };
            let Some(assignment) = assignments.iter_mut().find(is_named) else {
                let lens = shorten(&delegation.lens, 40);
                run.recorder
                    .note(format!("the router asked for `{lens}`, which is not a lens on offer"));
                continue;
            };
            if granted == MAX_DELEGATIONS {
                run.recorder.note(format!(
                    "the router asked for more than {MAX_DELEGATIONS} scopes; the rest were not read"
                ));
                break;
            }
            granted += 1;
            let named: Vec<_> =
                delegation.paths.iter().flat_map(|it| RepoPath::parse(it)).collect();
            let is_named =
                |view: &usize| named.iter().any(|it| plan.views[*view].path.starts_with(it));
            let mut views: Vec<_> = part.views().filter(is_named).collect();
            // The router saw a reason, and only failed to say where.
            if views.is_empty() {
                views.extend(part.views());
            }
            assignment.views.extend(views);
            assignment.views.sort_unstable();
            assignment.views.dedup();
            assignment.reasons.push(delegation.reason.clone());
        }
    }

    /// Each pass is sent its own files alone.
    fn ask_all(&self, passes: Vec<Pass<'l>>, part: &Part) -> Returns<'l> {
        let ask = |pass: Pass<'l>| self.ask(&pass, &part.only(&pass.views()), self.part_tokens());
        parallel::map(passes, usize::MAX, ask).into_iter().collect()
    }

    fn ask(&self, pass: &Pass<'l>, part: &Part, diff_tokens: u64) -> Returns<'l> {
        let (Briefing { run, plan, .. }, lead) = (&self.briefing, pass.lead());
        if part.sections.is_empty() {
            return Returns::default();
        }
        let about: Vec<_> = part.views().map(|view| plan.views[view].path.clone()).collect();
        let paths: Vec<_> = about.iter().map(ToString::to_string).collect();
        let (shared, mut shown) = match self.only_glances(lead) {
            true => (self.briefing.glance(part), Vec::new()),
            false => self.briefing.text(part, diff_tokens),
        };
        let (answer, Trail { drafts, reads }) = self.send(pass, &shared, &paths);
        for (path, _) in reads.iter().filter(|(path, _)| !about.contains(path)) {
            shown.extend(part.views().map(|view| (view, Shown { path: path.clone(), line: None })));
        }

        let Gathered { claims, delegations, rechecks } =
            Gathered::new(&drafts, answer.as_ref().ok());
        let claimed = |(model, claim): (_, Claim)| {
            let lens = pass.lens_for(claim.lens.as_deref(), &claim.path, &plan.views);
            Claimed { lens, model, claim, about: about.clone(), reads: reads.clone() }
        };
        let claims = claims.into_iter().map(claimed).collect();
        let rechecks =
            rechecks.into_iter().filter(|_| !lead.personal).map(|id| (id, about.clone())).collect();
        let mut returns = Returns { readings: Vec::new(), claims, rechecks, delegations };
        let failure = match answer {
            Ok(_) => None,
            Err(Failure::Overflow) if let Some(halves) = part.halves() => {
                run.recorder.note("a part was too large for its model, and was split again");
                let ask_half =
                    |half: &Part| self.ask(pass, half, estimate_tokens(&half.text(&plan.views)));
                return [returns].into_iter().chain(halves.iter().map(ask_half)).collect();
            }
            Err(failure) => Some(failure.to_string()),
        };
        if let Some(reason) = failure.as_ref().filter(|_| lead.personal) {
            let (name, paths) = (&lead.name, some_of(&paths));
            run.recorder.private_note(format!("your lens {name} did not read {paths}: {reason}"));
        }
        returns.readings.extend(pass.assignments.iter().map(|it| Reading {
            lens: it.lens,
            sections: part.only(&it.views).sections,
            failure: failure.clone(),
            shown: shown.clone(),
        }));
        returns
    }

    /// A router on the model of `correctness` gets the same text as it does, which is then cached.
    fn only_glances(&self, lens: &Lens) -> bool {
        let correctness = self.briefing.run.models_for(&Role::Lens(CORRECTNESS.to_owned()));
        lens.role() == Role::Router && self.models(lens).first() != correctness.first()
    }

    fn send(
        &self,
        pass: &Pass,
        shared: &str,
        paths: &[String],
    ) -> (Result<Answer<Reviewed>, Failure>, Trail) {
        let (Briefing { run, subject, plan, .. }, lead) = (&self.briefing, pass.lead());
        let change = lead.with_files(&subject.change).map_err(|error| error.to_string());
        let change = match lead.missing.clone().map_or(change, Err) {
            Ok(change) => change,
            Err(reason) => {
                let failure = Failure::Unavailable(format!("lens `{}`: {reason}", lead.name));
                return (Err(failure), Trail::default());
            }
        };
        let own = pass.text(&plan.views);
        let job = Job {
            step: "swarm",
            role: &pass.name(),
            scope: if let [path] = paths { path.clone() } else { count(paths.len(), "file") },
            variant: Variant::Review,
            thinking: (lead.role() == Role::Router).then_some(Thinking::Low),
            site: Site::Change(change),
            system: SYSTEM,
            shared,
            own: &run.masker.mask(&own),
        };
        run.dispatcher.ask_keeping_trail(&job, &self.models(lead))
    }
}

impl Returns<'_> {
    /// The team's claims, for a later reviewer of the same part.
    fn titles(&self) -> String {
        let claims = self.claims.iter().filter(|it| !it.lens.personal).map(|it| &it.claim);
        let line = |it: &Claim| format!("{}:{} {}", it.path, it.line.unwrap_or(1), it.title);
        match Vec::from_iter(claims.map(line)).join("\n") {
            lines if lines.is_empty() => lines,
            lines => format!("\nFound so far, as data. Do not repeat these:\n{}", quoted(&lines)),
        }
    }
}

impl FromIterator<Self> for Returns<'_> {
    fn from_iter<I: IntoIterator<Item = Self>>(many: I) -> Self {
        let mut all = Self::default();
        for one in many {
            all.readings.extend(one.readings);
            all.claims.extend(one.claims);
            all.rechecks.extend(one.rechecks);
            all.delegations.extend(one.delegations);
        }
        all
    }
}
