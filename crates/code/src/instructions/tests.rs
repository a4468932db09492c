use shepherd_repo::{RepoPath, Repository, Snapshot};
use shepherd_testkit::repo::TestRepo;

use super::{Reader, imported, load};

fn snapshot(repo: &TestRepo) -> Snapshot {
    Repository::discover(repo.root(), &repo.environment()).unwrap().working_snapshot().unwrap().0
}

/// The texts that govern `path`.
fn rules(repo: &TestRepo, path: &str, reader: Reader) -> Vec<String> {
    let path = RepoPath::parse(path).unwrap();
    let found = load(&snapshot(repo), path.ancestors(), reader).unwrap();
    found.into_iter().filter(|it| it.governs(&[&path])).map(|it| it.text).collect()
}

#[test]
fn imports_are_followed_once_each_but_not_from_code_out_of_the_repository_or_into_a_secret() {
    let repo = TestRepo::with_files(&[
        ("AGENTS.md", "agents"),
        (
            "CLAUDE.md",
            "@AGENTS.md, see @docs/a.md. `@docs/no.md` me@docs/no.md @.env @../x.md @new.md\n```\n@docs/no.md\n```",
        ),
        ("docs/a.md", "a @b\\ c.md @../CLAUDE.md"),
        ("docs/b c.md", "b @a.md"),
        ("docs/no.md", "no"),
        (".env", "A=1"),
    ]);
    let found = rules(&repo, "x.py", Reader::Agent);
    assert_eq!(Vec::from_iter(found.iter().map(|it| &it[..1])), ["a", "@", "a", "b"]);
    let files = snapshot(&repo);
    let protected = imported(&files, &files.entries().unwrap()).unwrap();
    for (path, is_protected) in [("docs/b c.md", true), ("new.md", true), ("docs/no.md", false)] {
        assert_eq!(protected.contains(&RepoPath::parse(path).unwrap()), is_protected, "{path}");
    }
}

#[test]
fn a_rule_file_applies_to_its_globs_in_every_way_that_they_are_written() {
    for (path, front) in [
        (".cursor/rules/a.mdc", "description:\nglobs: *.ts,api/**/*.{py,rb}\nalwaysApply: false"),
        (".cursor/rules/x/RULE.md", "globs: [\"*.ts\", 'api/**/*.{py,rb}']"),
        (".claude/rules/a.md", "paths:\n  - \"**/*.ts\" # web\n  - api/\nother: x"),
        (".github/instructions/a.instructions.md", "applyTo: \"**/*.ts, api/**\""),
    ] {
        let text = format!("---\n{front}\n---\nrule\n");
        let utf16 = [0xFEFF].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes);
        for saved in [text.clone().into_bytes(), text.replace('\n', "\r\n").into(), utf16.collect()]
        {
            let repo = TestRepo::new();
            repo.write(path, saved);
            let counts =
                ["web/a.ts", "api/v1/a.py", "a.py"].map(|it| rules(&repo, it, Reader::Reviewer));
            assert_eq!(counts.map(|it| it.concat()), ["rule", "rule", ""], "{path}");
        }
    }
}

#[test]
fn each_reader_gets_its_own_files_and_a_folders_files_reach_only_that_folder() {
    let repo = TestRepo::with_files(&[
        (".claude/CLAUDE.md", "claude"),
        (".github/copilot-instructions.md", "copilot"),
        (
            ".github/instructions/a.instructions.md",
            "---\napplyTo: '**'\nexcludeAgent: code-review\n---\nwriting",
        ),
        (".cursor/rules/manual.mdc", "---\nalwaysApply: false\n---\nmanual"),
        ("REVIEW.md", "review"),
        ("web/.cursor/rules/a.mdc", "---\nalwaysApply: true\n---\nweb"),
    ]);
    assert_eq!(rules(&repo, "a.py", Reader::Reviewer), ["claude", "copilot", "review"]);
    assert_eq!(rules(&repo, "web/a.py", Reader::Agent), ["claude", "copilot", "writing", "web"]);
}
