use std::time::Duration;

use insta::assert_snapshot;
use shepherd_policy::{Check, FixMode, MAX_FILE_BYTES, Policy};

use crate::fixture::{CONFIG, layered, policy, problems, problems_in, shown};

#[test]
fn a_file_that_says_nothing_is_the_built_in_policy() {
    for text in ["", "# only a comment\n", "lenses:\n", "---\n", "fixes:\n  mode:\nladder:\n"] {
        assert_eq!(policy(text), Policy { file: Some(CONFIG.into()), ..Policy::default() });
    }
    let none = layered(&[]);
    assert_eq!((&none.file, none.fixes.mode.value), (&None, FixMode::Push));
    assert_eq!(none.recipe(None).unwrap().name(), "pr");
}

#[test]
fn the_older_file_name_reads_the_same_and_yields_to_the_newer() {
    let older = (".shepherd/lenses.yml", "fixes: {mode: local}");
    assert_eq!(shown(&layered(&[older]).fixes.mode), "local from .shepherd/lenses.yml:1");
    assert_snapshot!(problems_in(&[older, (CONFIG, "")]), @r"
    Warning .shepherd/lenses.yml: this file is not read, because .shepherd/config.yml exists
      move its settings into .shepherd/config.yml, and delete it
    ");
    layered(&[older, (CONFIG, "extends: .shepherd/lenses.yml")]);
}

#[test]
fn a_misnamed_file_is_not_taken_for_no_policy() {
    assert_snapshot!(problems_in(&[(".shepherd/config.yaml", "fixes: {mode: suggest}")]), @r"
    Error .shepherd/config.yaml: the policy's name is .shepherd/config.yml
      rename it to .shepherd/config.yml
    ");
}

#[test]
fn a_check_can_be_just_its_command() {
    for text in ["checks: { vet: go vet ./... }", "checks: { vet: { command: go vet ./... } }"] {
        assert_eq!(policy(text).checks["vet"].value, Check::new("go vet ./..."));
    }
}

#[test]
fn a_check_takes_a_timeout_network_and_paths() {
    let policy = policy(
        "checks:\n  a: {command: x, timeout: 90, network: true, paths: [web/]}\n  \
         b: {command: true, timeout: 2m, paths: []}",
    );
    let (a, b) = (&policy.checks["a"].value, &policy.checks["b"].value);
    assert_eq!((a.timeout, a.network), (Duration::from_secs(90), true));
    assert!(a.applies_to(["README.md", "web/a.ts"]) && !a.applies_to(["README.md"]));
    assert_eq!(*b, Check { timeout: Duration::from_secs(120), ..Check::new("true") });
}

#[test]
fn a_check_names_its_junit_reports_by_one_glob_or_several() {
    for junit in ["out/*.xml", "[a.xml, out/]"] {
        let policy = policy(&format!("checks:\n  a:\n    command: x\n    junit: {junit}"));
        let reports = policy.checks["a"].value.junit.as_ref().unwrap();
        assert!(reports.matches("out/one.xml") && !reports.matches("pom.xml"));
    }
}

#[test]
fn every_problem_is_reported_with_its_line_and_the_valid_values() {
    assert_snapshot!(problems("ladder: []\nfixes:\n  mode: auto\nmax_rounds: 3\n"), @r"
    Error config:1: the ladder has no rungs
      list at least one model, cheapest first, such as `[haiku, sonnet, opus]`; or remove the key to use the default ladder
    Error config:3: unknown mode `auto`
      the modes are `suggest`, `local`, `push`
    Error config:4: unknown key `max_rounds`
      the keys here are `extends`, `tiers`, `ladder`, `models`, `lenses`, `depth`, `findings`, `summary`, `checks`, `setup`, `test_gaps`, `fixes`, `escalate`, `ignore`, `budget`, `stamp`, `recipes`
    ");
}

#[test]
fn a_misspelt_pin_gets_the_nearest_name() {
    assert_snapshot!(problems("\nmodels: { securty: opus }"), @r"
    Error config:2: unknown pin `securty`
      did you mean `security`? the roles, lenses and groups are `router`, `correctness`, `security`, `simplicity`, `maintainability`, `slop`, `verifier`, `triage`, `simplify`, `ci-repair`, `incident`, `validator`, `stamp`, `reviewers`, `fixers`, `validators`
    ");
}

#[test]
fn values_of_the_wrong_kind_are_named() {
    let text = "\
ladder: haiku, opus
fixes: suggest
checks:
  a: [cargo, test]
  b: {timeout: soon, network: maybe}
  '<!-- c': x
  d:
budget: {usd: $5, tokens: 0, minutes: 1.5}
lenses:
  sql: {skill: ../sql, applies_to: ['!*.md']}
  router: a
  security: null
ignore: ['[a', ../x, 'a/**, b/**', \"\\e[2J\"]
";
    assert_snapshot!(problems(text), @r"
    Error config:1: `ladder` must be a model id, not `haiku, opus`
      write an id such as `sonnet` or `provider/model`; a list goes in brackets
    Error config:2: `fixes` must be a mapping, not `suggest`
      its keys are `mode`, `after`
    Error config:4: `checks.a` must be text, not a list
      write one piece of text, in quotes if it holds `: ` or starts with a bracket
    Error config:5: `checks.b` has no `command`
      add `command:`; an entry replaces an inherited one whole
    Error config:5: `checks.b.timeout` must be a time between a second and a day, not `soon`
      write seconds, or a time such as `90s` or `10m`
    Error config:5: `checks.b.network` must be true or false, not `maybe`
      write `true` or `false`
    Error config:6: `<!-- c` cannot be a name
      use up to 64 letters, digits, spaces and `-_.:`, starting with a letter or digit
    Warning config:7: `d` has no value, and there is none to remove
      give it a value, indented below it; `null` removes an inherited one
    Error config:8: `budget.usd` must be an amount above zero, not `$5`
      write the number alone, such as `5` or `0.50`
    Error config:8: `budget.tokens` must be a whole number above zero, not `0`
      write digits alone, such as `800` or `5_000_000`
    Error config:8: `budget.minutes` must be a whole number above zero, not `1.5`
      write digits alone, such as `800` or `5_000_000`
    Error config:10: the skill `../sql` is outside the repository
      write a path from the repository's root, without `..`
    Error config:10: `lenses.sql.applies_to` holds only exemptions, so it matches nothing
      put '**' first to start from every file
    Error config:11: `router` is the name of a role, so a lens cannot have it
      give yours another name, such as `team-router`
    Error config:12: the built-in lens `security` cannot be replaced or removed
      give yours another name, such as `team-security`
    Error config:13: invalid glob: unclosed character class; missing ']'
      write it as in a .gitignore at the repository's root
    Error config:13: invalid glob: the pattern leaves the repository
      write it as in a .gitignore at the repository's root
    Error config:13: invalid glob: it looks like several patterns in one
      write a list, `[a/**, b/**]`, and no space inside `{a,b}`
    Error config:13: this text holds a control character
      remove it; between double quotes a backslash starts an escape
    ");
    assert_snapshot!(problems("- swarm"), @r"
    Error config:1: a policy must be a mapping, not a list
      its keys are `extends`, `tiers`, `ladder`, `models`, `lenses`, `depth`, `findings`, `summary`, `checks`, `setup`, `test_gaps`, `fixes`, `escalate`, `ignore`, `budget`, `stamp`, `recipes`
    ");
}

#[test]
fn yaml_traps_name_their_cause_and_cure() {
    let cases = [
        "escalate:\n  paths: [**/*.sql]",
        "escalate:\n  paths:\n    - a/**\n    - !a/b/**",
        "ignore: [src/*.{ts,tsx}]",
        "fixes:\n\tmode: local",
        "fixes:\n  mode: local\n\tafter: x",
        "fixes: {mode: local}\nfixes: {mode: push}",
        "setup: echo a: b",
        "fixes:\n\u{a0}\u{a0}mode: local",
        "setup: a\n---\nfixes: {mode: suggest}",
        "fixes:\n<<<<<<< HEAD\n  mode: local\n=======\n  mode: push\n>>>>>>> b\n",
        "fixes:\n  mode:\u{a0}local",
        "```yaml\nsetup: a\n```",
    ];
    assert_snapshot!(cases.map(problems).join("\n"), @r"
    Error config:2: YAML reads the unquoted `**/*.sql` as an alias
      put it in quotes: '**/*.sql'
    Error config:4: YAML reads the unquoted `!a/b/**` as a tag
      put it in quotes: '!a/b/**'
    Error config:1: invalid YAML: while parsing a flow sequence, expected ',' or ']'
      put quotes round a glob or command that holds any of * ! { } [ ] @ `
    Error config:2: this line is indented with a tab
      YAML indents with spaces only
    Error config:3: this line is indented with a tab
      YAML indents with spaces only
    Error config:2: the key `fixes` is repeated
      YAML allows a key once in a mapping: merge the two, or remove one
    Error config:1: invalid YAML: mapping values are not allowed in this context
      quote a value that holds `: `, and check that this key lines up with its siblings
    Error config:2: unknown key `  mode`
      the line is indented with a no-break space: use plain spaces
    Error config:3: a second YAML document starts here
      remove the `---` above it: a policy is one document
    Error config:2: a merge conflict is unresolved
      keep one side and remove the markers
    Error config:2: a no-break space follows this key, so YAML reads no value
      type a plain space in its place; it often comes with text from a web page
    Error config:1: this line is a Markdown fence
      remove it, and the one that closes it
    ");
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = "checks:\n  a: |\n    x\n    y\nescalate:\n  paths: [migrations/**]\n";
    let saved = [
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        format!("---\n{clean}...\n"),
        format!("{clean}---\n"),
        clean.replace(['[', ']'], ""),
    ];
    for text in saved {
        let policy = policy(&text);
        assert_eq!(policy.checks["a"].value.command, "x\ny");
        assert_eq!(policy.escalate.paths.patterns()[0].value, "migrations/**");
    }
}

#[test]
fn anchors_and_merge_keys_work() {
    let policy = policy(
        "x-slow: &slow {timeout: 10m, command: base}\nchecks:\n  a: *slow\n  \
         b: {<<: *slow, command: own}",
    );
    let slow = |command| Check { timeout: Duration::from_secs(600), ..Check::new(command) };
    assert_eq!(policy.checks["a"].value, slow("base"));
    assert_eq!(policy.checks["b"].value, slow("own"));
}

#[test]
fn input_past_a_limit_is_refused() {
    let mut bomb = "x-0: &a0 [x, x, x, x, x, x, x, x, x]\n".to_owned();
    for level in 1..30 {
        let aliases = vec![format!("*a{}", level - 1); 9].join(", ");
        bomb += &format!("x-{level}: &a{level} [{aliases}]\n");
    }
    let long_text = format!("x-a: &a {}\nignore: [*a, *a]", "x".repeat(400_000));
    let cases = [
        bomb,
        long_text,
        "#".repeat(MAX_FILE_BYTES + 1),
        format!("ignore: {}{}", "[".repeat(40), "]".repeat(40)),
        "ignore: &a [*a]".to_owned(),
        "s\0e\0t\0".to_owned(),
    ];
    assert_snapshot!(cases.map(|text| problems(&text)).join("\n"), @r"
    Error config:5: the YAML expands to more than 10000 values or 1 MB
      no policy needs this much: look for runaway aliases
    Error config:2: the YAML expands to more than 10000 values or 1 MB
      no policy needs this much: look for runaway aliases
    Error config: cannot be read: it is larger than 1 MB
      check that it is the right file
    Error config:1: the YAML nests more than 32 levels deep
      no policy needs this much: look for runaway aliases
    Error config:1: this alias is inside its own anchor
      remove it
    Error config: cannot be read: it is not UTF-8 text
      save it as UTF-8
    ");
}
