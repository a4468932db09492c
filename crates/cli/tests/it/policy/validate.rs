use insta::assert_snapshot;
use shepherd_testkit::repo::TestRepo;

use super::{CONFIG, with_policy, with_unreachable_pack};
use crate::fixture::{Ran, Shepherd};

/// Validates `text` as an uncommitted policy.
fn validate(text: impl AsRef<[u8]>) -> Ran {
    let repo = TestRepo::with_files(&[("migrations/1.sql", "")]);
    repo.write(CONFIG, text).shepherd(&["config", "validate"])
}

#[test]
fn every_problem_is_shown_at_once_in_its_source() {
    let ran =
        validate("ladder: []\nfixes:\n  mode: auto\nmax_rounds: 3\nmodels: { securty: opus }\n");
    assert_snapshot!(ran.exits(1).stdout);
}

#[test]
fn a_policy_that_says_nothing_is_valid() {
    for text in ["", "# later\n", "lenses:\n"] {
        assert_eq!(validate(text).exits(0).stdout, "Valid: .shepherd/config.yml.\n");
    }
    TestRepo::new().shepherd(&["config", "validate"]).exits(0).says("the built-in policy applies");
}

#[test]
fn the_older_file_is_reported_when_both_exist() {
    let repo = with_policy("");
    repo.write(".shepherd/lenses.yml", "")
        .shepherd(&["config", "validate"])
        .exits(0)
        .says("lenses.yml")
        .says("is not read");
}

#[test]
fn a_missing_skill_is_named_with_every_place_that_was_tried() {
    let ran = validate("lenses: {pay: {skill: payments-rules}}").exits(1);
    assert_snapshot!(ran.stdout);
}

#[test]
fn a_glob_that_matches_no_file_is_a_warning() {
    let ran =
        validate("escalate:\n  paths: [migrations/, ./migrations/**, '*.sql', migratoins/]\n");
    assert_snapshot!(ran.exits(0).stdout);
}

#[test]
fn a_problem_in_a_pack_or_the_personal_file_points_into_that_file() {
    let repo = with_policy("extends: a.yml");
    repo.write("a.yml", "\nbudget: {usd: lots}").write_user_file("lenses.yml", "ladders: [a]");
    let ran = repo.shepherd(&["config", "validate"]).exits(1);
    ran.says("--> a.yml:2:15").says("--> ~/.config/shepherd/lenses.yml:1:1").says("2 errors");
}

#[test]
fn a_pack_that_could_not_be_fetched_is_not_a_pass() {
    with_unreachable_pack("").shepherd(&["config", "validate"]).exits(1).says("Not validated");
}

#[test]
fn a_policy_that_git_ignores_is_not_taken_for_no_policy() {
    let repo = TestRepo::with_files(&[(".gitignore", ".shepherd/\n")]);
    repo.write(CONFIG, "fixes: {mode: suggest}");
    repo.shepherd(&["config", "validate"]).exits(1).says("git ignores .shepherd/config.yml");
}

#[test]
fn odd_bytes_get_a_message_and_never_reach_the_terminal() {
    let cases: [(&[u8], &str); 7] = [
        (b"l\0a\0", "save it as UTF-8"),
        (b"setup: [a", "close the bracket"),
        (b"fixes:\r\n\tmode: local\r\n", "indented with a tab"),
        (b"fixes:\r  mode: auto\r", "unknown mode"),
        ("\u{feff}\u{e9}\u{6f22}: 1".as_bytes(), "unknown key"),
        (b"oops: 1 # \x1b]0;title\x07 \xc2\x9b2J", "holds a control character"),
        (&[b'#'; (1 << 20) + 1], "larger than 1 MB"),
    ];
    for (bytes, cause) in cases {
        let ran = validate(bytes).exits(1).says(cause);
        assert!(!ran.stdout.contains(|c: char| c.is_control() && c != '\n'), "{:?}", ran.stdout);
    }
}

#[test]
fn a_flood_of_problems_is_cut_short_and_still_counted() {
    let keys: String = (0..500).map(|number| format!("key{number}: 1\n")).collect();
    validate(keys).exits(1).says("Only the first 100").says("500 errors");
}
