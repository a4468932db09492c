//! What a file is for, told from its path. Letter case is ignored, as macOS ignores it.

use shepherd_repo::RepoPath;

const TEST_FOLDERS: [&str; 9] = [
    "test",
    "tests",
    "__tests__",
    "__test__",
    "__mocks__",
    "e2e",
    "cypress",
    "unittests",
    "testsuite",
];
const FIXTURE_FOLDERS: [&str; 8] = [
    "testdata",
    "test-data",
    "test_data",
    "__fixtures__",
    "__snapshots__",
    "test-fixtures",
    "test_fixtures",
    "__image_snapshots__",
];
/// These hold fixtures only when they are among tests, or hold no code.
const DATA_FOLDERS: [&str; 4] = ["fixtures", "fixture", "golden", "goldens"];
const SNAPSHOT_EXTENSIONS: [&str; 6] = ["snap", "ambr", "golden", "expected", "stderr", "stdout"];
const SOURCE_EXTENSIONS: &str = "rs py pyi go js jsx mjs cjs ts tsx mts cts java kt scala groovy rb \
    php cs fs vb swift c cc cpp cxx h hh hpp hxx m mm ex exs erl dart lua sh bash bats zsh ps1 pl pm \
    t zig nim cr hs elm ml clj cljs cljc r jl sol vue svelte";
const PROSE_EXTENSIONS: [&str; 6] = ["md", "mdx", "markdown", "rst", "adoc", "org"];
const PROSE_NAMES: [&str; 10] = [
    "readme",
    "license",
    "licence",
    "copying",
    "notice",
    "authors",
    "changelog",
    "changes",
    "news",
    "contributing",
];
const WORKFLOW_FOLDERS: [&str; 10] = [
    ".github/workflows",
    ".github/actions",
    ".gitea/workflows",
    ".forgejo/workflows",
    ".gitlab/ci",
    ".circleci",
    ".buildkite",
    ".woodpecker",
    ".azure-pipelines",
    ".ci",
];
const WORKFLOW_STEMS: [&str; 11] = [
    ".gitlab-ci",
    ".travis",
    ".drone",
    ".cirrus",
    ".woodpecker",
    "appveyor",
    ".appveyor",
    "azure-pipelines",
    "bitbucket-pipelines",
    "cloudbuild",
    "action",
];
const INSTRUCTION_NAMES: [&str; 11] = [
    "agents.md",
    "agents.override.md",
    "claude.md",
    "claude.local.md",
    "review.md",
    "gemini.md",
    "skill.md",
    "copilot-instructions.md",
    ".cursorrules",
    ".windsurfrules",
    ".mcp.json",
];
const INSTRUCTION_FOLDERS: [&str; 6] =
    [".agents", ".claude", ".codex", ".cursor", ".opencode", ".github/instructions"];

/// A path in lower case.
pub struct Lowered(pub String);

impl Lowered {
    pub fn of(path: &RepoPath) -> Self {
        Self(format!("/{}", path.to_str_lossy().to_lowercase()))
    }

    pub fn name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    /// The name up to its last dot.
    pub fn stem(&self) -> &str {
        self.name().rsplit_once('.').map_or(self.name(), |(stem, _)| stem)
    }

    pub fn extension(&self) -> &str {
        self.name().rsplit_once('.').map_or("", |(_, extension)| extension)
    }

    /// Whether one of `folders` is above it, at any depth.
    pub fn is_under(&self, folders: &[&str]) -> bool {
        folders.iter().any(|folder| self.0.contains(&format!("/{folder}/")))
    }

    /// Whether its last components are `tail`.
    pub fn ends_with(&self, tail: &str) -> bool {
        self.0.strip_suffix(&tail.to_lowercase()).is_some_and(|rest| rest.ends_with('/'))
    }

    /// As [`Self::is_under`], or in the folder's own place, as a link would be.
    pub fn is_at_or_under(&self, folders: &[&str]) -> bool {
        self.is_under(folders) || folders.iter().any(|folder| self.ends_with(folder))
    }
}

/// Whether the file is a test, a test's helper, a fixture or a snapshot.
pub fn is_test(path: &RepoPath) -> bool {
    is_fixture(path) || is_test_code(path)
}

/// Whether the file is no part of the product.
pub fn is_test_or_docs(path: &RepoPath) -> bool {
    is_test(path) || is_docs(path)
}

/// Whether the whole file is code that only tests run.
pub fn is_test_code(path: &RepoPath) -> bool {
    is_source(path) && !is_fixture(path) && (is_named_as_test(path) || is_among_tests(path))
}

/// Whether the file is data that tests read or compare with.
pub fn is_fixture(path: &RepoPath) -> bool {
    let lower = Lowered::of(path);
    let is_data = !is_source(path);
    let is_expected = SNAPSHOT_EXTENSIONS.contains(&lower.extension())
        || (is_data && lower.is_under(&["snapshots"]));
    let is_input = match (is_among_tests(path), lower.is_under(&DATA_FOLDERS)) {
        (true, true) => !is_named_as_test(path),
        (true, false) => is_data && lower.stem() != "readme",
        (false, true) => is_data,
        (false, false) => false,
    };
    let is_scenario = matches!(lower.extension(), "feature" | "phpt" | "robot");
    is_expected || is_input || is_scenario || lower.is_under(&FIXTURE_FOLDERS)
}

/// Whether a folder above the file is for fixtures alone, so that no build or tool looks there.
pub fn is_in_fixture_folder(path: &RepoPath) -> bool {
    let lower = Lowered::of(path);
    lower.is_under(&FIXTURE_FOLDERS) || lower.is_under(&DATA_FOLDERS)
}

fn is_among_tests(path: &RepoPath) -> bool {
    let lower = Lowered::of(path);
    let text = path.to_str_lossy();
    let folders: Vec<_> = text.split('/').rev().skip(1).collect();
    // `Calc.UnitTests`, `integration-tests`. One that ends in `-test` is as often a library for tests.
    let is_for_tests = |folder: &&str| {
        ["Tests", "-tests", "_tests", ".tests", ".Test", ".Specs"]
            .iter()
            .any(|it| folder.ends_with(it))
    };
    // Gradle's `src/jvmTest` and `src/testFixtures`.
    let is_source_set = |pair: &[&str]| {
        pair[1] == "src" && (pair[0].ends_with("Test") || pair[0] == "testFixtures")
    };
    let is_within = lower.is_under(&TEST_FOLDERS)
        || folders.iter().any(is_for_tests)
        || folders.windows(2).any(is_source_set);
    // `spec` is as often a specification, and `docs/test` is about tests.
    (is_within && !lower.0.starts_with("/docs/"))
        || (lower.is_under(&["spec"]) && matches!(lower.extension(), "rb" | "js" | "lua" | "cr"))
}

/// Whether its language's usual test runner would take the file for a test by its name.
pub fn is_named_as_test(path: &RepoPath) -> bool {
    let lower = Lowered::of(path);
    let stem = lower.stem();
    let ends_with = |endings: &[&str]| endings.iter().any(|ending| stem.ends_with(ending));
    let is_test_class =
        || ["Test.", "Tests.", "IT."].iter().any(|it| path.file_name().contains(it));
    match lower.extension() {
        "go" => stem.ends_with("_test"),
        "rs" => stem == "tests" || ends_with(&["_test", "_tests"]),
        "bats" | "t" => true,
        "java" | "kt" | "scala" | "groovy" | "cs" | "fs" | "vb" | "php" | "swift" => {
            is_test_class()
        }
        "c" | "cc" | "cpp" | "cxx" | "m" | "mm" | "hs" | "elm" | "ps1"
            if is_test_class() || stem.starts_with("test-") =>
        {
            true
        }
        _ => {
            matches!(stem, "test" | "tests")
                || stem.starts_with("test_")
                || ends_with(&["_test", "_tests", "_unittest", ".test", "-test", ".test-d"])
                || ends_with(&[".spec", ".cy", ".e2e", ".e2e-spec"])
                || (matches!(lower.extension(), "rb" | "lua" | "cr") && stem.ends_with("_spec"))
        }
    }
}

pub fn is_source(path: &RepoPath) -> bool {
    let lower = Lowered::of(path);
    SOURCE_EXTENSIONS.split(' ').any(|it| it == lower.extension())
}

/// Whether the file is prose for people. Instructions for models are not.
pub fn is_docs(path: &RepoPath) -> bool {
    let lower = Lowered::of(path);
    let is_plain = matches!(lower.extension(), "" | "txt");
    let is_prose = PROSE_EXTENSIONS.contains(&lower.extension())
        || (is_plain && PROSE_NAMES.contains(&lower.stem()))
        || (lower.extension() == "txt"
            && lower.is_under(&["doc", "docs"])
            && !lower.stem().contains("requirements"));
    is_prose && !is_instructions(path)
}

/// Whether the file tells a CI service what to run.
pub fn is_workflow(path: &RepoPath) -> bool {
    let lower = Lowered::of(path);
    lower.is_at_or_under(&WORKFLOW_FOLDERS)
        || lower.name() == "jenkinsfile"
        || (matches!(lower.extension(), "yml" | "yaml") && WORKFLOW_STEMS.contains(&lower.stem()))
}

/// Whether coding agents and reviewers take instructions from the file.
pub fn is_instructions(path: &RepoPath) -> bool {
    let lower = Lowered::of(path);
    INSTRUCTION_NAMES.contains(&lower.name()) || lower.is_at_or_under(&INSTRUCTION_FOLDERS)
}
