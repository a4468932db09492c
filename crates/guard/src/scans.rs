//! Finds what needs no model: credentials, conflict markers, suppressions, lost tests, and new
//! hosts and hashes in lockfiles.

mod conflicts;
mod history;
mod lockfiles;

use shepherd_code::credentials::{self, Leak, Leaked};
use shepherd_code::sources::Sources;
use shepherd_code::suppressions::{self, Suppression};
use shepherd_code::{Certainty, Weakened, Weakening};
use shepherd_ledger::{Claim, Origin, Severity};
use shepherd_repo::{RepoPath, Result};
use shepherd_secrets::CredentialKind;
use shepherd_text::{count, shorten, some_of};

pub use self::history::in_history;

/// The `lens` of a finding about a lockfile's hosts and hashes.
pub const LOCKFILES: &str = "lockfiles";
/// The `lens` of a finding about a credential or a secret file.
pub const CREDENTIALS: &str = "credentials";
/// A file's further findings of one kind would only bury the rest of the report.
const MOST_PER_FILE: usize = 10;

/// A finding that has yet to be given its quote.
struct Hit<'a> {
    path: &'a RepoPath,
    line: u32,
    lens: &'static str,
    severity: Severity,
    title: String,
    body: String,
}

/// Of a file that `is_skipped` by reviewers, only credentials and conflict markers are reported.
pub fn scan(sources: &Sources, is_skipped: &dyn Fn(&RepoPath) -> bool) -> Result<Vec<Claim>> {
    let change = &*sources.change;
    let weakened = shepherd_code::weakened_tests(change)?;
    let mut hits: Vec<_> = credentials::added(change, sources.masker()).iter().map(leak).collect();
    for file in &change.files {
        hits.extend(
            conflicts::added(change, file)?.into_iter().map(|line| conflict(&file.path, line)),
        );
    }
    let mut in_own_code = lockfiles::hits(change)?;
    in_own_code.extend(suppressions::added(change)?.iter().map(|it| suppression(it, sources)));
    // A skip stands in the code. That a test is gone, or checks nothing, is only how it looks.
    let (skips, losses): (Vec<_>, Vec<_>) =
        weakened.into_iter().partition(|it| matches!(it.how, Weakening::Skipped { .. }));
    in_own_code.extend(skips.chunk_by(have_one_cause).filter_map(lost_tests));
    hits.extend(in_own_code.into_iter().filter(|hit| !is_skipped(hit.path)));
    let losses = losses.chunk_by(have_one_cause).filter_map(lost_tests);
    let mut guesses = claims(losses.filter(|hit| !is_skipped(hit.path)).collect(), sources)?;
    guesses.iter_mut().for_each(|claim| claim.is_guess = true);
    Ok([claims(hits, sources)?, guesses, in_history(sources)?].concat())
}

fn claims(mut hits: Vec<Hit>, sources: &Sources) -> Result<Vec<Claim>> {
    let mut findings = Vec::new();
    for alike in hits.chunk_by_mut(|a, b| (a.path, a.lens) == (b.path, b.lens)) {
        alike.sort_by_key(|hit| std::cmp::Reverse(hit.severity));
        let left_out = alike.len().saturating_sub(MOST_PER_FILE);
        for (number, hit) in (1..=MOST_PER_FILE).zip(&*alike) {
            let mut body = sources.masker().mask(&hit.body).into_owned();
            if number == MOST_PER_FILE && left_out > 0 {
                body += &format!(" The file has {left_out} more of these.");
            }
            let title = sources.masker().mask(&hit.title).into_owned();
            let mut finding = Claim::new(Origin::Scan, hit.lens, hit.severity, title, body);
            finding.put_on_line(sources, hit.path, hit.line)?;
            if hit.lens == CREDENTIALS {
                finding.scope = sources.with_masked_lines(&finding.scope, hit.path)?;
            }
            findings.push(finding);
        }
    }
    Ok(findings)
}

fn leak<'a>(leak: &Leak<'a>) -> Hit<'a> {
    const REVOKE: &str = "Read it from the environment or a secret store instead. If it is real and \
        was ever pushed, revoke it: a later commit does not take it out of the history.";
    let is_fixture = shepherd_code::is_test(leak.path);
    let (severity, title, body) = match leak.what {
        Leaked::SecretFile => (
            if is_fixture { Severity::Low } else { Severity::High },
            "A secret file is part of the change".to_owned(),
            "Files with this name hold secrets, and this one would be committed. Add it to \
             .gitignore, and commit an example without values if others need one.",
        ),
        Leaked::OwnKey => {
            (Severity::Critical, "Credential added: a key that this run uses".to_owned(), REVOKE)
        }
        Leaked::Credential(kind) => {
            let severity = match kind {
                CredentialKind::PrivateKey if is_fixture => Severity::Low,
                CredentialKind::Issued(_) | CredentialKind::PrivateKey => Severity::Critical,
                CredentialKind::UrlPassword
                | CredentialKind::Assignment
                | CredentialKind::Possible => Severity::High,
            };
            (severity, format!("Credential added: {kind}"), REVOKE)
        }
    };
    Hit { path: leak.path, line: leak.line, lens: CREDENTIALS, severity, title, body: body.into() }
}

fn conflict(path: &RepoPath, line: u32) -> Hit<'_> {
    let title = "Merge conflict marker left in the file".to_owned();
    let body = "Keep the right side of the conflict, and remove the marker lines.".to_owned();
    Hit { path, line, lens: "conflicts", severity: Severity::High, title, body }
}

fn suppression<'a>(found: &Suppression<'a>, sources: &Sources) -> Hit<'a> {
    let text = shorten(&sources.masker().mask(found.text), 60);
    let (severity, body) = if found.is_blanket {
        (
            Severity::Medium,
            "It also hides problems that nobody has seen yet. Mend the cause, or name the one rule on the one line.",
        )
    } else {
        (
            Severity::Low,
            "It hides what the tool reports here. Mend the cause, unless the tool is wrong.",
        )
    };
    let title = format!("Lint or type suppression added: `{text}`");
    Hit {
        path: found.path,
        line: found.line,
        lens: "suppressions",
        severity,
        title,
        body: body.into(),
    }
}

/// One deleted file or skipped group is one finding, however many tests it held.
fn have_one_cause(one: &Weakened, other: &Weakened) -> bool {
    one.path == other.path
        && one.how == other.how
        && (one.line == other.line || matches!(one.how, Weakening::Deleted { .. }))
}

fn lost_tests(tests: &[Weakened]) -> Option<Hit<'_>> {
    let first = tests.first()?;
    let names: Vec<_> = tests.iter().map(|test| format!("`{}`", test.name)).collect();
    let (subject, names) = match names.as_slice() {
        [name] => (format!("Test {name}"), name.clone()),
        _ => (count(names.len(), "test"), some_of(&names)),
    };
    let (severity, title, body) = match &first.how {
        Weakening::Deleted { with_its_subject: true } => (
            Severity::Low,
            format!("{subject} deleted"),
            format!("The change removes {names}, along with code under test."),
        ),
        Weakening::Deleted { with_its_subject: false } => (
            Severity::Medium,
            format!("{subject} deleted"),
            format!(
                "The change removes {names}, and adds nothing like it elsewhere. Put it back, unless the behaviour is meant to go."
            ),
        ),
        Weakening::Skipped { cause, certainty } => (
            if *certainty == Certainty::Sometimes { Severity::Low } else { Severity::Medium },
            format!("{subject} skipped"),
            format!("Because of {cause}, a failure of {names} can now go unseen."),
        ),
        Weakening::FewerAssertions { before, after: 0 } => (
            Severity::Medium,
            format!("{subject} left with no assertion"),
            format!("The change takes {} out of {names}.", count(*before, "assertion")),
        ),
        Weakening::FewerAssertions { .. } => return None,
    };
    Some(Hit { path: &first.path, line: first.line, lens: "tests", severity, title, body })
}
