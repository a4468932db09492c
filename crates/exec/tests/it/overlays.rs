//! Folders of the user's that show through in the sandbox.

use std::fs;

use shepherd_exec::{Overlay, Tier};

use crate::machine::{Machine, SECRET, only};

fn able_to_overlay(folder: &str) -> Option<Machine> {
    let machine = only(Tier::Full)?;
    fs::create_dir_all(machine.path(folder)).unwrap();
    machine.sandbox.can_overlay(&[machine.path(folder)]).then_some(machine)
}

#[test]
fn writes_to_an_overlay_are_kept_for_later_commands_and_never_reach_the_users_folder() {
    let Some(mut machine) = able_to_overlay("~/installed") else { return };
    for name in ["edited", "removed", "folder/inner"] {
        machine.write(&format!("~/installed/{name}"), "user\n");
    }
    let overlay = Overlay { lower: machine.path("~/installed"), upper: machine.path("packages") };
    machine.confinement.overlays.push(overlay);
    machine.succeeds("cd packages; echo mine >> edited; rm -r removed folder; touch new");
    assert_eq!(machine.succeeds("ls packages; cat packages/edited"), "edited\nnew\nuser\nmine\n");
    assert_eq!(machine.as_user("cd ../installed; cat edited removed folder/*"), "user\n".repeat(3));
    assert!(!machine.path("~/installed/new").exists());
}

#[test]
fn a_cache_of_builds_is_lent_to_neither_a_strangers_code_nor_a_command_with_network() {
    for (is_foreign, network) in [(false, false), (true, false), (false, true)] {
        let Some(mut machine) = able_to_overlay("~/.cache/go-build") else { return };
        machine.write("go.mod", "");
        machine.write("~/.cache/go-build/README", SECRET);
        (machine.confinement.is_foreign, machine.confinement.network) = (is_foreign, network);
        let seen = machine.succeeds("cat ~/.cache/go-build/README; :");
        assert_eq!(seen.contains(SECRET), !is_foreign && !network, "{seen}");
    }
}
