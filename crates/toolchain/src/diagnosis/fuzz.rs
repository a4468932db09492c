//! Properties of the reading of a failure, on any output.

use shepherd_fuzz::{Inputs, target};

use super::telling;
use super::tests::{Host, failed};

target!(
    fuzz_diagnosis,
    every_line_given_as_evidence_was_printed,
    Inputs {
        seeds: &[
            "Error: connect ECONNREFUSED 127.0.0.1:5432\nsh: 1: tool: not found",
            "E   KeyError: 'DATABASE_URL'\ncat: '~/é b': No such file or directory",
        ],
        words: &[
            "\n",
            " ",
            "'",
            "/",
            "~/",
            "é",
            ":99999",
            "localhost",
            "EAI_AGAIN ",
            " is not set"
        ],
    }
);

fn every_line_given_as_evidence_was_printed(output: &[u8]) {
    let output = String::from_utf8_lossy(output);
    let execution = failed(&output);
    assert!(telling(&execution).len() <= 9);
    for evidence in Host::new().evidence("true", &execution) {
        assert!(evidence.line.is_none_or(|line| output.contains(&line)));
    }
}
