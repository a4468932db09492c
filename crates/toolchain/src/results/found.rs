//! Merges what the runners of one command reported.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use shepherd_text::{ending, pattern, shorten};

use super::{
    TestOutcome, TestResult, TestResults, bun, ctest, go, hooked, junit, libtest, native, tap, trx,
};
use crate::TestCount;

/// How many characters are kept at each end of a detail: a trace may start or end at the cause.
const DETAIL_END: usize = 4_000;

/// Where pytest shows what its tests printed.
static PYTEST_CAPTURE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?ms)^=+ (FAILURES|ERRORS|PASSES) =+$.*?^(=+ )?[0-9]+ [a-z][^\n]* in [0-9.]+s[^\n]*$")
});

/// One result, as a runner gave it.
pub(super) struct Case {
    pub(super) name: String,
    pub(super) outcome: TestOutcome,
    pub(super) detail: String,
}

impl Case {
    pub(super) fn new(
        name: impl Into<String>,
        outcome: TestOutcome,
        detail: impl Into<String>,
    ) -> Self {
        let detail = if outcome.is_red() { detail.into() } else { String::new() };
        Self { name: name.into(), outcome, detail }
    }

    pub(super) fn unfinished(name: String, printed: &str) -> Self {
        Self::new(
            name,
            TestOutcome::Errored,
            format!("the runner ended during this test\n{printed}"),
        )
    }
}

/// The reports that a command left.
#[derive(Default)]
pub(crate) struct Sources {
    pub(super) hooked: String,
    pub(super) go: Vec<String>,
    pub(super) cargo: Vec<String>,
    pub(super) trx: Vec<String>,
    /// By their build folders.
    pub(super) ctest: BTreeMap<String, String>,
    /// With their paths.
    pub(super) junit: Vec<(String, String)>,
}

#[derive(Default)]
pub(crate) struct Found {
    pub(super) cases: Vec<Case>,
    /// Tests that a runner summed up and did not name.
    pub(super) unnamed: TestCount,
}

impl Found {
    pub(crate) fn in_all(output: &str, sources: &Sources) -> Self {
        let mut found = Self { cases: hooked::read(&sources.hooked), ..Self::default() };
        let has_node = found.cases.iter().any(|case| !case.name.contains(".py"));
        found.cases.extend(sources.go.iter().flat_map(|report| go::read(report)));
        found.cases.extend(sources.trx.iter().flat_map(|report| trx::read(report)));
        for report in &sources.cargo {
            libtest::read(report, false, &mut found);
        }
        let output = PYTEST_CAPTURE.replace_all(output, "");
        found.cases.extend(bun::read(&output));
        let output = ctest::read(&output, &sources.ctest, &mut found.cases);
        let rest = libtest::read(&output, !sources.cargo.is_empty(), &mut found);
        let streams = tap::read(&rest).into_iter().filter(|it| !(it.is_from_node && has_node));
        let reports = sources.junit.iter().map(|(path, xml)| junit::read(path, xml));
        found.add_unless_known(vec![native::read(&rest)]);
        found.add_unless_known(streams.map(|stream| stream.cases).collect());
        found.add_unless_known(reports.collect());
        found
    }

    /// A runner that we heard may print TAP or write JUnit as well. It spells the names otherwise
    /// there, so a report is left out only if each of its tests has a twin.
    fn add_unless_known(&mut self, reports: Vec<Vec<Case>>) {
        let twin = |case: &Case| {
            let last = case.name.rsplit([' ', ':', '.', '/']).next().unwrap_or_default();
            (last.to_owned(), case.outcome.is_red())
        };
        let tally = |cases: &[Case]| {
            let mut tally = BTreeMap::<_, usize>::new();
            let ran = cases.iter().filter(|case| case.outcome != TestOutcome::Skipped);
            ran.for_each(|case| *tally.entry(twin(case)).or_default() += 1);
            tally
        };
        let known = tally(&self.cases);
        for report in reports {
            let has_twins =
                tally(&report).iter().all(|(twin, times)| known.get(twin) >= Some(times));
            if known.is_empty() || !has_twins {
                self.cases.extend(report);
            }
        }
    }

    /// The results and their count, after `clean` has made each text fit to show.
    pub(crate) fn named(self, clean: impl Fn(&str) -> String) -> Option<(TestResults, TestCount)> {
        let (mut results, mut count) = (BTreeMap::new(), self.unnamed);
        let mut times = BTreeMap::<String, usize>::new();
        for Case { name, outcome, detail } in self.cases {
            let name = clean(&name);
            let times = times.entry(name.clone()).or_default();
            let mut unique = name.clone();
            while results.contains_key(&unique) {
                *times += 1;
                unique = format!("{name} #{}", *times + 1);
            }
            // It is cut only after masking, so that no credential is cut out of shape.
            let detail =
                if outcome.is_red() { both_ends(clean(&detail).trim()) } else { String::new() };
            results.insert(unique, TestResult { outcome, detail });
            count = count.plus(TestCount::one(outcome));
        }
        (!results.is_empty()).then_some((TestResults(results), count))
    }
}

fn both_ends(text: &str) -> String {
    if text.chars().count() <= 2 * DETAIL_END {
        return text.to_owned();
    }
    format!("{}\n{}", shorten(text, DETAIL_END), ending(text, DETAIL_END))
}
