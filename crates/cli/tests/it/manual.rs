//! The docs, the completions and the man page agree with the program.

mod commands;
mod examples;
mod references;

use std::fs;
use std::path::{Path, PathBuf};

use shepherd_testkit::repo::TestRepo;

use crate::fixture::Shepherd;

struct Page {
    path: PathBuf,
    text: String,
}

impl Page {
    fn read(name: &str) -> Self {
        let path = root().join(name);
        Self { text: fs::read_to_string(&path).unwrap(), path }
    }

    /// The README and the manual.
    fn for_users() -> Vec<Self> {
        let names = fs::read_dir(root().join("docs")).unwrap();
        let names = names.map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
        let pages = names.filter(|name| name.ends_with(".md")).chain(["README.md".to_owned()]);
        pages.map(|name| Self::read(&name)).collect()
    }

    fn blocks(&self, language: &str) -> Vec<&str> {
        let fenced = self.text.split("```").skip(1).step_by(2);
        fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
    }

    /// The text outside fenced blocks.
    fn prose(&self) -> impl Iterator<Item = &str> {
        self.text.split("```").step_by(2)
    }

    fn code_spans(&self) -> impl Iterator<Item = &str> {
        self.prose().flat_map(|prose| prose.split('`').skip(1).step_by(2))
    }
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

#[test]
fn completions_and_the_man_page_name_the_commands_and_their_flags_even_with_a_broken_config() {
    let repo = TestRepo::new();
    repo.write_user_file("config.json", "{");
    for shell in ["bash", "zsh", "fish"] {
        let script = repo.shepherd(&["completions", shell]).exits(0);
        let script = script.says("dismiss").says("no-checks").says("deep").says("version");
        assert!(!script.stdout.contains("ci-job"), "{shell}");
    }
    let man = repo.shepherd(&["man"]).exits(0).says(".TH shepherd 1").says("no\\-checks");
    assert!(!man.says(".SH \"SHEPHERD LOCAL STATUS\"").stdout.contains("CI-JOB"));
}
