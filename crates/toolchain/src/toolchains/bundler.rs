//! Ruby, with Bundler, RSpec and minitest.

mod gems;

use shepherd_exec::Tool;
use shepherd_repo::{Result, Snapshot};

use super::{Packages, Toolchain, is_named};
use crate::infer::{Folder, Implied, Project, Purpose};
use crate::mutation::selection::Selection;
use crate::package_sources::{Store, with_version};

const MANIFEST: &str = "Gemfile";
const LOCKFILE: &str = "Gemfile.lock";
const TOUCHED: [&str; 6] = ["rb", "rake", "erb", "gemspec", MANIFEST, LOCKFILE];
/// Each with its settings, its gem and its command.
const LINTERS: [(&str, &str, &str); 2] = [
    (".standard.yml", "standard", "standardrb --no-fix --format emacs"),
    (".rubocop.yml", "rubocop", "rubocop --format emacs"),
];
const EVERY_TEST_FILE: &str = r#"ruby -Ilib -Itest -e 'Dir["./test/**/{*_test,test_*}.rb"].sort.each { |file| require file }'"#;

pub(super) static TOOLCHAIN: Toolchain = Toolchain {
    runners: &["rspec"],
    tools: &["ruby", "rake", "bundle"],
    linters: &["rubocop", "standardrb"],
    extensions: &["rb"],
    is_manifest: |path| {
        is_named(path, &[MANIFEST, LOCKFILE]) || path.extension() == Some("gemspec")
    },
    checks: commands,
    runtime: r"required_ruby_version.*|^ruby .*",
    store: Some(Store { lockfile: LOCKFILE, folders: gems::sources, folder: with_version }),
    one_test: "`bundle exec rspec FILE -e 'TITLE'` runs one example, and `bundle exec ruby -Ilib -Itest \
        FILE -n NAME` one test of minitest. Do not pick it by its line, which can move.",
    select,
    access: Tool {
        variables: &["ASDF_RUBY_VERSION", "RACK_ENV", "RAILS_ENV", "RBENV_VERSION"],
        managers: &[("RBENV_ROOT", ".rbenv")],
        provide: gems::provide,
        ..Tool::NEEDS_NOTHING
    },
    packages: Packages::Installed(|_, _| Ok(true)),
    supplies: gems::supplies,
    hooks: &[
        ("ruby/shepherd_hook.rb", include_str!("../results/hooks/ruby_hook.rb")),
        ("start/ruby.sh", include_str!("../results/hooks/ruby.sh")),
    ],
    ..Toolchain::NOTHING
};

fn select(selection: &Selection<'_>) -> Result<Option<String>> {
    let exec = if selection.check.command.contains("bundle exec") { "bundle exec " } else { "" };
    let runner = match selection.tests.iter().all(|it| it.file_name().ends_with("_spec.rb")) {
        true => "rspec",
        false => "ruby -Ilib -Itest -e 'ARGV.shift(ARGV.size).each { |file| require file }'",
    };
    Ok(selection.test_words().map(|files| selection.instead(&format!("{exec}{runner} {files}"))))
}

fn commands(project: &Project<'_>) -> Result<Vec<Implied>> {
    let files = project.trusted;
    let mut implied = Vec::new();
    for home in
        project.homes(&TOUCHED, |it| it.has_any(files, &[MANIFEST, "Rakefile", ".rspec"]))?
    {
        let names = names_below(&home, files)?;
        let has = |name: &str| names.iter().any(|it| it == name);
        let has_file = |folder: &str, part: &str| {
            let mut below = names.iter().filter_map(|it| it.strip_prefix(folder));
            below.any(|it| it.ends_with(".rb") && it.contains(part))
        };
        let text_of = |is_wanted: &dyn Fn(&str) -> bool| -> Result<String> {
            names.iter().filter(|it| is_wanted(it)).map(|it| home.text(files, it)).collect()
        };
        let gems = text_of(&|it| it == MANIFEST || it.ends_with(".gemspec"))?;
        let tasks = text_of(&|it| it == "Rakefile" || it.ends_with(".rake"))?;
        let exec = if has(MANIFEST) { "bundle exec " } else { "" };

        let linter = LINTERS.iter().find(|(settings, gem, _)| has(settings) && gems.contains(gem));
        implied.extend(linter.map(|(_, gem, command)| {
            home.implies(gem, Purpose::Static, format!("{exec}{command}"))
        }));

        // No runner notices that a compiled extension is missing or stale.
        let start = match tasks.contains("ExtensionTask") {
            true => format!("{exec}rake compile && {exec}"),
            false => exec.to_owned(),
        };
        let has_specs = has_file("spec/", "_spec.") && (has(".rspec") || gems.contains("rspec"));
        if has_specs {
            implied.push(home.implies("rspec", Purpose::Test, format!("{start}rspec")));
        }
        let has_tests = has_file("test/", "test");
        let command = if has_tests && has("config/application.rb") {
            "rails test"
        } else if tasks.contains("TestTask") && (has_tests || !has_specs) {
            "rake test"
        } else if has_tests {
            EVERY_TEST_FILE
        } else {
            continue;
        };
        implied.push(home.implies("ruby-test", Purpose::Test, format!("{start}{command}")));
    }
    Ok(implied)
}

/// The path from `home` of each file below it.
fn names_below(home: &Folder, files: &Snapshot) -> Result<Vec<String>> {
    let start = home.path().map(|path| format!("{}/", path.to_str_lossy())).unwrap_or_default();
    let paths = files.entries()?.into_iter().map(|entry| entry.path);
    Ok(paths.filter_map(|path| Some(path.to_str_lossy().strip_prefix(&start)?.into())).collect())
}
