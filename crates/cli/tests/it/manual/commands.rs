//! The docs and the command line name the same commands, flags and settings.

use std::collections::HashMap;

use shepherd_testkit::repo::TestRepo;

use super::Page;
use crate::fixture::Shepherd;

/// The words after each `shepherd` in a code span, or at the start of a line of a shell block.
fn commands_in(page: &Page) -> Vec<Vec<&str>> {
    let texts = page.blocks("sh").into_iter().flat_map(str::lines).chain(page.code_spans());
    let commands = texts.filter_map(|text| text.trim().strip_prefix("shepherd "));
    let is_own = |word: &&str| !["#", "|", ">"].contains(word);
    commands.map(|text| text.split_whitespace().take_while(is_own).collect()).collect()
}

fn is_command_name(word: &&str) -> bool {
    word.starts_with(|c: char| c.is_ascii_lowercase())
        && word.chars().all(|c| c.is_ascii_lowercase() || c == '-')
}

#[test]
fn every_command_and_flag_that_the_docs_show_exists() {
    let repo = TestRepo::new();
    let mut helps = HashMap::new();
    for page in Page::for_users() {
        for words in commands_in(&page) {
            let names: Vec<_> = words.iter().copied().take_while(is_command_name).take(2).collect();
            let help = helps
                .entry(names.join(" "))
                .or_insert_with(|| repo.shepherd(&[names.as_slice(), &["--help"]].concat()));
            let place = format!("{}: shepherd {}", page.path.display(), words.join(" "));
            assert_eq!(help.code, 0, "{place}: {}", help.stderr);
            let flags = words.iter().map(|word| word.trim_matches(['[', ']']));
            for flag in flags.filter(|word| word.starts_with("--")) {
                assert!(help.stdout.contains(flag), "{place}: there is no {flag}");
            }
        }
    }
    assert!(helps.contains_key("local status"));
}

#[test]
fn the_reference_has_every_command_and_every_setting() {
    let (repo, page) = (TestRepo::new(), Page::read("docs/commands.md"));
    let help = repo.shepherd(&["--help"]).stdout;
    let listing = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands = listing.take_while(|line| !line.is_empty());
    let commands = commands.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let commands: Vec<_> = commands.filter(|name| !["", "help"].contains(name)).collect();
    assert!(commands.contains(&"review"), "{help}");
    for command in commands {
        assert!(page.text.contains(&format!("`shepherd {command}")), "{command}");
    }

    repo.write_user_file("config.json", r#"{"unheardOf": 1}"#);
    let complaint = repo.shepherd(&["models"]).exits(2).stderr;
    let (_, expected) = complaint.lines().next().unwrap().split_once("expected one of").unwrap();
    for setting in expected.split('`').skip(1).step_by(2) {
        assert!(page.text.contains(&format!("`{setting}`")), "{setting}");
    }
}
