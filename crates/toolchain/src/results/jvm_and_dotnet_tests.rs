//! The reports of Java's and .NET's runners, shortened.

use super::TestOutcome::{self, Broken, Errored, Failed, Passed, Skipped};
use super::{junit, trx};
use crate::complaints::mentions;

pub(super) const TRX: &str = "\u{feff}<TestRun xmlns='urn:trx'><Results>
<UnitTestResult testId='1' testName='Shop.CartTests.Adds(n: 1.5)' outcome='Passed' />
<UnitTestResult testId='1' testName='Later' outcome='NotExecuted' />
<UnitTestResult testId='1' testName='Rows' outcome='Failed'><InnerResults>
  <UnitTestResult testName='Rows (1)' outcome='Passed' />
  <UnitTestResult testName='Rows (0)' outcome='Failed'><Output><ErrorInfo>
    <Message>System.DivideByZeroException : 1 &lt; 2</Message>
    <StackTrace>   at Shop.Cart.Mean(Int32 n) in /_/src/My Shop/Cart.cs:line 5</StackTrace>
  </ErrorInfo></Output></UnitTestResult>
</InnerResults></UnitTestResult></Results>
<TestDefinitions><UnitTest id='1'><TestMethod className='Shop.CartTests, Shop' /></UnitTest></TestDefinitions>
<ResultSummary outcome='Failed'><RunInfos><RunInfo><Text>Rows [FAIL]</Text></RunInfo></RunInfos></ResultSummary>
</TestRun>";

fn outcomes(xml: &str) -> Vec<(String, TestOutcome)> {
    trx::read(xml).into_iter().map(|case| (case.name, case.outcome)).collect()
}

#[test]
fn trx_names_each_test_and_row_by_its_class() {
    let expected =
        [("Adds(n: 1.5)", Passed), ("Later", Skipped), ("Rows (1)", Passed), ("Rows (0)", Errored)];
    assert_eq!(outcomes(TRX), expected.map(|(name, it)| (format!("Shop.CartTests::{name}"), it)));
    let detail = &trx::read(TRX)[3].detail;
    assert!(detail.contains("1 < 2"));
    assert_eq!(mentions(detail), [("src/My Shop/Cart.cs".to_owned(), 5)]);
}

#[test]
fn trx_tells_assertions_from_errors_and_from_set_up() {
    for (message, expected) in [
        ("Assert.Equal() Failure: Values differ", Failed),
        ("Expected: 3\n But was: 2", Failed),
        ("Shouldly.ShouldAssertException : total should be 3", Failed),
        ("Test method A.B threw exception: \nSystem.FormatException: no", Errored),
        ("OneTimeSetUp: System.FormatException : no", Broken),
        ("Initialization method A.Up threw exception. System.FormatException: no", Broken),
        ("System.FormatException : no\n at Shop.CartTests..ctor()", Broken),
    ] {
        let (message, frame) = message.split_at(message.find(" at ").unwrap_or(message.len()));
        let xml = TRX.replace("System.DivideByZeroException : 1 &lt; 2", message);
        let xml = xml.replace("<StackTrace>", &format!("<StackTrace>{frame}"));
        assert_eq!(outcomes(&xml)[3].1, expected, "{message}");
    }
}

#[test]
fn a_trx_run_that_stops_short_is_broken() {
    let aborted = TRX.replace("Rows [FAIL]", "The active test run was aborted.");
    let unexplained = TRX.replace("(0)' outcome='Failed'", "(0)' outcome='Passed'");
    for xml in [&aborted, &unexplained, &TRX[..200], &"<TestRun>".repeat(100_000)] {
        assert_eq!(outcomes(xml).pop(), Some(("dotnet test".to_owned(), Broken)));
    }
}

fn failure(name: &str, class: &str, frames: &[&str]) -> super::Case {
    let trace: String = frames.iter().map(|frame| format!("\n\tat {frame}")).collect();
    let xml = format!(
        "<testsuite><testcase classname='shop.CartTest' name='{name}'>\
         <failure type='{class}'><![CDATA[{class}{trace}]]></failure></testcase></testsuite>"
    );
    junit::read("r.xml", &xml).remove(0)
}

const CODE: &str = "app//shop.Cart$Line.mean(Cart.java:7)";
const BODY: &str = "shop.CartTest.lambda$adds$0(CartTest.java:3)";
const SET_UP: &str = "shop.CartTest.prepare(CartTest.java:2)";
const REFLECTION: &str = "java.base/java.lang.reflect.Method.invoke(Method.java:569)";

#[test]
fn a_java_trace_tells_set_up_from_the_body() {
    let junit4 =
        "org.junit.internal.runners.statements.RunBefores.invokeMethod(RunBefores.java:33)";
    let around = "org.junit.internal.runners.statements.RunBefores.evaluate(RunBefores.java:26)";
    let junit5 = "org.junit.jupiter.engine.descriptor.X.invokeBeforeEachMethods(X.java:171)";
    let (assertion, error) = ("java.lang.AssertionError", "java.lang.ArithmeticException");
    for (name, class, frames, expected) in [
        ("adds", assertion, &[BODY, REFLECTION, around][..], Failed),
        ("adds()", error, &[CODE, BODY, REFLECTION], Errored),
        ("adds two items", assertion, &[BODY, REFLECTION], Failed),
        ("adds two items", assertion, &[SET_UP, REFLECTION, junit5], Broken),
        ("adds[0]", error, &[CODE, SET_UP, junit4], Broken),
        ("adds()", error, &[CODE, SET_UP, REFLECTION], Broken),
        ("initializationError", error, &[CODE], Broken),
        ("", error, &[CODE], Broken),
    ] {
        assert_eq!(failure(name, class, frames).outcome, expected, "{name}: {frames:?}");
    }
}

#[test]
fn a_java_trace_names_files_by_package_and_loses_the_runners_frames() {
    let library = "java.base/java.util.Objects.hash(Objects.java:9)";
    let kotlin = "shop.PriceKt.round(Price.kt:4)";
    let case = failure("adds", "E", &[library, kotlin, CODE, BODY, REFLECTION]);
    let expected = [
        ("java/util/Objects.java", 9),
        ("Price.kt", 4),
        ("shop/Cart.java", 7),
        ("shop/CartTest.java", 3),
    ];
    assert_eq!(mentions(&case.detail), expected.map(|(path, line)| (path.to_owned(), line)));
}
