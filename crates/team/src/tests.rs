use std::path::Path;
use std::time::Duration;

use shepherd_policy::Scope;
use shepherd_testkit::repo::TestRepo;

use super::*;

pub(super) const CONFIG: &str = ".shepherd/config.yml";

pub(super) fn loaded(repo: &TestRepo) -> Result<TeamPolicy, LoadError> {
    read_with(load, repo)
}

fn read_with<T>(read: fn(&Snapshot, &Places) -> T, repo: &TestRepo) -> T {
    let repository = Repository::discover(repo.root(), &repo.environment()).unwrap();
    let (home, cache_dir) = (repo.home(), repo.outside("cache"));
    let places = Places {
        repository: &repository,
        network: Network::within(Duration::from_secs(60)),
        config_dir: &home.join(".config/shepherd"),
        home: &home,
        cache_dir: &cache_dir,
    };
    read(&repository.working_snapshot().unwrap().0, &places)
}

pub(super) fn skill(repo: &TestRepo) -> Result<SkillText, MissingSkill> {
    loaded(repo).unwrap().lenses.remove(0).skill
}

#[test]
fn a_named_skill_is_found_in_the_repository_before_the_home_folder() {
    let repo = TestRepo::with_files(&[(CONFIG, "lenses: {pay: rules}")]);
    assert!(matches!(skill(&repo), Err(MissingSkill::NotFound { .. })));

    let at_home = repo.home().join(".codex/skills/rules/SKILL.md");
    repo.write(&at_home, "home").symlink(".agents/skills", "/somewhere/else");
    assert_eq!(
        skill(&repo).unwrap(),
        SkillText {
            path: at_home,
            body: "home".into(),
            rule_ids: Vec::new(),
            files: Default::default()
        }
    );

    repo.write("skills/rules/SKILL.md", "\u{feff}---\r\ndescription: Money\r\n---\r\nteam\r\n");
    repo.symlink(".claude/skills", "../skills");
    assert_eq!(skill(&repo).unwrap().body, "team");
    assert_eq!(loaded(&repo).unwrap().lenses[0].description, "Money");
}

#[test]
fn a_personal_skill_path_starts_at_the_personal_files_folder() {
    let repo = TestRepo::new();
    let folder = repo.home().join(".config/shepherd");
    repo.write(folder.join("lenses.yml"), "lenses: {mine: {skill: ./mine.md, description: Own}}");
    repo.write(folder.join("mine.md"), "---\ndescription: Other\n---\nmine");
    let lens = loaded(&repo).unwrap().lenses.remove(0);
    assert_eq!((lens.scope, &*lens.description), (Scope::Personal, "Own"));
    assert_eq!(lens.skill.unwrap().body, "mine");
}

#[test]
fn a_link_cannot_make_a_file_outside_the_repository_a_skill() {
    let repo = TestRepo::with_files(&[(CONFIG, "lenses: {pay: lenses/pay}")]);
    repo.write(repo.outside("private.md"), "private");
    repo.symlink("lenses/pay/SKILL.md", repo.outside("private.md"));
    assert!(skill(&repo).unwrap_err().to_string().contains("a link to nothing in the repository"));
}

#[test]
fn a_policy_that_cannot_be_read_is_an_error_rather_than_no_policy() {
    let error = |arrange: fn(&TestRepo)| {
        let repo = TestRepo::new();
        arrange(&repo);
        loaded(&repo).unwrap_err().errors.remove(0).message
    };
    assert_eq!(
        error(|repo| _ = repo.symlink(".shepherd", "../shared")),
        "cannot be read: .shepherd is a link to nothing in the repository"
    );
    assert_eq!(
        error(|repo| _ = repo.write(Path::new(CONFIG).join("inner"), "")),
        "cannot be read: it is not a file"
    );
    assert_eq!(
        error(|repo| _ = repo.write(CONFIG, b"setup: caf\xe9")),
        "cannot be read: it is not UTF-8 text"
    );
}

#[test]
fn the_digest_follows_what_shapes_a_review_and_nothing_else() {
    let base = "lenses: {pay: lenses/pay}\n";
    let repo = TestRepo::with_files(&[("lenses/pay/SKILL.md", "one")]);
    let digest = |config: &str| loaded(repo.write(CONFIG, config)).unwrap().digest();
    let before = digest(base);
    assert_eq!(digest(&format!("# why\nbudget: {{usd: 9}}\n{base}")), before);
    for more in ["checks: {a: b}", "ignore: a", "ladder: a", "models: {pay: a}", "setup: a"] {
        assert_ne!(digest(&format!("{base}{more}")), before, "{more}");
    }
    assert_ne!(digest("lenses: {pay: lenses/pay, slop: null}"), before);
    assert_ne!(digest("lenses: {pay: {skill: lenses/pay, applies_to: a}}"), before);
    repo.write("lenses/pay/SKILL.md", "two");
    assert_ne!(digest(base), before);
}

#[test]
fn validation_names_a_mistyped_model_and_lets_a_teams_own_provider_be() {
    let config = "ladder: [hiku, sonnet, corp/big, codex:any]\nmodels: {security: antropic/opus}";
    let validate =
        |files: &Snapshot, places: &Places| validate(files, places, |id| id == "codex:any");
    let problems =
        read_with(validate, &TestRepo::with_files(&[(CONFIG, config)])).unwrap().problems();
    assert_eq!(
        Vec::from_iter(problems.iter().map(|it| (it.is_error(), it.line(), it.hint.as_str()))),
        [
            (false, Some(1), "did you mean `haiku`?"),
            (false, Some(2), "did you mean `anthropic/opus`?")
        ]
    );
}

#[test]
fn a_file_is_skipped_for_an_attribute_or_a_marker_and_never_for_its_name() {
    use shepherd_code::skip::Skip::{Generated, Ignored, Vendored};
    let repo = TestRepo::with_files(&[
        (".shepherd/config.yml", "ignore: [notes/, '!lib/patched/**']"),
        (
            ".gitattributes",
            "lib/** linguist-vendored\nflat/* linguist-vendored\n*.pb.go linguist-generated=true\n*.lock linguist-generated\n",
        ),
        ("lib/own/.gitattributes", "* -linguist-vendored\n"),
        ("go/vendor/modules.txt", "# a v1\n"),
        ("modules.txt", ""),
    ]);
    let team = loaded(&repo).unwrap();
    for (path, expected) in [
        ("notes/a.py", Some(Ignored)),
        ("lib/a/b.c", Some(Vendored)),
        ("flat/a.c", Some(Vendored)),
        ("go/vendor/a/b.go", Some(Vendored)),
        ("api/a.pb.go", Some(Generated)),
        ("flat/deep/a.c", None),
        ("lib/own/a.c", None),
        ("lib/patched/a.c", None),
        ("Cargo.lock", None),
        ("app/vendor/a.py", None),
        ("node_modules/a/index.min.js", None),
    ] {
        assert_eq!(
            team.skip_reason(&shepherd_repo::RepoPath::parse(path).unwrap()),
            expected,
            "{path}"
        );
    }
}
