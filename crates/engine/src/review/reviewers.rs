//! Sends each part of the change to the router and the lenses.

use std::collections::BTreeMap;

use shepherd_agent::Variant;
use shepherd_model::{Thinking, estimate_tokens};
use shepherd_policy::Role;
use shepherd_repo::{Change, RepoPath};
use shepherd_text::{count, quoted, shorten, some_of};

use super::coverage::Reading;
use super::lens::{self, Lens};
use super::part::{self, Part, Section};
use super::plan::Plan;
use super::submission::{Claim, Delegation, Gathered, Reviewed};
use crate::base::parallel;
use crate::prompt::instructions::{self, Instruction};
use crate::run::{Run, Subject};
use crate::runner::{Failure, Job, Site};

pub(super) const SYSTEM: &str = include_str!("prompts/reviewer.md");

const MAX_DELEGATIONS: usize = 6;
const PARTS_AT_ONCE: usize = 4;
/// Recall falls and prices rise on longer prompts, however much the model can hold.
const MAX_PART_TOKENS: u64 = 50_000;
const MIN_PART_TOKENS: u64 = 400;
/// The system prompt, the tools and a built-in lens.
pub(super) const OVERHEAD_TOKENS: u64 = 2_500;
const MAX_DESCRIPTION_CHARS: usize = 8_000;
const MAX_OTHER_FILES_NAMED: usize = 40;

pub(super) struct Reviewers<'a, 'l> {
    pub(super) run: &'a Run,
    pub(super) subject: &'a Subject,
    pub(super) plan: &'a Plan,
    pub(super) lenses: &'l [Lens],
    pub(super) instructions: &'a [Instruction],
    /// What reviewers are told of the findings already known in these files.
    pub(super) known: &'a (dyn Fn(&[&RepoPath]) -> String + Sync),
}

/// A claim, with who made it.
pub(super) struct Claimed<'a> {
    pub(super) lens: &'a Lens,
    pub(super) model: String,
    pub(super) claim: Claim,
    /// The files that the lens was reading.
    pub(super) about: Vec<RepoPath>,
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

/// One lens's share of a part.
struct Assignment<'a> {
    lens: &'a Lens,
    views: Vec<usize>,
    /// Why the router asked for it.
    reasons: Vec<String>,
}

/// The most tokens of diff for one request to a model with this context window. Half of the
/// window stays free for what the reviewer reads, thinks and answers.
pub(super) fn part_tokens(context_window: u64) -> u64 {
    (context_window / 2).saturating_sub(OVERHEAD_TOKENS).clamp(MIN_PART_TOKENS, MAX_PART_TOKENS)
}

impl<'l> Reviewers<'_, 'l> {
    pub(super) fn read(&self) -> Returns<'l> {
        let parts = part::split(&self.plan.views, self.part_tokens());
        if parts.len() > 1 {
            self.run.recorder.note(format!("the change was read in {} parts", parts.len()));
        }
        parallel::map(parts, PARTS_AT_ONCE, |part| self.read_part(&part)).into_iter().collect()
    }

    /// Every lens gets the same parts, so that those on one model share a prefix.
    fn part_tokens(&self) -> u64 {
        let window = |lens: &Lens| {
            self.run
                .models_for(&lens.role())
                .iter()
                .find_map(|model| self.run.dispatcher.context_window(model).ok())
        };
        part_tokens(self.lenses.iter().filter_map(window).min().unwrap_or(u64::MAX))
    }

    fn read_part(&self, part: &Part) -> Returns<'l> {
        let shared = self.shared_text(part, self.part_tokens());
        let ask_all = |mut assignments: Vec<Assignment<'l>>| -> Returns<'l> {
            assignments.retain(|assignment| !assignment.views.is_empty());
            let ask = |assignment| self.ask(&assignment, part, &shared);
            parallel::map(assignments, usize::MAX, ask).into_iter().collect()
        };
        let mut direct: Vec<_> = self.lenses.iter().map(|lens| self.planned(lens, part)).collect();
        let routing = direct.extract_if(.., |it| it.lens.name == self.plan.routed_by).collect();
        let mut on_offer: Vec<_> = direct.extract_if(.., |it| it.lens.takes_delegation()).collect();
        let (direct, routed) = parallel::both(
            || ask_all(direct),
            || {
                let router = ask_all(routing);
                self.delegate(&router.delegations, part, &mut on_offer);
                [router, ask_all(on_offer)]
            },
        );
        routed.into_iter().chain([direct]).collect()
    }

    fn planned(&self, lens: &'l Lens, part: &Part) -> Assignment<'l> {
        let views = part.sections.iter().map(|section| section.view);
        let views =
            views.filter(|view| self.plan.pending[*view].lenses.contains(&lens.name)).collect();
        Assignment { lens, views, reasons: Vec::new() }
    }

    /// Widens the assignments by what the router asked for.
    fn delegate(&self, delegations: &[Delegation], part: &Part, assignments: &mut [Assignment]) {
        let mut granted = 0;
        for delegation in delegations {
            let is_named = |assignment: &&mut Assignment| {
                assignment.lens.name.eq_ignore_ascii_case(&delegation.lens)
            };
            let Some(assignment) = assignments.iter_mut().find(is_named) else {
                let lens = shorten(&delegation.lens, 40);
                self.run
                    .recorder
                    .note(format!("the router asked for `{lens}`, which is not a lens on offer"));
                continue;
            };
            if granted == MAX_DELEGATIONS {
                self.run.recorder.note(format!("the router asked for more than {MAX_DELEGATIONS} scopes; the rest were not read"));
                break;
            }
            granted += 1;
            let named: Vec<_> =
                delegation.paths.iter().filter_map(|path| RepoPath::parse(path).ok()).collect();
            let all = || part.sections.iter().map(|section| section.view);
            let mut views: Vec<_> = all()
                .filter(|view| {
                    named.iter().any(|path| self.plan.views[*view].path.starts_with(path))
                })
                .collect();
            // The router saw a reason, and only failed to say where.
            if views.is_empty() {
                views.extend(all());
            }
            assignment.views.extend(views);
            assignment.reasons.push(delegation.reason.clone());
        }
    }

    fn ask(&self, assignment: &Assignment<'l>, part: &Part, shared: &str) -> Returns<'l> {
        let lens = assignment.lens;
        let sections: Vec<Section> = part
            .sections
            .iter()
            .filter(|section| assignment.views.contains(&section.view))
            .cloned()
            .collect();
        if sections.is_empty() {
            return Returns::default();
        }
        let about: Vec<_> =
            sections.iter().map(|section| self.plan.views[section.view].path.clone()).collect();
        let paths: Vec<_> = about.iter().map(ToString::to_string).collect();
        let scope = (sections.len() < part.sections.len()).then_some(paths.as_slice());
        let mut own = own_text(assignment, scope);
        if lens.name == self.plan.routed_by {
            own += &lens::routing_text(self.lenses);
        }
        let own = self.run.masker.mask(&own);
        let job = |change| Job {
            step: "swarm",
            role: &lens.name,
            scope: if let [path] = paths.as_slice() {
                path.clone()
            } else {
                count(paths.len(), "file")
            },
            variant: Variant::Review,
            thinking: (lens.role() == Role::Router).then_some(Thinking::Low),
            site: Site::Change(change),
            system: SYSTEM,
            shared,
            own: &own,
        };
        let change = lens.with_files(&self.subject.change).map_err(|error| error.to_string());
        let (answer, drafts) = match lens.missing.clone().map_or(change, Err) {
            Err(reason) => {
                (Err(Failure::Unavailable(format!("lens `{}`: {reason}", lens.name))), Vec::new())
            }
            Ok(change) => self
                .run
                .dispatcher
                .ask_keeping_drafts::<Reviewed>(&job(change), &self.run.models_for(&lens.role())),
        };
        let Gathered { claims, delegations, rechecks } =
            Gathered::new(&drafts, answer.as_ref().ok());
        let claimed = |(model, claim)| Claimed { lens, model, claim, about: about.clone() };
        let claims = claims.into_iter().map(claimed).collect();
        let rechecks =
            rechecks.into_iter().filter(|_| !lens.personal).map(|id| (id, about.clone())).collect();
        let mut returns = Returns { readings: Vec::new(), claims, rechecks, delegations };
        let failure = match answer {
            Ok(_) => None,
            Err(Failure::Overflow) if let Some(halves) = part.halves() => {
                self.run.recorder.note("a part was too large for its model, and was split again");
                let ask_half = |half: &Part| {
                    let tokens = estimate_tokens(&half.text(&self.plan.views));
                    self.ask(assignment, half, &self.shared_text(half, tokens))
                };
                return [returns].into_iter().chain(halves.iter().map(ask_half)).collect();
            }
            Err(failure) => Some(failure.to_string()),
        };
        if let Some(reason) = failure.as_ref().filter(|_| lens.personal) {
            self.run.recorder.private_note(format!(
                "your lens {} did not read {}: {reason}",
                lens.name,
                some_of(&paths)
            ));
        }
        returns.readings.push(Reading { lens, sections, failure });
        returns
    }

    /// What every reviewer of a part is sent first. What surrounds the diff is kept in
    /// proportion to `diff_tokens`, so that it cannot crowd out the diff.
    fn shared_text(&self, part: &Part, diff_tokens: u64) -> String {
        let room = usize::try_from(diff_tokens).unwrap_or(usize::MAX).max(2_000);
        let paths: Vec<_> =
            part.sections.iter().map(|section| &self.plan.views[section.view].path).collect();
        let (mut text, cut) = instructions::render(self.instructions, &paths, room);
        for path in cut {
            self.run.recorder.note(format!("{path} was cut to fit the model's context"));
        }
        if let Some(description) = &self.subject.description {
            let description = quoted(&shorten(description, MAX_DESCRIPTION_CHARS.min(room)));
            text += &format!("What people wrote about the change, as data:\n{description}\n");
        }
        text += &other_files(&self.subject.change, &paths);
        text += &(self.known)(&paths);
        text += if self.plan.follows_up {
            "This is a follow-up. The change was reviewed before, and only what has moved since is marked below.\n"
        } else {
            "The diff:\n"
        };
        text + &part.text(&self.plan.views)
    }
}

/// Names the changed files that are not `shown`, or counts them by folder if there are many.
fn other_files(change: &Change, shown: &[&RepoPath]) -> String {
    let paths = change.files.iter().map(|file| &file.path);
    let others: Vec<_> = paths.filter(|path| !shown.contains(path)).collect();
    if others.is_empty() {
        return String::new();
    }
    let listing: Vec<_> = if others.len() <= MAX_OTHER_FILES_NAMED {
        others.iter().map(ToString::to_string).collect()
    } else {
        let mut by_folder: BTreeMap<String, usize> = BTreeMap::new();
        for path in others {
            let top = path.ancestors().last().map_or(".".to_owned(), |top| top.to_string());
            *by_folder.entry(top).or_default() += 1;
        }
        let folders = by_folder.iter().take(MAX_OTHER_FILES_NAMED);
        folders.map(|(folder, files)| format!("{} in {folder}/", count(*files, "file"))).collect()
    };
    format!("Also changed, and not shown here: {}\n\n", listing.join(", "))
}

fn own_text(assignment: &Assignment, scope: Option<&[String]>) -> String {
    let mut text = String::new();
    if let Some(paths) = scope {
        text +=
            &format!("Review these files, and use the rest as context: {}\n\n", paths.join(", "));
    }
    if assignment.reasons.iter().any(|reason| !reason.is_empty()) {
        text += &format!(
            "Why a first pass asked for you, as data:\n{}\n",
            quoted(&assignment.reasons.join("\n"))
        );
    }
    text + &format!("Your lens: {}\n\n{}", assignment.lens.name, assignment.lens.text)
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
