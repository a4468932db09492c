//! What a validator is told to look at, and when it must be a second model. No I/O.

use crate::Risk;

/// What is known of a patch that the guard and the checks have passed.
#[derive(Default)]
pub struct Evidence<'a> {
    pub risks: Vec<Risk>,
    /// A fixer can add a doubt, and never take one away.
    pub fixers_risk: Option<&'a str>,
    pub disputed: bool,
    pub tests_passed: bool,
    pub policy_check_passed: bool,
    /// For a finding from a check, whether that check now passes.
    pub own_check_passed: Option<bool>,
    pub proved: bool,
    /// It changes the flagged lines, or some near them.
    pub reaches_the_finding: bool,
}

pub struct Doubts {
    pub reasons: Vec<String>,
    /// A fresh context of the patch's author will not do.
    pub need_a_second_model: bool,
}

pub fn doubts(evidence: &Evidence) -> Doubts {
    let mut doubts: Vec<_> = evidence
        .risks
        .iter()
        .map(|risk| format!("it touches {} in {}", risk.area, risk.path))
        .collect();
    doubts.extend(evidence.fixers_risk.map(|risk| format!("its author sees a risk: {risk}")));
    let need_a_second_model = !doubts.is_empty();
    if evidence.disputed {
        doubts.push("models disagreed about the finding".to_owned());
    }
    // That the code still compiles and lints says nothing of how it behaves.
    if !evidence.own_check_passed.unwrap_or(evidence.tests_passed || evidence.policy_check_passed) {
        doubts.push("none of the project's checks tests it".to_owned());
    } else if !(evidence.reaches_the_finding
        || evidence.proved
        || evidence.own_check_passed.is_some())
    {
        doubts.push("it leaves the flagged code alone, and no test shows that it helps".to_owned());
    }
    Doubts { reasons: doubts, need_a_second_model }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tested() -> Evidence<'static> {
        Evidence { tests_passed: true, reaches_the_finding: true, ..Evidence::default() }
    }

    #[test]
    fn each_gap_in_the_evidence_is_a_doubt_and_only_a_risk_needs_a_second_model() {
        assert!(doubts(&tested()).reasons.is_empty());
        let gaps = [
            Evidence { tests_passed: false, proved: true, ..tested() },
            Evidence { own_check_passed: Some(false), ..tested() },
            Evidence { reaches_the_finding: false, ..tested() },
            Evidence { disputed: true, ..tested() },
            Evidence { fixers_risk: Some("callers"), ..tested() },
        ];
        let doubts =
            gaps.map(|it| doubts(&it)).map(|it| (it.reasons.len(), it.need_a_second_model));
        assert_eq!(doubts, [false, false, false, false, true].map(|it| (1, it)));
    }
}
