//! What a recipe may change, on the user's machine and on the forge.

use shepherd_policy::{FixMode, Policy, Recipe, Step};

use crate::commands::policy::table::{Table, listed};

pub(super) fn table(recipe: &Recipe, policy: &Policy) -> Table {
    let mut table = Table::indented();
    let pushes = recipe.fixes() && recipe.mode() == FixMode::Push;
    let (files, commits) = match (recipe.fixes(), pushes) {
        (false, _) => ("no file is changed", "nothing is committed or pushed"),
        (true, false) => ("fixes are left in the working tree", "nothing is committed or pushed"),
        (true, true) => (
            "fixes are made in a scratch tree; without a PR they are left in the working tree",
            "fixes are committed and pushed to the PR's branch, never by force",
        ),
    };
    table.row("files", files, "");
    if recipe.fixes() {
        if let Some(setup) = &policy.setup {
            table.row("setup", &setup.value, "in the scratch tree, with network");
        }
        for command in &policy.fixes.after.value {
            table.row("after a fix", command, "");
        }
        let protected = policy.escalate.paths.patterns();
        if !protected.is_empty() {
            table.row("left to a person", listed(protected.iter().map(|glob| &glob.value)), "");
        }
    }
    let asks = if pushes && policy.file.is_none() {
        "(with no policy file, the first push asks)"
    } else {
        ""
    };
    table.row("git", commits, asks);
    let verdict = match (recipe.steps().contains(&Step::Stamp), policy.stamp.approve.value) {
        (false, _) => "",
        (true, false) => ", and stamp's verdict, which is not an approval",
        (true, true) => ", and stamp may approve",
    };
    table.row("on a PR", format!("findings, a summary and a status are posted{verdict}"), "");
    table
}
