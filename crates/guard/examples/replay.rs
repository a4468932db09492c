//! Replays a clone's bug-fix commits through the guard, each as if a fixer had written it for a
//! one-line finding under the default policy. Nothing is built or run.
//!
//!     cargo run -p shepherd-guard --example replay -- CLONE [COUNT [SKIP]]

#![allow(clippy::print_stdout)]

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::path::Path;

use shepherd_code::{is_code, paths};
use shepherd_guard::{Clearance, Facts, Task};
use shepherd_policy::Policy;
use shepherd_repo::{Change, Commit, LogQuery, Repository};
use shepherd_secrets::Masker;
use shepherd_text::{inert, shorten};

const FIX_WORDS: [&str; 5] = ["fix", "fixes", "fixed", "bug", "bugfix"];
/// A subject with one of these is about something other than the product's behaviour.
const OTHER_WORDS: &str = "typo typos spelling doc docs documentation docstring comment comments readme \
    javadoc kdoc rdoc phpdoc docblock lint linter linting warning warnings format formatting style \
    codestyle cs clippy mypy pyright rubocop phpstan psalm checkstyle detekt ktlint tidy ci test tests \
    spec specs chore build typing revert";

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let clone = arguments.next().ok_or("usage: replay CLONE [COUNT [SKIP]]")?;
    let count = arguments.next().map_or(Ok(25), |it| it.parse())?;
    let mut to_skip: usize = arguments.next().map_or(Ok(0), |it| it.parse())?;
    let repository =
        Repository::discover(Path::new(&clone), &std::env::vars_os().collect::<Vec<_>>())?;
    let head = repository.head()?.ok_or("the clone has no commit")?;

    let mut tally = Tally::default();
    for commit in
        repository.log(&head, &LogQuery::default())?.iter().filter(|it| says_it_fixes_a_bug(it))
    {
        if tally.replayed == count {
            break;
        }
        let (_, patch) = repository.show(&commit.id)?;
        if !changes_the_product(&patch) {
            continue;
        }
        match to_skip.checked_sub(1) {
            Some(left) => to_skip = left,
            None => tally.replay(commit, &patch)?,
        }
    }
    println!(
        "\n{} replayed from {}: {} pass, {} held",
        tally.replayed,
        head.short(),
        tally.passed,
        tally.replayed - tally.passed
    );
    tally.remarks.iter().for_each(|(remark, commits)| println!("{commits:>5} {remark}"));
    Ok(())
}

fn says_it_fixes_a_bug(commit: &Commit) -> bool {
    let subject = commit.subject().to_lowercase();
    let has = |words: &[&str]| {
        subject.split(|c: char| !c.is_alphanumeric()).any(|it| words.contains(&it))
    };
    commit.parents.len() == 1 && has(&FIX_WORDS) && !has(&Vec::from_iter(OTHER_WORDS.split(' ')))
}

fn changes_the_product(patch: &Change) -> bool {
    patch
        .files
        .iter()
        .filter(|file| paths::is_source(&file.path) && !paths::is_test(&file.path))
        .filter(|file| {
            !paths::Lowered::of(&file.path).is_under(&["buildsrc", "build-logic", ".github"])
        })
        .any(|file| file.added_lines().chain(file.removed_lines()).any(|(_, line)| is_code(line)))
}

#[derive(Default)]
struct Tally {
    replayed: usize,
    passed: usize,
    /// How many commits each remark holds for.
    remarks: BTreeMap<String, usize>,
}

impl Tally {
    fn replay(&mut self, commit: &Commit, patch: &Change) -> shepherd_repo::Result<()> {
        let facts = Facts {
            policy: &Policy::default(),
            masker: &Masker::default(),
            commands: &[],
            reported_tests: &[],
            earlier_fixes: &[],
            deferred: &[],
            written: patch,
            task: Task::Fix { lines: 1 },
        };
        let title = format!("{} {}", commit.id.short(), shorten(&inert(commit.subject()), 80));
        let mut remarks = BTreeSet::new();
        self.replayed += 1;
        match shepherd_guard::judge(patch, &facts)? {
            Clearance::Pass { old_tests, only_adds_tests } => {
                self.passed += 1;
                remarks.extend(
                    old_tests
                        .filter(|_| !only_adds_tests)
                        .map(|_| "pass once the old tests are run again".to_owned()),
                );
                let areas: Vec<_> =
                    shepherd_guard::risks(patch)?.iter().map(|it| it.area.to_string()).collect();
                remarks.extend(areas.first().map(|_| "pass and need a second model".to_owned()));
                println!("pass {title} {areas:?}");
            }
            Clearance::Held(holds) => {
                println!("HELD {title}");
                for hold in holds {
                    println!("       {}", inert(&hold.to_string()).replace('\n', "\n       "));
                    remarks.insert(format!("held by {:?}", hold.rule));
                }
            }
        }
        remarks.into_iter().for_each(|remark| *self.remarks.entry(remark).or_default() += 1);
        Ok(())
    }
}
