//! `shepherd preview`.

pub(in crate::commands) mod cost;
mod writes;

use std::sync::Arc;

use shepherd_code::sources::Sources;
use shepherd_engine::review::{self, LensPreview, Preview};
use shepherd_ledger::Coverage;
use shepherd_policy::{FixMode, Policy, Recipe, Role, Scope, Source, Step, Unavailable};
use shepherd_repo::{Change, RepoPath};
use shepherd_team::TeamPolicy;
use shepherd_text::count;

use super::WhichPolicy;
use super::model_availability::ModelAvailability;
use super::table::{Table, listed, section};
use crate::checkout::Checkout;
use crate::failure::{Exit, Failure};
use crate::interrupt::cancel_on_signals;
use crate::invocation::Invocation;
use crate::terminal;

/// The most files that are named in one list.
const MOST_FILES: usize = 20;
/// A longer list is not repeated.
const FEW_FILES: usize = 3;

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// The steps to preview [default: the recipe that the fix mode selects]
    #[arg(long, value_name = "NAME")]
    recipe: Option<String>,

    /// Measure the local change from its merge base with this, not with the default branch
    #[arg(long, value_name = "REF")]
    base: Option<String>,

    #[command(flatten)]
    policy: WhichPolicy,
}

pub(super) fn run(invocation: &Invocation, arguments: &Arguments) -> Result<Exit, Failure> {
    let checkout = arguments.policy.open(invocation, &cancel_on_signals()?)?;
    let policy = &checkout.team.policy;
    let mut overview = Table::default();
    overview.row("Policy", arguments.policy.headline(&checkout), "");
    overview.row(
        "Fix mode",
        format!("{} ({})", policy.fixes.mode.value, policy.fixes.mode.source),
        "",
    );
    let recipe = match policy.recipe(arguments.recipe.as_deref()) {
        Ok(recipe) => recipe,
        Err(unknown @ Unavailable::Unknown { .. }) => return Err(unknown.into()),
        Err(ruled_out) => {
            overview.row("Recipe", &ruled_out, "");
            overview.row("", ruled_out.hint().unwrap_or_default(), "");
            let available = policy.recipes.keys().filter(|name| policy.recipe(Some(name)).is_ok());
            overview.row("Available", listed(available), "");
            return terminal::out(overview).map(|()| Exit::Done);
        }
    };
    overview.row("Recipe", steps(&recipe), "");
    if recipe.mode() == FixMode::Push {
        let local = policy.recipe_under(arguments.recipe.as_deref(), FixMode::Local);
        let outcome =
            local.map_or_else(|reason| reason.to_string(), |it| format!("runs {}", steps(&it)));
        overview.row("Without a PR", format!("fixes stay in the working tree; {outcome}"), "");
    }
    let change = Arc::new(checkout.capture(arguments.base.as_deref())?);
    let base = change.base_name.as_ref().unwrap_or(&checkout.default_branch.name);
    overview.row("Change", describe(&change, base), "");
    terminal::out(format_args!(
        "{overview}\n{}",
        details(invocation, &checkout, &recipe, change)?.trim_end()
    ))?;
    terminal::out("\n").map(|()| Exit::Done)
}

fn details(
    invocation: &Invocation,
    checkout: &Checkout,
    recipe: &Recipe,
    change: Arc<Change>,
) -> Result<String, Failure> {
    let (team, policy) = (&checkout.team, &checkout.team.policy);
    let availability = ModelAvailability::new(invocation, policy);
    let model_for = |role: &Role| Some(availability.as_ref().ok()?.seat(role).0);
    let status = |role: &Role| availability.as_ref().ok()?.status(&model_for(role)?);

    let mut text = String::new();
    let mut review = None;
    if recipe.steps().contains(&Step::Swarm) {
        let reviewers =
            policy.roles().into_iter().filter(|role| matches!(role, Role::Router | Role::Lens(_)));
        let window = reviewers.filter_map(|role| status(&role)?.context).min();
        let sources = Sources::new(
            change.clone(),
            Arc::new(invocation.models.masker(&invocation.environment)),
        );
        let preview =
            review::preview(&sources, team, team.policy.depth.value, window.unwrap_or(u64::MAX))?;
        text += &section("Lenses", &lenses(&preview, team, &model_for));
        text += &section("Read by no lens", &unread(&preview));
        review = Some(preview);
    }
    text += &section("Other roles", &other_roles(recipe, &availability));
    text += &section("Checks", &planned_checks(checkout, &change)?);
    text += &section("Writes", &writes::table(recipe, policy));
    text += &section("Protected paths touched", &protected(policy, &change));
    let cap = invocation.models.flags.max_usd.unwrap_or(policy.budget.usd.value);
    text += &section(
        "Estimated cost",
        &cost::table(review.as_ref(), &|role| status(role)?.price, &policy.budget, cap),
    );
    text.extend(availability.ok().filter(|_| recipe.fixes()).and_then(|it| it.round_cap_note()));
    Ok(text)
}

fn steps(recipe: &Recipe) -> String {
    format!("{}: {}", recipe.name(), listed(recipe.steps()))
}

fn describe(change: &Change, base: &str) -> String {
    match change.files.len() {
        0 => format!("none: nothing differs from {base}"),
        files => format!("{} against {base}", count(files, "file")),
    }
}

fn named(paths: &[RepoPath]) -> String {
    match paths.split_at_checked(MOST_FILES) {
        Some((shown, rest)) if !rest.is_empty() => {
            format!("{} and {} more", listed(shown), rest.len())
        }
        _ => listed(paths),
    }
}

fn lenses(
    preview: &Preview,
    team: &TeamPolicy,
    model_for: &dyn Fn(&Role) -> Option<String>,
) -> Table {
    let mut table = Table::indented();
    let router = preview.lenses.iter().find(|lens| lens.role == Role::Router);
    for LensPreview { role, files, takes_delegation, .. } in &preview.lenses {
        let mut reads = match (files.is_empty(), takes_delegation) {
            (true, true) => "only if the router asks".to_owned(),
            (true, false) => "no file".to_owned(),
            _ if files.len() > FEW_FILES
                && router.is_some_and(|it| it.role != *role && it.files == *files) =>
            {
                format!("the same {} as the router", count(files.len(), "file"))
            }
            (false, true) => format!("{}, and more if the router asks", named(files)),
            (false, false) => named(files),
        };
        let custom = team.lenses.iter().find(|lens| lens.name == role.name());
        if custom.is_some_and(|lens| lens.scope == Scope::Personal) {
            reads += " (personal: it only prints)";
        }
        if custom.is_some_and(|lens| lens.skill.is_err()) {
            reads += " (its skill is missing: see `shepherd config validate`)";
        }
        table.row(role, model_for(role).unwrap_or_else(|| "-".to_owned()), reads);
    }
    table
}

fn unread(preview: &Preview) -> Table {
    let mut table = Table::indented();
    for file in preview.unread.iter().take(MOST_FILES) {
        let reason = match &file.status {
            Coverage::Skipped(skip) => skip.reason().to_owned(),
            Coverage::Missed(reason) => format!("{reason}; the run ends `pending`"),
            Coverage::Reviewed => continue,
        };
        table.row(&file.path, reason, "");
    }
    if preview.unread.len() > MOST_FILES {
        table.row(format!("and {} more", preview.unread.len() - MOST_FILES), "", "");
    }
    table
}

fn other_roles(recipe: &Recipe, availability: &Result<ModelAvailability, Failure>) -> Table {
    let availability = match availability {
        Ok(availability) => availability,
        Err(failure) => {
            let mut table = Table::indented();
            table.row(&failure.message, failure.hint.as_deref().unwrap_or_default(), "");
            return table;
        }
    };
    let has = |step| recipe.steps().contains(&step);
    let takes_part = |role: &Role| match role {
        Role::Router | Role::Lens(_) => false,
        Role::Verifier => has(Step::Swarm),
        Role::Validator => recipe.fixes(),
        Role::Triage => has(Step::Triage),
        Role::Simplify => has(Step::Simplify),
        Role::CiRepair => has(Step::CiRepair),
        Role::Incident => has(Step::Incident),
        Role::Stamp => has(Step::Stamp),
    };
    let roles: Vec<Role> = Role::FIXED.into_iter().filter(takes_part).collect();
    availability.table(&roles)
}

fn planned_checks(checkout: &Checkout, change: &Change) -> Result<Table, Failure> {
    let planned = shepherd_toolchain::plan::plan(
        &checkout.team.policy,
        Some(&checkout.policy_files),
        change,
    )?;
    let mut table = Table::indented();
    for check in &planned {
        let remarks = [
            (!check.required, "inferred"),
            (check.network, "with network"),
            (!check.services.is_empty(), "with services"),
            (!check.applies, "will not run: none of its paths changed"),
        ];
        let remarks = remarks.into_iter().filter_map(|(holds, remark)| holds.then_some(remark));
        table.row(&check.name, &check.command, listed(remarks));
    }
    if planned.is_empty() {
        table.row(
            "none: the policy names none, and no manifest implies one for these files",
            "",
            "",
        );
    }
    Ok(table)
}

fn protected(policy: &Policy, change: &Change) -> Table {
    let touched: Vec<_> = change
        .files
        .iter()
        .flat_map(|file| file.paths())
        .filter_map(|path| Some((path, protection(path, policy)?)))
        .collect();
    let mut table = Table::indented();
    for (path, (reason, source)) in touched.iter().take(MOST_FILES) {
        table.row(path, reason, source);
    }
    match touched.len() {
        0 => table.row("none", "", ""),
        all if all > MOST_FILES => table.row(format!("and {} more", all - MOST_FILES), "", ""),
        _ => {}
    }
    table
}

/// Why only a person changes `path`, and what says so.
fn protection(path: &RepoPath, policy: &Policy) -> Option<(String, String)> {
    let text = path.to_str_lossy();
    if let Some((reason, glob)) =
        policy.escalate.reason_for(&text).zip(policy.escalate.paths.deciding(&text))
    {
        return Some((reason, format!("{} at {}", glob.value, glob.source)));
    }
    let kinds = [
        (shepherd_guard::is_policy(path, policy), "the review policy"),
        (shepherd_code::is_instructions(path), "instructions for agents"),
        (shepherd_code::is_workflow(path), "a CI workflow"),
    ];
    kinds
        .into_iter()
        .find(|(holds, _)| *holds)
        .map(|(_, kind)| (kind.to_owned(), Source::BuiltIn.to_string()))
}
