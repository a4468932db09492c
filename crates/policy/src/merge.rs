//! Lays files over one another, then checks what only the whole can show.

use std::collections::{BTreeMap, BTreeSet};

use crate::fields::compiled;
use crate::pins::{self, GROUPS, Named};
use crate::problem::{Problems, choices};
use crate::settings::{Edit, Edits, LensEntry, Settings, broken_rules};
use crate::{
    BUILT_IN_LENSES, FixMode, Globs, Layer, Policy, Role, Source, Sourced, Step, unsupported,
};

/// A review without these would promise more than it does.
const REQUIRED_LENSES: [&str; 2] = ["correctness", "security"];

#[derive(Default)]
pub(crate) struct Merge {
    pub policy: Policy,
    /// A file could not be read, so a name or a mode may be set where we cannot see it.
    pub incomplete: bool,
    /// The first sign of a limit that we cannot apply, such as a pack that could not be fetched.
    pub only_suggest: Option<Source>,
    tiers: Named,
    escalate: Vec<Sourced<String>>,
    ignore: Vec<Sourced<String>>,
    /// Every lens that a team file names, removed and invalid ones too.
    team_lenses: BTreeSet<String>,
    /// The repository file's recipes, which must suit the fix mode.
    own_recipes: Vec<Vec<Sourced<Step>>>,
    removed_recipes: BTreeMap<String, Source>,
}

impl Merge {
    /// Applies a pack or the repository's file over what is there.
    pub(crate) fn apply(&mut self, mut file: Settings, problems: &mut Problems) {
        file.lenses.retain(|(name, _)| !reserved_lens_name(name, problems));
        self.apply_lenses(file.lenses, problems);
        self.apply_recipes(file.recipes, problems);
        let policy = &mut self.policy;
        self.only_suggest = self.only_suggest.take().or(file.unenforced);
        apply_edits(&mut self.tiers, file.tiers, self.incomplete, problems);
        apply_edits(&mut policy.pins, file.pins, self.incomplete, problems);
        apply_edits(&mut policy.checks, file.checks, self.incomplete, problems);
        match file.setup {
            Some(Edit::Set(command)) => policy.setup = Some(command),
            Some(Edit::Remove) => policy.setup = None,
            Some(Edit::Invalid) | None => {}
        }
        policy.ladder = file.ladder.or(policy.ladder.take());
        policy.escalate.reason = file.escalate_reason.or(policy.escalate.reason.take());
        replace(&mut policy.depth, file.depth);
        replace(&mut policy.findings.post, file.post);
        replace(&mut policy.findings.block, file.block);
        replace(&mut policy.findings.max_comments, file.max_comments);
        replace(&mut policy.summary, file.summary);
        replace(&mut policy.fixes.mode, file.mode);
        replace(&mut policy.fixes.after, file.after);
        replace(&mut policy.budget.usd, file.usd);
        replace(&mut policy.budget.tokens, file.tokens);
        replace(&mut policy.budget.minutes, file.minutes);
        replace(&mut policy.test_gaps.seconds, file.gap_seconds);
        replace(&mut policy.test_gaps.gate, file.gap_gate);
        replace(&mut policy.stamp.approve, file.approve);
        replace(&mut policy.stamp.max_lines, file.max_lines);
        replace(&mut policy.stamp.max_files, file.max_files);
        self.escalate.extend(file.escalate_paths);
        self.ignore.extend(file.ignore);
    }

    fn apply_lenses(&mut self, entries: Edits<LensEntry>, problems: &mut Problems) {
        let mut lenses = Vec::new();
        for (name, edit) in entries {
            let edit = match edit {
                Edit::Set(entry) => {
                    let inherited = self.policy.lenses.get(&name.value).map(|it| &it.value);
                    let lens = entry.over(inherited);
                    if lens.is_none() && !self.incomplete {
                        no_skill(&name, problems);
                    }
                    lens.map_or(Edit::Invalid, Edit::Set)
                }
                Edit::Remove => Edit::Remove,
                Edit::Invalid => Edit::Invalid,
            };
            lenses.push((name, edit));
        }
        let built_in = &mut self.policy.built_in_lenses;
        lenses.retain(|(name, edit)| {
            self.team_lenses.insert(name.value.clone());
            let was_built_in = built_in.extract_if(.., |lens| *lens == name.value).count() > 0;
            !(was_built_in && matches!(edit, Edit::Remove))
        });
        apply_edits(&mut self.policy.lenses, lenses, self.incomplete, problems);
    }

    fn apply_recipes(&mut self, recipes: Edits<Vec<Sourced<Step>>>, problems: &mut Problems) {
        let mut edits = Vec::new();
        for (name, edit) in recipes {
            let edit = match edit {
                Edit::Set(steps) => {
                    if name.source.layer() == Some(Layer::Repository) {
                        self.own_recipes.push(steps.clone());
                    }
                    Edit::Set(steps.into_iter().map(|step| step.value).collect::<Vec<_>>())
                }
                Edit::Remove => {
                    self.removed_recipes.insert(name.value.clone(), name.source.clone());
                    Edit::Remove
                }
                Edit::Invalid => continue,
            };
            if name.value == "review" && !matches!(&edit, Edit::Set(it) if it == &[Step::Swarm]) {
                let hint = "`shepherd review` always runs `swarm` alone: use another name";
                problems.error(&name.source, "the recipe `review` cannot be changed", hint);
            } else {
                edits.push((name, edit));
            }
        }
        apply_edits(&mut self.policy.recipes, edits, self.incomplete, problems);
    }

    /// Checks the team's layers as a whole, then lets the personal file fill their gaps.
    pub(crate) fn finish(mut self, personal: Settings, problems: &mut Problems) -> Policy {
        if !self.incomplete {
            self.check_recipes(problems);
            self.check_team_pins(problems);
        }
        self.fill_gaps(personal, problems);
        let mut policy = self.policy;
        policy.escalate.paths = compiled(Globs::any_case, self.escalate, problems);
        policy.ignore = compiled(Globs::exact_case, self.ignore, problems);
        if let Some(source) = self.only_suggest {
            // What we cannot read may protect paths or forbid fixing.
            policy.fixes.mode = Sourced { value: FixMode::Suggest, source };
        }
        policy
    }

    fn check_recipes(&self, problems: &mut Problems) {
        let mode = &self.policy.fixes.mode;
        for (rule, at) in self.own_recipes.iter().flat_map(|it| broken_rules(it, mode.value)) {
            let hint = format!("{} (the mode is set at {})", rule.hint(), mode.source);
            problems.error(at.unwrap_or(&mode.source), rule, hint);
        }
        let default = mode.value.default_recipe();
        if let Some(at) = self.removed_recipes.get(default)
            && !self.policy.recipes.contains_key(default)
        {
            let message = format!("fix mode `{}` runs `{default}`, which is removed", mode.value);
            problems.error(at, message, "keep it, give it other steps, or change `fixes.mode`");
        }
    }

    fn check_team_pins(&self, problems: &mut Problems) {
        let roles = self.policy.roles();
        for (name, pin) in &self.policy.pins {
            if self.team_lenses.contains(name) || is_pinnable(name, &roles) {
                continue;
            }
            if name == "loop" {
                unsupported::no_effect("models.loop", &pin.source, problems);
            } else {
                let hint = pin_hint(name, &roles);
                problems.error(&pin.source, format!("unknown pin `{name}`"), hint);
            }
        }
    }

    fn fill_gaps(&mut self, personal: Settings, problems: &mut Problems) {
        let policy = &mut self.policy;
        policy.ignored = personal.ignored;
        // The user's tiers serve only their own file, so that they cannot rename the team's models.
        let mut own_tiers = Named::new();
        apply_edits(&mut own_tiers, personal.tiers, true, problems);
        own_tiers.extend(self.tiers.clone());
        let ladder = policy.ladder.take().map(|it| pins::rungs(it, &self.tiers));
        policy.ladder = ladder.or(personal.ladder.map(|it| pins::rungs(it, &own_tiers)));
        for (name, edit) in personal.lenses {
            let taken = self.team_lenses.contains(&name.value)
                || BUILT_IN_LENSES.contains(&name.value.as_str());
            if taken {
                policy.ignored.push(name.map(|name| format!("lenses.{name}")));
            } else if let (Edit::Set(entry), false) = (edit, reserved_lens_name(&name, problems)) {
                let Some(value) = entry.over(None) else {
                    no_skill(&name, problems);
                    continue;
                };
                policy.lenses.insert(name.value, Sourced { value, source: name.source });
            }
        }
        let (roles, mut own_pins) = (policy.roles(), Named::new());
        for (Sourced { value: name, source }, edit) in personal.pins {
            // One personal file serves many repositories, and the lens may be another's.
            if !self.incomplete && !is_pinnable(&name, &roles) {
                let message = format!("the pin `{name}` names nothing in this repository");
                problems.warn(&source, message, pin_hint(&name, &roles));
            } else if let Edit::Set(value) = edit {
                own_pins.insert(name, Sourced { value, source });
            }
        }
        let team_pins = pins::by_role(&policy.pins, &self.tiers, &roles);
        policy.pins = pins::by_role(&own_pins, &own_tiers, &roles);
        policy.pins.extend(team_pins);
    }
}

fn is_pinnable(name: &str, roles: &[Role]) -> bool {
    GROUPS.contains(&name) || roles.iter().any(|role| role.name() == name)
}

fn pin_hint(name: &str, roles: &[Role]) -> String {
    let names: Vec<_> = roles.iter().map(Role::name).chain(GROUPS).collect();
    choices(name, "roles, lenses and groups", &names)
}

fn no_skill(name: &Sourced<String>, problems: &mut Problems) {
    let hint = "add `skill:`; only a lens from a pack can be narrowed without one";
    problems.error(&name.source, format!("`lenses.{}` has no `skill`", name.value), hint);
}

fn reserved_lens_name(name: &Sourced<String>, problems: &mut Problems) -> bool {
    let Sourced { value: name, source } = name;
    let message = if REQUIRED_LENSES.contains(&name.as_str()) {
        format!("the built-in lens `{name}` cannot be replaced or removed")
    } else if Role::FIXED.iter().any(|role| role.name() == name) {
        format!("`{name}` is the name of a role, so a lens cannot have it")
    } else {
        return false;
    };
    problems.error(source, message, format!("give yours another name, such as `team-{name}`"));
    true
}

fn replace<T>(value: &mut T, with: Option<T>) {
    if let Some(with) = with {
        *value = with;
    }
}

fn apply_edits<T>(
    map: &mut BTreeMap<String, Sourced<T>>,
    edits: Edits<T>,
    incomplete: bool,
    problems: &mut Problems,
) {
    for (Sourced { value: name, source }, edit) in edits {
        match edit {
            Edit::Set(value) => {
                map.insert(name, Sourced { value, source });
            }
            Edit::Remove => {
                if map.remove(&name).is_none() && !incomplete {
                    let message = format!("`{name}` has no value, and there is none to remove");
                    let hint =
                        "give it a value, indented below it; `null` removes an inherited one";
                    problems.warn(&source, message, hint);
                }
            }
            Edit::Invalid => {}
        }
    }
}
