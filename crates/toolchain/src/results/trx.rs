//! TRX, the report of `dotnet test`.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use shepherd_text::pattern;

use super::junit::is_error_class;
use super::{Case, TestOutcome};
use crate::xml::Element;

/// How NUnit, MSTest and xUnit begin a failure that came from outside the test's body.
static OUTSIDE_THE_BODY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?:(?:OneTime)?(?:SetUp|TearDown) ?:",
        r"|(?:Class |Assembly )?(?:Initialization|(?:Test)?Cleanup) method |Unable to create instance",
        r"|.*(?:fixture type .* threw|did not have matching fixture data))",
    ))
});
/// The class of what was thrown, as MSTest and then the others give it.
static THROWN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:Test method .* threw exception:\s*([\w.+`]+)|([\w.+`]+) :)"));

pub(super) fn read(xml: &str) -> Vec<Case> {
    let broken = |detail: &str| Case::new("dotnet test", TestOutcome::Broken, detail);
    let Some(run) = Element::parse(xml).filter(|root| root.name == "TestRun") else {
        return vec![broken("its TRX report cannot be read")];
    };
    let definitions = run.all("TestDefinitions/UnitTest").into_iter().filter_map(|test| {
        // Older reports add the assembly after a comma.
        let class = test.all("TestMethod").first()?.attribute("className").split(',').next()?;
        Some((test.attribute("id"), class))
    });
    let classes: HashMap<_, _> = definitions.collect();
    let mut cases = Vec::new();
    for result in run.all("Results/UnitTestResult") {
        let class = classes.get(result.attribute("testId")).copied().unwrap_or_default();
        let rows = result.all("InnerResults/UnitTestResult");
        let rows = if rows.is_empty() { vec![result] } else { rows };
        cases.extend(rows.into_iter().map(|row| case(row, class)));
    }
    let has_failed =
        |it: &&Element| ["Failed", "Aborted", "Error"].contains(&it.attribute("outcome"));
    let said = Vec::from_iter(run.texts("ResultSummary/RunInfos/RunInfo/Text")).join("\n");
    let is_explained = cases.iter().any(|it| it.outcome.is_red()) && !said.contains("was aborted");
    if run.all("ResultSummary").iter().any(has_failed) && !is_explained {
        cases.push(broken(&said));
    }
    cases
}

fn case(result: &Element, class: &str) -> Case {
    let text = |path| result.texts(path).next().unwrap_or_default();
    let (message, trace) = (text("Output/ErrorInfo/Message"), text("Output/ErrorInfo/StackTrace"));
    let outcome = match result.attribute("outcome") {
        "Passed" => TestOutcome::Passed,
        "Failed" => failure(class, message, trace),
        "Error" | "Timeout" | "Aborted" => TestOutcome::Errored,
        _ => TestOutcome::Skipped,
    };
    let name = result.attribute("testName");
    let short = name.strip_prefix(class).and_then(|it| it.strip_prefix('.')).unwrap_or(name);
    let name = if class.is_empty() { name.to_owned() } else { format!("{class}::{short}") };
    Case::new(name, outcome, format!("{message}\n   {trace}"))
}

fn failure(class: &str, message: &str, trace: &str) -> TestOutcome {
    // These are xUnit's set-up and clean-up.
    let is_in = |method: &&str| trace.contains(&format!("at {class}.{method}("));
    let is_around = [".ctor", "InitializeAsync", "Dispose", "DisposeAsync"].iter().any(is_in);
    let thrown = THROWN.captures(message).map(|found| found.extract::<1>().1[0]);
    if is_around || OUTSIDE_THE_BODY.is_match(message) {
        TestOutcome::Broken
    } else if thrown.is_some_and(is_error_class) {
        TestOutcome::Errored
    } else {
        TestOutcome::Failed
    }
}
