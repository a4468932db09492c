use super::*;

#[test]
#[ignore = "needs Composer and both Linux tiers"]
fn composers_autoloader_finds_the_trees_classes_old_and_new() {
    let repo = TestRepo::with_files(&[
        (".gitignore", "vendor\n"),
        ("composer.json", r#"{"autoload": {"classmap": ["src"]}}"#),
        ("src/A.php", "<?php class A { const WORD = 'first'; }"),
    ]);
    let word_of = |class| format!("php -r 'require \"vendor/autoload.php\"; echo {class}::WORD;'");
    for tier in TIERS {
        let run = with_toolchains(&repo, tier, None);
        as_user(&run, "composer dump-autoload");
        assert_apart(&repo, &run, "src/A.php", &word_of("A"));
        let added = with_file(&working(&run), "src/B.php", "<?php class B { const WORD = 'new'; }");
        assert_eq!(on(&run, &added, Author::Person, &word_of("B")), "new");
        assert!(!repo.read("vendor/composer/autoload_classmap.php").contains("B.php"));
    }
}

#[test]
#[ignore = "needs both Linux tiers"]
fn gems_and_packages_are_readable_and_the_logins_beside_them_are_not() {
    let repo = TestRepo::with_files(&[
        (".gitignore", ".bundle\nauth.json\ngems\n"),
        ("Gemfile", ""),
        ("composer.json", "{}"),
    ]);
    let home = repo.home();
    let logins = [
        repo.root().join(".bundle/config"),
        repo.root().join("auth.json"),
        home.join(".bundle/config"),
        home.join(".gem/credentials"),
        home.join(".gem/cache/bundler/git/a/config"),
        home.join(".rbenv/vars"),
        home.join(".composer/auth.json"),
        home.join(".config/composer/auth.json"),
    ];
    for path in &logins {
        repo.write(path, "BUNDLE_PATH: \"gems\"\nBUNDLE_EXAMPLE__TEST: \"me:swordfish\"\n");
    }
    repo.write("gems/ruby/3.1.0/specifications/a", "bundled\n")
        .write(home.join(".gem/specifications/a"), "gem\n")
        .write(home.join(".composer/vendor/a"), "package\n");
    let logins = Vec::from_iter(logins.iter().map(|it| it.display().to_string())).join(" ");
    for tier in [Tier::Full, Tier::Landlock] {
        let variables = [
            ("GEM_HOME", home.join(".gem").into()),
            ("BUNDLE_EXAMPLE__TEST", "me:swordfish".into()),
        ];
        let run = run_in(&repo, tier, &variables);
        let look = |command: &str| on(&run, &working(&run), Author::Model, command);
        let installed = "$BUNDLE_PATH/ruby/*/specifications/a $GEM_HOME/specifications/a";
        let found = look(&format!("cat {installed} {}/.composer/vendor/a", home.display()));
        assert_eq!(found, "bundled\ngem\npackage");
        let found = look(&format!("cat {logins} .bundle/config auth.json; env"));
        assert!(!found.contains("swordfish"), "{found}");
    }
}
