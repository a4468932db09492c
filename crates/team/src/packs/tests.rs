use std::fs;

use shepherd_policy::FixMode;
use shepherd_testkit::repo::TestRepo;

use crate::tests::{CONFIG, loaded, skill};

const PACK_URL: &str = "https://github.com/acme/rules.git";

/// A repository that extends `acme/rules`, whose URL leads to a local repository.
struct Fixture {
    repo: TestRepo,
    rules: TestRepo,
}

impl Fixture {
    fn new() -> Self {
        let rules = TestRepo::with_files(&[
            ("base.yml", "extends: more.yml\nlenses: {pay: lenses/payments}"),
            ("more.yml", "checks: {vet: go vet}"),
            ("other.yml", "setup: make"),
            ("lenses/payments/SKILL.md", "Cents."),
        ]);
        rules.git(&["config", "uploadpack.allowFilter", "true"]);
        let fixture = Self { repo: TestRepo::new(), rules };
        fixture.repo.git(&["config", "--global", &fixture.rewrite(), PACK_URL]);
        fixture.pin("base.yml", &fixture.rules.head());
        fixture
    }

    fn rewrite(&self) -> String {
        format!("url.file://{}.insteadOf", self.rules.root().display())
    }

    fn pin(&self, file: &str, commit: &str) {
        self.repo.write(CONFIG, format!("extends: github:acme/rules/{file}@{commit}"));
    }

    fn go_offline(&self) {
        fs::rename(self.rules.root(), self.rules.outside("gone")).unwrap();
    }

    fn cached_commits(&self) -> Vec<String> {
        let commits = fs::read_dir(self.repo.outside("cache/packs/v1/acme/rules")).unwrap();
        let commits = commits.flatten().filter(|it| it.path().read_dir().unwrap().count() > 0);
        commits.map(|it| it.file_name().into_string().unwrap()).collect()
    }

    fn error(&self) -> String {
        loaded(&self.repo).unwrap_err().errors.remove(0).message
    }
}

#[test]
fn a_remote_pack_and_its_lens_are_read_at_the_pinned_commit() {
    let Fixture { repo, rules } = &Fixture::new();
    let pinned = rules.head();
    rules.write("lenses/payments/SKILL.md", "Floats.").write("more.yml", "").commit("Later");

    let check = loaded(repo).unwrap().policy.checks.remove("vet").unwrap();
    assert_eq!(check.source.to_string(), format!("github:acme/rules/more.yml@{pinned}:1"));
    let skill = skill(repo).unwrap();
    assert_eq!(skill.body, "Cents.");
    assert!(skill.path.starts_with(repo.outside("cache/packs/v1/acme/rules").join(&pinned)));
    assert_eq!(fs::read_to_string(skill.path).unwrap(), "Cents.");
    assert_eq!(repo.git(&["for-each-ref"]), "");
    assert!(!repo.try_git(&["cat-file", "-e", &pinned]).status.success());
}

#[test]
fn a_warm_cache_answers_for_the_whole_commit_without_a_network() {
    let fixture = Fixture::new();
    let pinned = fixture.rules.head();
    let online = loaded(&fixture.repo).unwrap().policy;
    fixture.go_offline();
    assert_eq!(loaded(&fixture.repo).unwrap().policy, online);

    fixture.pin("other.yml", &pinned);
    assert_eq!(loaded(&fixture.repo).unwrap().policy.setup.unwrap().value, "make");
    fixture.pin("absent.yml", &pinned);
    assert!(fixture.error().starts_with("the pack does not exist"));
}

#[test]
fn a_commit_off_the_default_branch_is_refused_until_it_is_merged() {
    let fixture = Fixture::new();
    let rules = &fixture.rules;
    let side = rules.branch("side").commit("Side");
    let fork = rules.commit("Fork");
    // A forge keeps a fork's commits under the parent's `refs/pull`.
    rules.git(&["update-ref", "refs/pull/1/head", &fork]);
    rules.switch("main").git(&["branch", "--force", "side", &side]);
    for commit in [&side, &fork, &"1".repeat(40)] {
        fixture.pin("base.yml", commit);
        assert!(fixture.error().contains("not on that repository's default branch"));
    }
    assert!(fixture.cached_commits().is_empty());

    rules.git(&["merge", "--quiet", "--no-ff", "--no-edit", "side"]);
    fixture.pin("base.yml", &side);
    assert_eq!(skill(&fixture.repo).unwrap().body, "Cents.");
}

#[test]
fn a_pack_that_is_neither_cached_nor_reachable_leaves_only_suggesting() {
    let fixture = Fixture::new();
    fixture.go_offline();
    let team = loaded(&fixture.repo).unwrap();
    assert_eq!(team.policy.fixes.mode.value, FixMode::Suggest);
    let expected = format!("policy packs unresolved: could not reach {PACK_URL}");
    assert!(team.warnings[0].message.starts_with(&expected), "{}", team.warnings[0]);
    assert!(fixture.cached_commits().is_empty());
}

#[test]
fn access_settings_in_the_repositorys_own_config_apply() {
    let fixture = Fixture::new();
    // The longer match wins, and without the local one the pack leads nowhere.
    fixture.repo.git(&["config", "--global", "--unset", &fixture.rewrite()]);
    fixture.repo.git(&["config", "--global", "url./nowhere/.insteadOf", "https://"]);
    assert_eq!(loaded(&fixture.repo).unwrap().policy.unresolved_packs.len(), 1);
    fixture.repo.git(&["config", "--local", &fixture.rewrite(), PACK_URL]);
    assert_eq!(skill(&fixture.repo).unwrap().body, "Cents.");
}

#[test]
fn runs_that_race_to_fill_the_cache_all_succeed() {
    let fixture = Fixture::new();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(skill(&fixture.repo).unwrap().body, "Cents."));
        }
    });
    assert_eq!(fixture.cached_commits(), [fixture.rules.head()]);
}

#[test]
fn a_remote_pack_has_the_limits_of_a_local_one() {
    let fixture = Fixture::new();
    fixture.rules.write("large.yml", "#".repeat(2 << 20)).symlink("out.yml", "/outside.yml");
    let commit = fixture.rules.commit("Odd files");
    for (file, fault) in [("large.yml", "larger than 1 MB"), ("out.yml", "a link to nothing")] {
        fixture.pin(file, &commit);
        assert!(fixture.error().contains(fault), "{}", fixture.error());
    }
}

#[test]
fn a_cache_that_cannot_be_written_is_an_error_that_says_so() {
    let fixture = Fixture::new();
    fixture.repo.write(fixture.repo.outside("cache"), "a file in its place");
    assert!(fixture.error().contains("the cache of packs failed"), "{}", fixture.error());
}
