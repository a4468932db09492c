//! Decides what a fixer's patch is worth. Everything here runs on the captured change plus that
//! patch, in a tree that the fixer never touched.

mod earlier_fixes;
mod gaps;
mod old_failures;
mod testing;

use shepherd_code::is_code;
use shepherd_guard::doubts::{Evidence, doubts};
use shepherd_guard::{Clearance, Facts, Hold, Rule, Task};
use shepherd_ledger::{
    Actor, Finding, Fix, FixFingerprint, FixState, Origin, Place, Proof, ProvingTest,
};
use shepherd_policy::Step;
use shepherd_repo::{Change, DiffLine, LineKind, Snapshot};
use shepherd_text::ending;
use shepherd_toolchain::kept::Known;
use shepherd_toolchain::plan::Planned;
use shepherd_toolchain::{Comparison, Measured, State};

use self::gaps::Gap;
use self::testing::Tested;
use super::standing::survives;
use super::validate::{Validation, validate};
use super::{Attempt, Candidate, Fixer, Handled};
use crate::base::Error;
use crate::checks;
use crate::runner::Failure;
use crate::scratch::{self, Author};

const MAX_OUTPUT_CHARS: usize = 3_000;
/// The runs that show what a check does where the change stands.
const STANDING: [Known; 2] = [Known::Reviewed, Known::Vouched];

/// What a fixer handed in.
pub(super) struct Work {
    pub(super) model: String,
    pub(super) summary: String,
    pub(super) repro_command: Option<String>,
    pub(super) risk: Option<String>,
    /// From the files that it was given, a finding's test included, to those that it left.
    pub(super) written: Change,
}

pub(super) struct Examiner<'a> {
    pub(super) fixer: &'a Fixer<'a>,
    pub(super) work: &'a Work,
}

/// Why a patch can neither land nor be offered to a person.
enum Refusal {
    /// The next fixer is told this reason.
    Failed(String),
    /// It is incomplete, or unsafe to store or to apply, for these reasons.
    Unfit(Vec<String>),
    Stopped(Failure),
    Error(Error),
}

type Result<T, E = Refusal> = std::result::Result<T, E>;

impl<E: Into<Error>> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

/// How the checks did on a patch that made none of them worse.
struct Checked {
    before: Vec<Measured>,
    after: Vec<Measured>,
    ran_tests: bool,
    gaps: Vec<Gap>,
}

/// The checks for a patch that is fit to keep, and what the guard says of it.
struct Cleared {
    planned: Vec<Planned>,
    holds: Vec<Hold>,
    old_tests: Option<Snapshot>,
    only_adds_tests: bool,
}

impl Examiner<'_> {
    pub(super) fn examine(&self) -> crate::base::Result<Attempt> {
        Ok(Attempt::Handled(match self.candidate() {
            Err(Refusal::Error(error)) => return Err(error),
            // A command that an interrupt cut short says nothing for or against the patch.
            _ if self.fixer.run.cancel.is_cancelled() => Handled::Stopped(Failure::Interrupted),
            Ok(candidate) if candidate.fix.has_landed() => Handled::Accepted(Box::new(candidate)),
            Ok(candidate) => Handled::Held(Box::new(candidate)),
            Err(Refusal::Failed(reason)) => return Ok(Attempt::Failed(reason)),
            Err(Refusal::Unfit(reasons)) => {
                Handled::Deferred { by: Actor::Shepherd, reason: reasons.join("\n") }
            }
            Err(Refusal::Stopped(failure)) => Handled::Stopped(failure),
        }))
    }

    fn candidate(&self) -> Result<Candidate> {
        let whole = self.whole_patch()?;
        // A patch that is unfit to keep is not run either.
        let (cleared, tree) = (self.clear(&whole)?, whole.head.tree().clone());
        let Fixer { run, state, assignment, .. } = *self.fixer;
        if let Some(finding) = assignment.finding
            && survives(finding, run, &state.subject.change, &whole.head)?
        {
            return Err(failed("the scan still reports it with that patch"));
        }
        let Tested { patch, proved_by, caveat, is_red } = self.test(whole)?;
        let Cleared { planned, holds, old_tests, only_adds_tests } =
            if *patch.head.tree() == tree { cleared } else { self.clear(&patch)? };
        let mut reasons: Vec<_> = holds.iter().map(ToString::to_string).collect();
        let checked = self.run_checks(&patch, &planned, &holds)?;
        // A new test can sway others through the project's own state, which pays where one was red.
        let is_spared = only_adds_tests && !mends_a_test(&checked.before, &checked.after);
        if let Some(files) = old_tests.filter(|_| !is_spared) {
            reasons.extend(self.old_tests_fail(&files, &planned, &checked)?);
        }
        if let Some(Origin::Check { name }) = assignment.finding.map(|it| &it.origin)
            && shepherd_toolchain::fails_as_before(name, &checked.before, &checked.after)
        {
            reasons.push(format!("check `{name}` fails with it exactly as without it"));
        }
        reasons.extend(self.behind_failures(&patch, &planned, &checked)?);
        reasons.extend(checked.after.iter().filter_map(|Measured { name, rewrote, .. }| {
            Some(format!("check `{name}` writes over its edit to {}", rewrote.as_ref()?))
        }));
        reasons.extend(self.earlier_fixes_broken(&patch, &checked, &holds)?);
        let required = checked.gaps.iter().filter(|gap| gap.is_required);
        reasons.extend(required.map(|gap| gap.reason.clone()));

        let mut fix = self.record(&patch, proved_by, &checked);
        // A test that closes a gap changes no product code, and the experiment has judged it.
        let is_only_a_test = assignment.finding.is_some_and(Finding::is_test_gap);
        if !is_only_a_test && !self.is_mechanical(&patch, &planned, &checked)? {
            let mut doubts = doubts(&self.evidence(&patch, &fix, &planned, &checked)?);
            doubts.reasons.extend(checked.gaps.iter().map(|gap| gap.reason.clone()));
            doubts.reasons.extend(caveat);
            match validate(self.fixer, &patch, &fix, &doubts)? {
                Validation::Accepted { model } => fix.validated_by = Some(model),
                Validation::Rejected(reason) => return Err(Refusal::Failed(reason)),
                Validation::Undecided(reason) => reasons.push(reason),
                Validation::Stopped(failure) => return Err(Refusal::Stopped(failure)),
            }
        }
        if is_red {
            reasons.push("the finding's test does not pass with it, and is left out".to_owned());
        }
        if !reasons.is_empty() {
            if self.fixer.run.holds_secret(&patch) {
                return Err(Refusal::Unfit(reasons));
            }
            fix = fix.held(reasons, &patch)?;
        }
        let undoes_a_fix = holds.iter().any(|hold| hold.rule == Rule::UndoesFix);
        Ok(Candidate { fix, patch, undoes_a_fix })
    }

    /// The finding's test, the fixer's edits and what `fixes.after` makes of them, as one patch.
    fn whole_patch(&self) -> Result<Change> {
        let (head, written) = (&self.fixer.state.subject.change.head, &self.work.written);
        if written.files.is_empty() && written.unread.is_empty() {
            return Err(failed("it said `fixed`, and changed no file"));
        }
        if !shepherd_guard::leaves_alone(written, &Change::between(head, &written.base)?)? {
            return Err(failed("it changed the test that shows the problem"));
        }
        self.finished(&written.head)
    }

    /// From the present head to what `fixes.after` makes of `fixed`.
    fn finished(&self, fixed: &Snapshot) -> Result<Change> {
        let Fixer { run, state, .. } = *self.fixer;
        match scratch::run_after(run, &state.subject, fixed) {
            Ok(fixed) => Ok(Change::between(&state.subject.change.head, &fixed)?),
            Err(error @ scratch::Error::CommandFailed { .. }) => {
                Err(failed(run.masker.mask(&error.to_string())))
            }
            Err(error) => Err(Refusal::Stopped(error.into())),
        }
    }

    fn plan_checks(&self, patch: &Change) -> Result<Vec<Planned>> {
        let Fixer { run, state, assignment, .. } = *self.fixer;
        let mut planned =
            checks::planned(run, &Change::between(&state.subject.change.base, &patch.head)?)?;
        // A patch can put a file back as it was, and so take a check out of the change's own plan.
        let mut more = checks::planned(run, patch)?;
        // CI's command is a check like the others: its script is guarded, and its tests are counted.
        if let (Step::CiRepair, Some(repro)) = (assignment.step, assignment.repro) {
            let name = format!("{} as run here", assignment.scope);
            more.push(Planned::running(&run.team.policy, &name, &repro.command));
        }
        for check in more {
            match planned.iter_mut().find(|known| known.name == check.name) {
                Some(known) => known.applies |= check.applies,
                None => planned.push(check),
            }
        }
        Ok(planned)
    }

    fn clear(&self, patch: &Change) -> Result<Cleared> {
        let planned = self.plan_checks(patch)?;
        match self.guard(patch, &planned)? {
            Clearance::Held(holds) if holds.iter().any(Hold::cannot_be_offered) => {
                Err(Refusal::Unfit(holds.iter().map(ToString::to_string).collect()))
            }
            _ if patch.files.is_empty() => {
                Err(failed("after `fixes.after`, nothing was left of its patch"))
            }
            Clearance::Held(holds) => {
                Ok(Cleared { planned, holds, old_tests: None, only_adds_tests: false })
            }
            Clearance::Pass { old_tests, only_adds_tests } => {
                Ok(Cleared { planned, holds: Vec::new(), old_tests, only_adds_tests })
            }
        }
    }

    fn guard(&self, patch: &Change, planned: &[Planned]) -> Result<Clearance> {
        let Fixer { run, state, assignment, .. } = *self.fixer;
        let landed = state.record.fixes.iter().filter(|fix| fix.has_landed());
        let touched: Vec<_> = patch.files.iter().map(|file| Some(file.base_path())).collect();
        let dismissals =
            state.subject.dismissals.select(|_, claim| touched.contains(&claim.path()));
        let deferred =
            state.record.places_left_to_a_person(&dismissals, &state.subject.sources(run))?;
        let seen = planned.iter().filter_map(|it| run.checks_seen.get(it, &patch.base, &STANDING));
        let results = seen.filter_map(|check| check.execution.results);
        let facts = Facts {
            reported_tests: &Vec::from_iter(results.flat_map(|it| it.0.into_keys())),
            policy: &run.team.policy,
            masker: &run.masker,
            commands: &Vec::from_iter(planned.iter().map(|check| check.command.clone())),
            earlier_fixes: &Vec::from_iter(landed.map(|fix| fix.fingerprint.clone())),
            deferred: &deferred,
            written: &self.work.written,
            task: match (assignment.step, assignment.finding) {
                (Step::Simplify, _) => Task::Simplify { change: &state.subject.change },
                (_, Some(finding)) => Task::fixing(finding, &patch.base)?,
                (_, None) => Task::Fix { lines: 0 },
            },
        };
        Ok(shepherd_guard::judge(patch, &facts)?)
    }

    /// Whether it turns a failing lint, format or compile check green, and so needs no validator.
    fn is_mechanical(
        &self,
        patch: &Change,
        planned: &[Planned],
        checked: &Checked,
    ) -> Result<bool> {
        let Fixer { run, assignment, .. } = *self.fixer;
        let is_own =
            |check: &&Planned| match (assignment.finding.map(|it| &it.origin), assignment.repro) {
                (Some(Origin::Check { name }), _) => check.name == *name,
                (None, Some(repro)) => check.command == repro.command,
                _ => false,
            };
        let Some(check) = planned.iter().find(is_own) else { return Ok(false) };
        let [was, now] = [&checked.before, &checked.after]
            .map(|all| all.iter().find(|it| it.name == check.name).map(|it| &it.execution));
        // `was` may be the run in place, whose failure a scratch tree need never have had.
        let has_vouched = run.checks_seen.has_vouched(&check.name, &patch.head);
        let (Some(was), Some(now), true) = (was, now, has_vouched) else {
            return Ok(false);
        };
        Ok(shepherd_toolchain::is_mechanical(check, was, now, patch)?)
    }

    fn run_checks(&self, patch: &Change, planned: &[Planned], holds: &[Hold]) -> Result<Checked> {
        let Fixer { run, state, .. } = *self.fixer;
        let (before, after) =
            checks::try_patch(run, &state.subject, planned, patch, state.author())
                .map_err(Refusal::Stopped)?;
        // A patch that is held for what it does to tests may run fewer of them, or rename a case.
        let is_excused = after.iter().all(has_passed)
            && holds.iter().any(|hold| {
                matches!(
                    hold.rule,
                    Rule::TestDeleted | Rule::TestSkipped | Rule::TestNeutered | Rule::Expectation
                )
            });
        let (ran_tests, gaps) = match shepherd_toolchain::compare(&before, &after) {
            Comparison::Regressed(regressions) if !is_excused => {
                let output = red_output(&after);
                return Err(failed(format!("check {}{output}", regressions.join("; "))));
            }
            Comparison::Regressed(_) => (false, Vec::new()),
            compared => {
                let gaps = planned.iter().filter_map(|check| {
                    let standing = run.checks_seen.get(check, &patch.base, &STANDING)?;
                    Gap::between(check, standing, after.iter().find(|it| it.name == check.name)?)
                });
                (matches!(compared, Comparison::Vouched { tests_ran: 1.. }), gaps.collect())
            }
        };
        Ok(Checked { before, after, ran_tests, gaps })
    }

    /// Edits to tests are harmless only if the tests as they were do as well on the fixed code.
    fn old_tests_fail(
        &self,
        files: &Snapshot,
        planned: &[Planned],
        checked: &Checked,
    ) -> Result<Option<String>> {
        let Fixer { run, state, .. } = *self.fixer;
        let old = checks::measure(run, &state.subject, planned, files, Author::Model)
            .map_err(Refusal::Stopped)?;
        let worse = (old.iter().zip(&checked.after))
            .find(|(old, new)| shepherd_toolchain::fails_more(&old.execution, &new.execution));
        Ok(worse.map(|(Measured { name, .. }, _)| {
            format!("it edits existing tests, and with those as they were, check `{name}` fails")
        }))
    }

    fn record(&self, patch: &Change, proved_by: Option<ProvingTest>, checked: &Checked) -> Fix {
        let passing = checked.after.iter().filter(|check| check.vouches());
        Fix {
            id: self.fixer.assignment.id.clone(),
            step: self.fixer.assignment.step.name().to_owned(),
            summary: self.work.summary.clone(),
            paths: patch.files.iter().map(|file| file.path.clone()).collect(),
            size: Some(shepherd_ledger::FixSize::of(patch)),
            proof: if proved_by.is_some() { Proof::Proved } else { Proof::None },
            proved_by,
            tried_on: Some(patch.head.tree().as_str().to_owned()),
            checks: passing.map(|check| check.name.clone()).collect(),
            written_by: self.work.model.clone(),
            validated_by: None,
            fingerprint: FixFingerprint::of(patch),
            state: FixState::Landed,
            is_suggestion: false,
        }
    }

    fn evidence(
        &self,
        patch: &Change,
        fix: &Fix,
        planned: &[Planned],
        checked: &Checked,
    ) -> Result<Evidence<'_>> {
        let assignment = self.fixer.assignment;
        let place = assignment.finding.and_then(|finding| finding.place.as_ref());
        Ok(Evidence {
            risks: shepherd_guard::risks(patch)?,
            fixers_risk: self.work.risk.as_deref(),
            disputed: assignment.disputed.get(),
            tests_passed: checked.ran_tests,
            policy_check_passed: (planned.iter())
                .any(|check| check.required && fix.checks.contains(&check.name)),
            own_check_passed: match assignment.finding.map(|finding| &finding.origin) {
                Some(Origin::Check { name }) => Some(fix.checks.contains(name)),
                _ => None,
            },
            proved: fix.proof == Proof::Proved,
            reaches_the_finding: place.is_none_or(|place| is_near(place, patch)),
        })
    }
}

fn failed(reason: impl Into<String>) -> Refusal {
    Refusal::Failed(reason.into())
}

fn has_passed(check: &Measured) -> bool {
    check.execution.state == State::Passed
}

fn mends_a_test(before: &[Measured], after: &[Measured]) -> bool {
    before.iter().zip(after).any(|(was, now)| {
        was.execution.tests.is_some_and(|tests| tests.failed > 0)
            && shepherd_toolchain::fails_more(&was.execution, &now.execution)
    })
}

fn red_output(checks: &[Measured]) -> String {
    let red = checks.iter().find(|check| !has_passed(check));
    red.map(|check| format!("\n{}", ending(&check.execution.output, MAX_OUTPUT_CHARS)))
        .unwrap_or_default()
}

/// Whether `patch` changes code within a screen of `place`, or comments if the place is one.
fn is_near(place: &Place, patch: &Change) -> bool {
    const SCREEN: u32 = 30;
    let files = patch.files.iter().filter(|file| *file.base_path() == place.path);
    let is_about_code = place.quote.lines().any(is_code);
    let counts =
        |line: &DiffLine| line.kind != LineKind::Context && (!is_about_code || is_code(&line.text));
    files.flat_map(|file| &file.hunks).any(|hunk| {
        hunk.lines.iter().any(counts)
            && hunk.old_start <= place.end_line.saturating_add(SCREEN)
            && place.line <= hunk.old_start + hunk.old_count() + SCREEN
    })
}
