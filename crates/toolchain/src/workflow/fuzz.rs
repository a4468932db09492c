//! Properties of the readers of workflows and their expressions, on any text.

use serde_json::json;
use shepherd_fuzz::{Inputs, parts, target};

use super::tests::{CI, MATRIX};
use super::{Job, Workflow, expression};

/// No seed or word holds it.
const ONLY_IN_THE_NAME: &str = "\u{10fffd}";

target!(
    fuzz_workflows,
    |input| {
        let [text, name] = parts(input);
        let unchanged = expression::filled(&name, &json!({"matrix": {"a": 1}}));
        assert!(name.contains(expression::START) || unchanged.as_ref() == Some(&name));

        let workflow = Workflow::parse("ci.yml", &text);
        workflow.jobs().for_each(|job| drop((job.containers(), job.steps())));
        let jobs = workflow.jobs_called(&format!("test ({name}{ONLY_IN_THE_NAME})"));
        for step in jobs.iter().flat_map(Job::steps) {
            assert!(!step.command.contains(ONLY_IN_THE_NAME) || text.contains(ONLY_IN_THE_NAME));
        }
    },
    Inputs {
        seeds: &[CI, MATRIX, "\x1f${{ !(matrix['a'] == 1) || format('{0}{{', 'b') }}"],
        words: &["${{", "}}", "matrix.", "(", ")", "[", "]", "'", "&&", "==", ", ", "é", "\n"],
    }
);
