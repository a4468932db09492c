//! What one policy file says, before any layering.

use crate::fields::{Field, Record};
use crate::problem::Problems;
use crate::yaml::Node;
use crate::{
    BrokenRule, Check, Depth, FixMode, Globs, Layer, Lens, Location, RuleFilter, Scope, Skill,
    Source, Sourced, Step, Threshold, services, unsupported, variables,
};

pub(crate) const KEYS: [&str; 17] = [
    "extends",
    "tiers",
    "ladder",
    "models",
    "lenses",
    "depth",
    "findings",
    "summary",
    "checks",
    "setup",
    "test_gaps",
    "fixes",
    "escalate",
    "ignore",
    "budget",
    "stamp",
    "recipes",
];
const PERSONAL_KEYS: [&str; 4] = ["tiers", "ladder", "models", "lenses"];

/// What a file does to one name in a map.
pub(crate) enum Edit<T> {
    Set(T),
    /// `null`
    Remove,
    /// The name is declared, but its value has a problem.
    Invalid,
}

pub(crate) type Edits<T> = Vec<(Sourced<String>, Edit<T>)>;

/// A lens as one file writes it. Without a skill, it narrows the inherited lens of its name.
pub(crate) struct LensEntry {
    skill: Option<Sourced<Skill>>,
    applies_to: Option<Globs>,
    description: Option<String>,
    rules: RuleFilter,
    scope: Scope,
}

impl LensEntry {
    /// `None` if neither this nor the `inherited` lens names a skill.
    pub(crate) fn over(self, inherited: Option<&Lens>) -> Option<Lens> {
        let Self { skill, applies_to, description, rules, scope } = self;
        if let Some(skill) = skill {
            return Some(Lens { skill, applies_to, description, rules, scope });
        }
        let old = inherited?.clone();
        Some(Lens {
            applies_to: applies_to.or(old.applies_to),
            description: description.or(old.description),
            rules: RuleFilter {
                only: rules.only.or(old.rules.only),
                disable: rules.disable.or(old.rules.disable),
            },
            ..old
        })
    }
}

#[derive(Default)]
pub(crate) struct Settings {
    pub extends: Vec<Sourced<String>>,
    pub tiers: Edits<String>,
    pub ladder: Option<Sourced<Vec<String>>>,
    pub pins: Edits<String>,
    pub lenses: Edits<LensEntry>,
    pub depth: Option<Sourced<Depth>>,
    pub post: Option<Sourced<Threshold>>,
    pub block: Option<Sourced<Threshold>>,
    pub max_comments: Option<Sourced<u64>>,
    pub gap_seconds: Option<Sourced<u64>>,
    pub gap_gate: Option<Sourced<bool>>,
    pub summary: Option<Sourced<bool>>,
    pub checks: Edits<Check>,
    pub recipes: Edits<Vec<Sourced<Step>>>,
    pub setup: Option<Edit<Sourced<String>>>,
    pub mode: Option<Sourced<FixMode>>,
    pub after: Option<Sourced<Vec<String>>>,
    pub escalate_paths: Vec<Sourced<String>>,
    pub escalate_reason: Option<Sourced<String>>,
    pub ignore: Vec<Sourced<String>>,
    pub usd: Option<Sourced<f64>>,
    pub tokens: Option<Sourced<u64>>,
    pub minutes: Option<Sourced<u64>>,
    pub approve: Option<Sourced<bool>>,
    pub max_lines: Option<Sourced<u64>>,
    pub max_files: Option<Sourced<u64>>,
    /// The first key that sets a limit which this program does not have.
    pub unenforced: Option<Source>,
    /// The keys that a personal file has no say in.
    pub ignored: Vec<Sourced<String>>,
}

impl Settings {
    pub(crate) fn read(
        root: &Node,
        home: &Location,
        layer: Layer,
        problems: &mut Problems,
    ) -> Self {
        let top = Field { path: String::new(), node: root };
        let top = top.record_with_others(&KEYS, &unsupported::KEYS, problems);
        let scope = if layer == Layer::Personal { Scope::Personal } else { Scope::Team };
        let mut settings = Self {
            tiers: edits(&top, "tiers", "fast: haiku", problems, |_, field, problems| {
                field.model(problems).map(|model| model.value)
            }),
            ladder: ladder(&top, problems),
            pins: edits(&top, "models", "security: opus", problems, |_, field, problems| {
                field.model(problems).map(|model| model.value)
            }),
            lenses: edits(&top, "lenses", "sql: lenses/sql", problems, |_, field, problems| {
                lens(field, home, scope, problems)
            }),
            ..Self::default()
        };
        match scope {
            Scope::Team => settings.read_team_keys(&top, problems),
            Scope::Personal => {
                let team_keys = KEYS.iter().chain(&unsupported::KEYS);
                let team_keys = team_keys.filter(|key| !PERSONAL_KEYS.contains(key));
                for entry in team_keys.filter_map(|key| top.entry(key)) {
                    let source = entry.key_source.clone();
                    settings.ignored.push(Sourced { value: entry.key.to_string(), source });
                }
            }
        }
        settings
    }

    fn read_team_keys(&mut self, top: &Record, problems: &mut Problems) {
        self.unenforced = unsupported::warn(top, problems);
        self.extends = top.get("extends").map(|it| it.texts(problems)).unwrap_or_default();
        self.checks = edits(top, "checks", "vet: go vet ./...", problems, check);
        self.recipes = edits(top, "recipes", "quick: [swarm, stamp]", problems, recipe);
        self.setup = top.get("setup").map(|field| edit(&field, || field.text(problems)));
        self.ignore = top.get("ignore").map(|it| it.patterns(problems)).unwrap_or_default();
        self.depth = top.get("depth").and_then(|it| it.word("depth", &Depth::ALL, problems));
        if let Some(field) = top.get("findings") {
            let findings = field.record(&["post", "block", "max_comments"], problems);
            let mut threshold = |key, valid| findings.get(key)?.word("level", valid, problems);
            self.post = threshold("post", &Threshold::ALL);
            self.block = threshold("block", &Threshold::VERIFIED);
            self.max_comments = findings.get("max_comments").and_then(|it| it.number(problems));
        }
        if let Some(field) = top.get("test_gaps") {
            let gaps = field.record(&["seconds", "gate"], problems);
            self.gap_seconds = gaps.get("seconds").and_then(|it| it.number(problems));
            self.gap_gate = gaps.get("gate").and_then(|it| it.boolean(problems));
        }
        self.summary = top.get("summary").and_then(|it| it.boolean(problems));
        if let Some(field) = top.get("fixes") {
            let fixes = field.record(&["mode", "after"], problems);
            self.mode = fixes.get("mode").and_then(|it| it.word("mode", &FixMode::ALL, problems));
            self.after = list(&fixes, "after", |item| item.text(problems));
        }
        if let Some(field) = top.get("escalate") {
            let escalate = field.record(&["paths", "reason"], problems);
            let paths = escalate.get("paths").map(|it| it.patterns(problems));
            self.escalate_paths = paths.unwrap_or_default();
            self.escalate_reason = escalate.get("reason").and_then(|it| it.text(problems));
        }
        if let Some(field) = top.get("budget") {
            let budget = field.record(&["usd", "tokens", "minutes"], problems);
            self.usd = budget.get("usd").and_then(|it| it.amount(problems));
            self.tokens = budget.get("tokens").and_then(|it| it.count(problems));
            self.minutes = budget.get("minutes").and_then(|it| it.count(problems));
        }
        if let Some(field) = top.get("stamp") {
            let stamp = field.record(&["approve", "max_lines", "max_files"], problems);
            self.approve = stamp.get("approve").and_then(|it| it.boolean(problems));
            self.max_lines = stamp.get("max_lines").and_then(|it| it.count(problems));
            self.max_files = stamp.get("max_files").and_then(|it| it.count(problems));
        }
    }
}

fn edit<T>(field: &Field, read: impl FnOnce() -> Option<T>) -> Edit<T> {
    if field.is_null() { Edit::Remove } else { read().map_or(Edit::Invalid, Edit::Set) }
}

fn edits<T>(
    top: &Record,
    key: &str,
    example: &str,
    problems: &mut Problems,
    read: impl Fn(&Source, &Field, &mut Problems) -> Option<T>,
) -> Edits<T> {
    let named = top.get(key).map(|field| field.named(example, problems)).unwrap_or_default();
    let edits = named.into_iter().map(|(name, field)| {
        let edit = edit(&field, || read(&name.source, &field, problems));
        (name, edit)
    });
    edits.collect()
}

/// A list that is one value, set at its key's line.
fn list(
    record: &Record,
    key: &str,
    mut read: impl FnMut(Field) -> Option<Sourced<String>>,
) -> Option<Sourced<Vec<String>>> {
    let field = record.get(key).filter(|field| !field.is_null())?;
    let value = field.items().filter_map(|item| Some(read(item)?.value)).collect();
    Some(Sourced { value, source: record.entry(key)?.key_source.clone() })
}

fn ladder(top: &Record, problems: &mut Problems) -> Option<Sourced<Vec<String>>> {
    let mut rungs = Vec::new();
    let ladder = list(top, "ladder", |item| {
        let model = item.model(problems)?;
        if rungs.contains(&model.value) {
            let message = format!("`{}` is on the ladder twice", model.value);
            problems.warn(&model.source, message, "remove one: a model has only its first rung");
        }
        rungs.push(model.value.clone());
        Some(model)
    })?;
    if top.get("ladder")?.items().all(|item| item.is_null()) {
        let hint = "list at least one model, cheapest first, such as `[haiku, sonnet, opus]`; \
                    or remove the key to use the default ladder";
        problems.error(&ladder.source, "the ladder has no rungs", hint);
    }
    Some(ladder)
}

/// An entry's main value, and its other keys. `name: value` is short for `name: {main: value}`.
fn main_and_rest<'a>(
    name: &Source,
    field: &Field<'a>,
    keys: &[&str],
    problems: &mut Problems,
) -> (Option<Field<'a>>, Option<Record<'a>>) {
    if !field.is_map() {
        return (Some(field.clone()), None);
    }
    let key = keys.first().copied().unwrap_or_default();
    let record = field.record(keys, problems);
    let main = record.get(key).filter(|main| !main.is_null());
    if main.is_none() {
        let hint = format!("add `{key}:`; an entry replaces an inherited one whole");
        problems.error(name, format!("`{}` has no `{key}`", field.path), hint);
    }
    (main, Some(record))
}

fn check(name: &Source, field: &Field, problems: &mut Problems) -> Option<Check> {
    let keys = ["command", "timeout", "network", "paths", "junit", "env", "services"];
    let (command, rest) = main_and_rest(name, field, &keys, problems);
    let get = |key| rest.as_ref()?.get(key);
    let timeout = get("timeout").and_then(|it| it.duration(problems));
    let network = get("network").and_then(|it| it.boolean(problems));
    let paths = get("paths").and_then(|it| it.globs(problems));
    let junit = get("junit").and_then(|it| it.globs(problems));
    let env = get("env").map(|it| variables::read(&it, problems)).unwrap_or_default();
    let services = get("services").map(|it| services::read(&it, &env, problems));
    Some(Check {
        command: command?.text(problems)?.value,
        timeout: timeout.map_or(Check::DEFAULT_TIMEOUT, |it| it.value),
        network: network.is_some_and(|it| it.value),
        paths,
        junit,
        env,
        services: services.unwrap_or_default(),
    })
}

fn lens(
    field: &Field,
    home: &Location,
    scope: Scope,
    problems: &mut Problems,
) -> Option<LensEntry> {
    let keys = ["skill", "applies_to", "description", "only", "disable", "gate"];
    let rest = field.is_map().then(|| field.record(&keys, problems));
    let get = |key| rest.as_ref()?.get(key);
    // Published Shepherd packs set `gate`. Only whoever can edit the file is told to remove it.
    let gate =
        get("gate").and_then(|it| it.word("gate", &["refuse", "escalate", "note"], problems));
    if let Some(gate) = gate.filter(|_| !matches!(home, Location::Remote(..))) {
        let hint = "remove it: a finding's severity decides whether it blocks, whatever its lens";
        problems.warn(&gate.source, "`gate` has no effect", hint);
    }
    let applies_to = get("applies_to").and_then(|it| it.globs(problems));
    let description = get("description").and_then(|it| it.text(problems)).map(|it| it.value);
    let rules = RuleFilter {
        only: get("only").and_then(|it| it.globs(problems)),
        disable: get("disable").and_then(|it| it.globs(problems)),
    };
    let skill = match rest.as_ref().map_or(Some(field.clone()), |rest| rest.get("skill")) {
        Some(field) if !field.is_null() => Some(skill(&field, home, problems)?),
        _ => None,
    };
    Some(LensEntry { skill, applies_to, description, rules, scope })
}

fn skill(field: &Field, home: &Location, problems: &mut Problems) -> Option<Sourced<Skill>> {
    let Sourced { value: text, source } = field.text(problems)?;
    let is_path = text.contains('/') || text.ends_with(".md") || text.starts_with('.');
    let value = match is_path.then(|| home.follow(&text)) {
        None => Skill::Installed(text),
        Some(Ok(location)) => Skill::At(location),
        Some(Err(error)) => {
            problems.error(&source, format!("the skill `{text}` {error}"), error.hint());
            return None;
        }
    };
    Some(Sourced { value, source })
}

/// Steps in an order that some fix mode accepts. The mode is known only after layering.
fn recipe(name: &Source, field: &Field, problems: &mut Problems) -> Option<Vec<Sourced<Step>>> {
    let listed = main_and_rest(name, field, &["steps"], problems).0?;
    let listed = listed.items().filter(|item| !item.is_null());
    let read: Vec<_> = listed.map(|item| step(&item, problems)).collect();
    let steps: Vec<Sourced<Step>> = read.into_iter().collect::<Option<_>>()?;
    let broken = broken_rules(&steps, FixMode::Push);
    for (rule, at) in &broken {
        problems.error(at.unwrap_or(name), rule, rule.hint());
    }
    broken.is_empty().then_some(steps)
}

/// `gate` is jagreehal/shepherd's name for `stamp`.
fn step(field: &Field, problems: &mut Problems) -> Option<Sourced<Step>> {
    match field.text(problems)? {
        word if word.value == "gate" => Some(word.map(|_| Step::Stamp)),
        _ => field.word("step", &Step::ALL, problems),
    }
}

/// Each rule that `steps` break, with the place of the step that breaks it.
pub(crate) fn broken_rules(
    steps: &[Sourced<Step>],
    mode: FixMode,
) -> Vec<(BrokenRule, Option<&Source>)> {
    let plain: Vec<Step> = steps.iter().map(|step| step.value).collect();
    let placed = BrokenRule::find(&plain, mode).into_iter().map(|rule| {
        let step = rule.position().and_then(|at| steps.get(at));
        (rule, step.map(|step| &step.source))
    });
    placed.collect()
}
