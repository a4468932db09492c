//! With real tools, checks see the scratch code, and the user's next build is unaffected.
//!
//! The scratch code is always as long as the user's, because some tools judge a file by its size.

mod cmake;
mod interpreted;

use std::fs;

use super::*;

const TIERS: [Tier; 3] = [Tier::Full, Tier::Landlock, Tier::None];

/// A run whose scratch home borrows this machine's toolchains, with `first` ahead on the PATH.
fn with_toolchains(repo: &TestRepo, tier: Tier, first: Option<PathBuf>) -> Run {
    let managers = [("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")];
    let mut variables: Vec<_> = managers
        .map(|(name, default)| {
            (
                name,
                std::env::var_os(name)
                    .unwrap_or_else(|| std::env::home_dir().unwrap().join(default).into()),
            )
        })
        .into();
    let path = std::env::var_os("PATH").unwrap();
    variables.push((
        "PATH",
        std::env::join_paths(first.into_iter().chain(std::env::split_paths(&path))).unwrap(),
    ));
    let mut run = run_in(repo, tier, &variables);
    assert_eq!(run.sandbox.tier(), tier, "{:?}", run.sandbox.support().upgrade);
    run.folders.cache = repo.home().join(format!(".cache/{tier:?}"));
    run
}

fn as_user(run: &Run, script: &str) -> String {
    output_of(
        &Command::shell(script, run.repository.root())
            .envs(run.plain_environment.clone())
            .run_unsandboxed(),
    )
}

/// `check` prints the word in `file`, which is "first" in the user's copy.
fn assert_apart(repo: &TestRepo, run: &Run, file: &str, check: &str) {
    let original = repo.read(file);
    let version = |word| with_file(&working(run), file, &original.replace("first", word));
    assert_eq!(as_user(run, check), "first");
    assert_eq!(on(run, &version("other"), Author::Person, check), "other");
    assert_eq!(on(run, &version("again"), Author::Person, check), "again");

    if run.sandbox.tier() != Tier::None {
        let agent_tree =
            AgentTree::open(run, &subject(run, Trust::Own), &version("again")).unwrap();
        assert_eq!(
            output_of(&as_agent(&agent_tree, &format!("sed -i s/again/agent/ {file}; {check}"))),
            "agent"
        );
        let patch = agent_tree.capture().unwrap();
        drop(agent_tree);
        assert_eq!(patch.head, version("agent"));
        assert_eq!(on(run, &version("again"), Author::Model, check), "again");
    }

    assert_eq!(as_user(run, check), "first");
    repo.write(file, original.replace("first", "edited"));
    assert_eq!(as_user(run, check), "edited");
    repo.write(file, original);
}

#[test]
#[ignore = "needs cargo and both Linux tiers"]
fn a_cargo_project_builds_apart_and_reuses_the_users_built_dependencies() {
    let repo = TestRepo::with_files(&[
        (".gitignore", "/target\n"),
        (
            "Cargo.toml",
            "[package]\nname = \"app\"\nedition = \"2021\"\n[dependencies]\nitoa = \"1\"\n",
        ),
        ("src/main.rs", "fn main() { println!(\"first\"); }\n"),
    ]);
    // Building this workspace has downloaded `itoa`.
    let cargo_home = std::env::var_os("CARGO_HOME")
        .map_or_else(|| std::env::home_dir().unwrap().join(".cargo"), PathBuf::from);
    fs::create_dir(repo.home().join(".cargo")).unwrap();
    std::os::unix::fs::symlink(cargo_home.join("registry"), repo.home().join(".cargo/registry"))
        .unwrap();
    for tier in TIERS {
        let run = with_toolchains(&repo, tier, None);
        as_user(&run, "cargo build --offline");
        let built = on(&run, &working(&run), Author::Person, "cargo build --offline");
        assert!(built.contains("Compiling app") && !built.contains("Compiling itoa"), "{built}");
        assert!(!as_user(&run, "cargo build --offline").contains("Compiling"));
        assert_apart(&repo, &run, "src/main.rs", "cargo run --quiet --offline");
    }
}

#[test]
#[ignore = "needs npm and both Linux tiers"]
fn an_npm_workspace_finds_its_own_packages_even_through_a_dependency() {
    let repo = TestRepo::with_files(&[
        (".gitignore", "node_modules\n"),
        (
            "package.json",
            r#"{"workspaces": ["packages/*"], "scripts": {"word": "node -p 'require(\"outside\")'"}}"#,
        ),
        ("packages/word/package.json", r#"{"name": "word", "version": "1.0.0"}"#),
        ("packages/word/index.js", "module.exports = 'first';\n"),
    ]);
    as_user(
        &with_toolchains(&repo, Tier::None, None),
        "npm install --offline --no-audit --no-fund",
    );
    repo.write("node_modules/outside/index.js", "module.exports = require('word');\n");
    for tier in TIERS {
        assert_apart(
            &repo,
            &with_toolchains(&repo, tier, None),
            "packages/word/index.js",
            "npm run --silent word",
        );
    }
}

#[test]
#[ignore = "needs Python with setuptools 70 or later, and both Linux tiers"]
fn an_editable_python_install_imports_the_scratch_code_wherever_its_environment_is() {
    // A plain layout is installed as a path file, and a renamed folder as an import hook.
    let layouts = [
        ("src/word", "package-dir = {\"\" = \"src\"}"),
        ("lib", "packages = [\"word\"]\npackage-dir = {word = \"lib\"}"),
    ];
    for ((folder, layout), is_inside) in
        layouts.into_iter().flat_map(|layout| [(layout, true), (layout, false)])
    {
        let manifest = format!(
            "[project]\nname = \"word\"\nversion = \"1\"\nscripts = {{word = \"word:main\"}}\n[tool.setuptools]\n{layout}\n"
        );
        let file = format!("{folder}/__init__.py");
        let repo = TestRepo::with_files(&[
            (".gitignore", ".venv\n*.egg-info\n__pycache__\n"),
            ("pyproject.toml", &manifest),
            (&file, "def main() -> None:\n    print('first')\n"),
        ]);
        let environment = if is_inside { repo.root().join(".venv") } else { repo.outside("venv") };
        let (programs, environment) = (environment.join("bin"), environment.display());
        let install = format!(
            "python3 -m venv --without-pip {environment} &&
             PYTHONPATH=$(python3 -c 'import site; print(site.getsitepackages()[0])') \
             {environment}/bin/python -m pip install --quiet --no-index --no-build-isolation --editable ."
        );
        as_user(&with_toolchains(&repo, Tier::None, None), &install);
        for tier in TIERS {
            assert_apart(
                &repo,
                &with_toolchains(&repo, tier, Some(programs.clone())),
                &file,
                "word",
            );
        }
    }
}
