//! Decides which of a check's complaints the change answers for.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use crate::complaints::{self, Complaint, Kind};
use crate::plan::Planned;
use crate::{Execution, State, TestResults};
use regex::Regex;
use shepherd_code::is_test;
use shepherd_repo::{Change, RepoPath, Result, Snapshot};
use shepherd_text::{count, ending, one_line, pattern, shorten, some_of};

use crate::locate::Locator;
use crate::lost_tests::split_file;
use crate::outputs::BUILD_FAILED;

/// What differs between two runs of one failure: times, sizes, addresses, ports, line numbers.
static VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\S*/(tmp|_logs)/\S*|\d{4}[-/]\d\d[-/]\d\d\S*|\d+:\d\d:\d\d\S*|0x[0-9a-f]+|\b[0-9a-f]{7,}\b",
        r"|(\d+m ?)?[\d.]+ ?(ns|µs|us|ms|s|secs?|seconds?|[kKMG]i?B)\b|\d+\.\d+|\d{4,}",
        r"|:\d+|\(\d+,\d+\)|\b([Ll]ine|pid|port) \d+|^\s*\d+ +\||^\s*\d+:\d+\s",
    ))
});
static PROGRESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^\s*(Blocking|Checking|Compiling|Finished|Fresh|Locking|Running|PASS|ok|[✓✔])\s|\bok$",
    )
});
static NEEDS_NETWORK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"EAI_AGAIN|ENOTFOUND|(?i)network is unreachable|name resolution|not resolve host")
});

/// One thing to report about a check.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault {
    /// `None` for a failure that names no diagnostic and no test.
    pub kind: Option<Kind>,
    pub headline: String,
    pub text: String,
    pub spot: Option<(RepoPath, u32)>,
    /// Whether it makes the check fail, and is no mere warning.
    pub is_fatal: bool,
    is_on_changed_line: bool,
}

/// How a check did, and whether the change answers for it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Attribution {
    Passed,
    Failed(String),
    /// It fails on the merge base in the same way.
    BrokenBefore(String),
    CouldNotRun(String),
}

pub struct Blame {
    pub status: Attribution,
    pub faults: Vec<Fault>,
    /// The check can run here, and gave no answer. Even an inferred one then keeps a review `pending`.
    pub is_undecided: bool,
}

impl Blame {
    pub(crate) fn new(status: Attribution, faults: Vec<Fault>) -> Self {
        Self { status, faults, is_undecided: false }
    }

    pub fn undecided(reason: String, mut faults: Vec<Fault>) -> Self {
        faults.iter_mut().for_each(|fault| fault.is_fatal = false);
        Self { status: Attribution::CouldNotRun(reason), faults, is_undecided: true }
    }

    pub(crate) fn for_lost_tests(files: &[String]) -> Self {
        let reason = format!("it no longer runs the tests in {}", some_of(files));
        let fault = Fault {
            kind: None,
            headline: format!("With the change, {reason}."),
            text: files.join("\n"),
            spot: None,
            is_fatal: true,
            is_on_changed_line: false,
        };
        Self::new(Attribution::Failed(reason), vec![fault])
    }

    /// Whether the change is blamed only because the merge base does not fail in the same way.
    pub fn rests_on_the_base(&self) -> bool {
        let is_on_a_changed_line = |fault: &Fault| {
            fault.is_fatal && fault.is_on_changed_line && fault.kind.is_some() && !fault.is_test()
        };
        matches!(self.status, Attribution::Failed(_))
            && !self.faults.iter().any(is_on_a_changed_line)
    }

    /// The tests that the change is blamed for.
    pub(crate) fn failing_tests(&self) -> BTreeSet<String> {
        let tests = self.faults.iter().filter(|fault| fault.is_test() && fault.is_fatal);
        tests.map(|test| test.headline.clone()).collect()
    }

    /// For a failure in place that a clean copy of the same files does not have. Two runs that
    /// disagree show neither that the change is at fault nor that it passes.
    pub fn contradicted_by_a_clean_copy(self) -> Self {
        let reason = "it fails in your working tree in a way that a clean copy does not, so it is \
                      flaky, or depends on an ignored file, the folder's name or git's state";
        Self::undecided(reason.to_owned(), self.faults)
    }
}

/// Judges how `check` did on the change. `on_base` is asked only if the answer depends on it.
pub fn assign<E: From<shepherd_repo::Error> + ToString>(
    check: &Planned,
    change: &Change,
    head: &Execution,
    on_base: impl FnOnce() -> Result<Execution, E>,
) -> Result<Blame, E> {
    assign_with(&Reader::new(check, &change.head, Some(change)), check, change, head, on_base)
}

/// As [`assign`], but an error that the base has too is old even on a changed line.
pub fn compare(
    check: &Planned,
    change: &Change,
    head: &Execution,
    base: Execution,
) -> Result<Blame> {
    assign_with(&Reader::new(check, &change.head, None), check, change, head, || Ok(base))
}

/// An error that `patch` adds to a check that was red, unless it `may_trade` it for one that it mends:
/// a compiler shows the next error once the first is gone, but also hides all behind a syntax error.
pub fn added_error(
    check: &Planned,
    patch: &Change,
    was: &Execution,
    now: &Execution,
    may_trade: bool,
) -> Result<Option<String>> {
    let errors = |files, run| {
        let mut faults = Reader::new(check, files, None).faults(run)?;
        faults.retain(|fault| fault.is_fatal && !fault.is_test());
        Ok::<_, shepherd_repo::Error>(faults)
    };
    let (old, all) = (errors(&patch.base, was)?, errors(&patch.head, now)?);
    let new = not_among(&all, &old, patch);
    let mends_one = may_trade && all.len() - new.len() < old.len();
    Ok(new.into_iter().next().filter(|_| !mends_one).map(|fault| fault.text))
}

fn assign_with<E: From<shepherd_repo::Error> + ToString>(
    reader: &Reader,
    check: &Planned,
    change: &Change,
    head: &Execution,
    on_base: impl FnOnce() -> Result<Execution, E>,
) -> Result<Blame, E> {
    let (fatal, mut warnings): (Vec<_>, Vec<_>) =
        reader.faults(head)?.into_iter().partition(|fault| fault.is_fatal);
    warnings.retain(|warning| warning.is_on_changed_line);
    let how = match &head.state {
        State::Passed => return Ok(Blame::new(Attribution::Passed, warnings)),
        State::CouldNotRun(reason) => {
            return Ok(Blame::new(Attribution::CouldNotRun(reason.clone()), Vec::new()));
        }
        State::Failed(how) => how,
    };

    // A test's trace passes through changed lines whoever is at fault; a diagnostic does not.
    let (mut own, elsewhere): (Vec<_>, Vec<_>) =
        fatal.into_iter().partition(|fault| fault.is_on_changed_line && !fault.is_test());
    // A style error does not block, so it cannot stand in for an error on another line.
    let is_style = |fault: &Fault| crate::style::is_style(&fault.text);
    let may_hide_worse = own.iter().all(is_style) && !elsewhere.iter().all(is_style);
    let mut reason = if own.is_empty() || may_hide_worse || elsewhere.iter().any(Fault::is_test) {
        let base = match on_base() {
            // What is on changed lines stands, whatever the base would have shown.
            Err(failure) if !own.is_empty() => Execution::not_run(failure.to_string()),
            base => base?,
        };
        let known = Reader::new(check, &change.base, None).faults(&base)?;
        let new = not_among(&elsewhere, &known, change);
        if own.is_empty() && new.is_empty() && fails_alike(head, &base, !elsewhere.is_empty()) {
            let what = elsewhere.first().map_or_else(|| last_words(head), Fault::summary);
            if let Some((said, _)) = head.output.split_once(BUILD_FAILED) {
                let reason = "what its tests load cannot be built here, with or without the change";
                return Ok(Blame::undecided(
                    format!("{reason}: {}", ending(said.trim(), 160)),
                    warnings,
                ));
            }
            let reason = shorten(&what, 160) + network_hint(check, head);
            return Ok(Blame::new(Attribution::BrokenBefore(reason), warnings));
        }
        // With no base to compare, old complaints cannot be told from new ones.
        let has_no_base = matches!(base.state, State::CouldNotRun(_));
        if !has_no_base {
            own.extend(new);
        }
        let reason = tally(&own).unwrap_or_else(|| how.clone());
        if own.is_empty() || has_no_base && may_hide_worse {
            own.push(reader.whole_failure(head, how, &base.state)?);
        }
        reason
    } else {
        let rest = (!elsewhere.is_empty()).then(|| format!(", and {} elsewhere", elsewhere.len()));
        format!("{} on changed lines{}", count(own.len(), "error"), rest.unwrap_or_default())
    };
    reason.push_str(network_hint(check, head));
    own.extend(warnings);
    Ok(Blame::new(Attribution::Failed(reason), own))
}

impl Fault {
    fn is_test(&self) -> bool {
        self.kind == Some(Kind::Test)
    }

    pub fn summary(&self) -> String {
        if self.is_test() { format!("`{}` fails", self.headline) } else { self.headline.clone() }
    }
}

/// Ties the output of a check on one snapshot to that snapshot's files.
struct Reader<'a> {
    locator: Locator<'a>,
    changed_lines: HashSet<(&'a RepoPath, u32)>,
}

impl<'a> Reader<'a> {
    fn new(check: &'a Planned, files: &'a Snapshot, change: Option<&'a Change>) -> Self {
        let changed = change.into_iter().flat_map(|change| &change.files);
        let lines = changed.flat_map(|file| file.added_lines().map(|(line, _)| (&file.path, line)));
        Self { locator: Locator::new(files, &check.folder), changed_lines: lines.collect() }
    }

    fn faults(&self, execution: &Execution) -> Result<Vec<Fault>> {
        let has_failed = matches!(execution.state, State::Failed(_));
        let red = execution.results.iter().flat_map(TestResults::red);
        let named: Vec<_> =
            red.map(|(name, test)| Complaint::of_test(name, &test.detail)).collect();
        let is_unnamed = named.is_empty();
        let is_credible = |complaint: &Complaint| match complaint.kind {
            Kind::Test => has_failed && is_unnamed,
            Kind::Remark => has_failed && execution.tests.is_none(),
            Kind::Error | Kind::Warning => true,
        };
        let complaints = complaints::read(&execution.output).into_iter().filter(is_credible);
        let faults = named.into_iter().chain(complaints).map(
            |Complaint { kind, headline, text, mentions }| {
                let (spot, is_on_changed_line) = self.best_spot(&mentions)?;
                let is_fatal = has_failed && kind != Kind::Warning;
                Ok(Fault { kind: Some(kind), headline, text, spot, is_fatal, is_on_changed_line })
            },
        );
        let mut faults = faults.collect::<Result<Vec<_>>>()?;
        faults.retain(|fault| fault.is_test() || fault.spot.is_some());
        Ok(faults)
    }

    fn whole_failure(&self, head: &Execution, how: &str, base: &State) -> Result<Fault> {
        let before = match base {
            State::Passed => "It passes on the merge base.".to_owned(),
            State::Failed(_) => "On the merge base it fails in another way.".to_owned(),
            State::CouldNotRun(reason) => format!("It could not run on the merge base: {reason}."),
        };
        let (spot, is_on_changed_line) = self.best_spot(&complaints::mentions(&head.output))?;
        Ok(Fault {
            kind: None,
            headline: format!("It {how}. {before}"),
            text: head.output.clone(),
            spot: spot.filter(|_| is_on_changed_line),
            is_fatal: true,
            is_on_changed_line,
        })
    }

    /// The first mention of a changed line, else of a test, else of any file in the repository.
    fn best_spot(&self, mentions: &[(String, u32)]) -> Result<(Option<(RepoPath, u32)>, bool)> {
        const MOST_MENTIONS: usize = 200;
        let mut spots = Vec::new();
        for (printed, line) in mentions.iter().take(MOST_MENTIONS) {
            spots.extend(self.locator.find(printed)?.map(|path| (path, *line)));
        }
        let changed = spots.iter().find(|(path, line)| self.changed_lines.contains(&(path, *line)));
        let in_test = || spots.iter().find(|(path, _)| is_test(path));
        Ok((changed.or_else(in_test).or(spots.first()).cloned(), changed.is_some()))
    }
}

/// The `faults` that have no counterpart among those `known` from the base. Lines shift and files
/// move, so a counterpart is the same message about the same file, and each serves once.
fn not_among(faults: &[Fault], known: &[Fault], change: &Change) -> Vec<Fault> {
    let moved_to: HashMap<_, _> =
        change.files.iter().map(|file| (file.base_path(), file)).collect();
    let key = |fault: &Fault, path: Option<&RepoPath>| match fault.is_test() {
        true => (fault.headline.clone(), None),
        false => (steady(&fault.headline), path.cloned()),
    };
    let mut old_lines: HashMap<_, Vec<Option<u32>>> = HashMap::new();
    for fault in known.iter().filter(|fault| fault.is_fatal) {
        let now = fault.spot.as_ref().map(|(path, line)| match moved_to.get(path) {
            Some(file) => (&file.path, file.new_number_of(*line)),
            None => (path, Some(*line)),
        });
        let (path, line) = now.unzip();
        let mut key = key(fault, path);
        // A test's name may start with its file's.
        if let Some((file, rest)) = split_file(&fault.headline)
            && let Some(moved) = RepoPath::from_path(file).ok().and_then(|it| moved_to.get(&it))
            && fault.is_test()
        {
            key.0 = format!("{}{rest}", moved.path);
        }
        old_lines.entry(key).or_default().push(line.flatten());
    }
    let mut new: Vec<_> = faults.to_vec();
    // Those on their old line go first, so that what is left over is the right one.
    for needs_same_line in [true, false] {
        new.retain(|fault| {
            let (path, line) = fault.spot.as_ref().map(|(path, line)| (path, *line)).unzip();
            let Some(lines) = old_lines.get_mut(&key(fault, path)) else { return true };
            let counterpart = lines.iter().position(|old| !needs_same_line || *old == line);
            counterpart.map(|at| lines.swap_remove(at)).is_none()
        });
    }
    new
}

/// Whether nothing else tells two failures apart. An exit code does not: a warm cache can change it.
/// Where no complaint was understood, the change must have printed nothing that the base did not.
fn fails_alike(head: &Execution, base: &Execution, has_complaints: bool) -> bool {
    matches!(base.state, State::Failed(_))
        && head.tests_failed() <= base.tests_failed()
        && (has_complaints || steady_lines(&head.output).is_subset(&steady_lines(&base.output)))
}

/// The text without what differs from one run to the next.
pub fn steady(text: &str) -> String {
    one_line(&VOLATILE.replace_all(text, " "))
}

fn steady_lines(output: &str) -> HashSet<String> {
    let lines = output.lines().filter(|line| !PROGRESS.is_match(line)).map(steady);
    lines.filter(|line| line.contains(char::is_alphabetic)).collect()
}

fn tally(faults: &[Fault]) -> Option<String> {
    let tests = faults.iter().filter(|fault| fault.is_test()).count();
    let parts = [(faults.len() - tests, "new error"), (tests, "newly failing test")];
    let parts = parts.iter().filter(|(number, _)| *number > 0);
    parts.map(|(number, noun)| count(*number, noun)).reduce(|one, two| format!("{one} and {two}"))
}

fn last_words(execution: &Execution) -> String {
    let line = execution.output.lines().map(str::trim).rfind(|line| !line.is_empty());
    line.unwrap_or("it prints nothing").to_owned()
}

fn network_hint(check: &Planned, execution: &Execution) -> &'static str {
    if !check.network && NEEDS_NETWORK.is_match(&execution.output) {
        " (a check has no network unless the policy gives it `network: true`)"
    } else {
        ""
    }
}
