use super::*;

fn parts(source: &str) -> Vec<String> {
    let show = |part: &Part| match part {
        Part::Command(command) => Some(command.text()),
        Part::Reads(path) => Some(format!("<{path}")),
        Part::Writes(path) => Some(format!(">{path}")),
        Part::SubshellStart | Part::SubshellEnd | Part::MaybeStart | Part::MaybeEnd => None,
    };
    parse(source).parts.iter().filter_map(show).collect()
}

#[test]
fn plain_scripts_split_into_their_commands() {
    let cases: &[(&str, &[&str])] = &[
        ("git status && touch x", &["git status", "touch x"]),
        ("a | b; c || d &\n(e) # f", &["a", "b", "c", "d", "e"]),
        ("g'i't \"pu\"sh \\-f", &["git push -f"]),
        ("echo 'a && b' \"c; \\$d\"", &["echo a && b c; $d"]),
        ("RUST_LOG=debug cargo test 2>&1 >/dev/null", &["RUST_LOG=debug cargo test"]),
        ("sort <in >>out", &["sort", "<in", ">out"]),
        ("git push >log --force", &["git push --force", ">log"]),
        ("true && git push >log --force", &["true", "git push --force", ">log"]),
        ("cat <<'END' >out\n$(rm x)\nEND", &["cat", ">out"]),
        ("cat <<END && touch x\ntext\nEND", &["cat", "touch x"]),
        ("cargo test \\\n  --all", &["cargo test --all"]),
        ("ls *.rs; git show HEAD@{1}", &["ls *.rs", "git show HEAD@{1}"]),
    ];
    for (source, expected) in cases {
        assert_eq!(parts(source), *expected, "{source}");
        assert_eq!(parse(source).unclear, None, "{source}");
    }
}

#[test]
fn everyday_quoting_and_layout_stay_clear() {
    for source in [
        "A= B='c d' C=\"e\"f cargo test -p x 2>&1|tail -n5 >>log",
        "find . -name '*.rs' -exec grep -l a\\ b {} \\; # why\ncd src\n\n\tls foo[1] a#b é",
        "git commit -m \"one\n\n two \" -m '' --author=\"A <a@b>\"",
        "git log --format=%H -3 HEAD~2..HEAD^ -- a+b@c:d,e",
        "cat <<-END | python3 -\n\tprint('a  b')\n\n\tEND\nls",
        "cat >a.txt <<'END'\n  \\ indented\n\nEND\n",
        "sed -n '1,5p' <in && wc -l <<< text",
    ] {
        assert_eq!(parse(source).unclear, None, "{source}");
    }
}

#[test]
fn anything_computed_at_run_time_is_unclear() {
    for source in [
        "git $(touch x)",
        "git `touch x`",
        "git \"$ARGS\"",
        "git ${x:-push}",
        "git $'\\x70ush'",
        "git {push,-f}",
        "git pu\\\nsh",
        "diff <(a) b",
        "PATH=.; git status",
        "export GIT_PAGER=x",
        "f() { a; }; f",
        "for f in a; do b; done",
        "cat <<END\n`touch x`\nEND",
        "/bin/r? x",
        "rm -rf$",
        "ls \\ #; rm x",
        "echo 'open",
    ] {
        assert!(parse(source).unclear.is_some(), "{source}");
    }
}

#[test]
fn commands_inside_unclear_syntax_are_still_found() {
    for source in ["echo \"$(rm -rf /)\"", "if a; then rm -rf /; fi", "X=$(rm -rf /) a"] {
        assert!(parts(source).contains(&"rm -rf /".to_owned()), "{source}");
    }
}

#[test]
fn endless_nesting_is_unclear_rather_than_a_crash() {
    let source = format!("{}a{}", "$(".repeat(5_000), ")".repeat(5_000));
    assert!(parse(&source).unclear.is_some());
}

#[test]
fn possible_commands_are_found_inside_quotes_but_not_in_comments() {
    assert_eq!(possible_commands("# a\nall 'b;c' \\\nd"), ["all 'b", "c'  d"]);
}
