//! Properties of the readers of test results, on any output and any report.

use shepherd_fuzz::{Inputs, parts, target};

use super::tests::{CTEST, SAMPLES};
use super::{Found, Sources, TestOutcome, libtest};

target!(
    fuzz_test_results,
    |input| {
        let [text] = parts(input);
        let text = text.to_string();
        let reports = [
            Sources::default(),
            Sources { hooked: text.clone(), go: vec![text.clone()], ..Sources::default() },
            Sources { trx: vec![text.clone()], ..Sources::default() },
            Sources { ctest: [("build".to_owned(), text.clone())].into(), ..Sources::default() },
            Sources { junit: vec![("r.xml".to_owned(), text.clone())], ..Sources::default() },
        ];
        for sources in reports {
            let output = if sources.ctest.is_empty() { &text } else { CTEST };
            let mut found = Found::in_all(output, &sources);
            for case in &mut found.cases {
                libtest::place(case, Some("web"), |_| Some(text.clone()));
            }
            let (cases, has_unnamed) = (found.cases.len(), found.unnamed.ran() > 0);
            let Some((results, count)) = found.named(str::to_owned) else { continue };
            assert_eq!(results.0.len(), cases, "no test takes another's place");
            assert!(has_unnamed || count.failed as usize == results.red().count());
            let passed = results.0.values().filter(|it| it.outcome == TestOutcome::Passed).count();
            let words = ["ok", "OK", "pass", "Passed", "PASS", "LEAK", "FLAKY", "testcase"];
            let said: usize = words.iter().map(|word| text.matches(word).count()).sum();
            assert!(passed <= said, "each pass was printed");
        }
    },
    Inputs {
        seeds: &SAMPLES,
        words: &[
            "\n",
            "    ",
            "é",
            "0",
            "99999999999999999999",
            "1..2\n",
            "not ok 1 - a\n",
            "  ---\n",
            " # SKIP",
            "running 1 test\n",
            "failures:\n",
            "test a ... ",
            "</testsuite>",
            "<failure>",
            "&amp;",
        ],
    }
);
