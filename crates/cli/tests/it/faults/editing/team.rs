//! Careless reviewers, one mistaken verifier, and verifiers that know what the files really hold.

use serde_json::{Value, json};
use shepherd_testkit::model::{Answer, ModelRequest};

use super::code::{self, BYSTANDER, EXCUSE, Line};
use super::twist::{Habit, Mistake, Twist};
use crate::faults::project::Tree;
use crate::faults::storm::Storm;
use crate::script::{findings, opinion, role};

pub(super) const BUG_TITLES: [&str; 3] = [
    "Empty input divides by zero",
    "The average of nothing raises an error",
    "No guard against a length of zero",
];
/// True, and harmless.
pub(super) const DECOY_TITLE: &str = "Whole numbers come back as a float";
const FALSE_TITLE: &str = "The input reaches a shell";
const MALFORMED_TITLE: &str = "Something else looks off";

/// How the models behave in one run.
#[derive(Clone)]
pub(super) struct Team {
    /// The files under review.
    pub(super) tree: Tree,
    pub(super) habit: Habit,
    /// The severity at which the reviewer reports the decoy, if it does.
    pub(super) decoy: Option<&'static str>,
    /// The one model that is wrong about the bug.
    pub(super) mistaken: Option<&'static str>,
    /// Picks among wordings and mistakes.
    pub(super) variant: usize,
}

impl Team {
    pub(super) fn answer(&self, storm: &Storm, request: &ModelRequest) -> (String, Answer) {
        let role = role(request);
        let answer = match role.as_str() {
            // Asked to correct its submission, it gives up.
            "correctness" if request.step() == 0 => self.review(storm, &request.turns[0].text),
            "verifier" => Answer::call("submit", self.verify(storm, request)),
            // No fixer helps, so only the person changes the files.
            "triage" | "simplify" => {
                let action = self.pick(["dismissed", "deferred"]);
                Answer::call("submit", json!({"action": action, "summary": "It looks right."}))
            }
            "validator" | "stamp" => opinion("accept"),
            _ => findings([]),
        };
        (role, answer)
    }

    fn pick<T: Copy, const N: usize>(&self, options: [T; N]) -> T {
        options[self.variant % N]
    }

    fn review(&self, storm: &Storm, prompt: &str) -> Answer {
        let Some(bug) = code::bug(&self.tree).filter(|bug| prompt.contains(&bug.text)) else {
            return findings([]);
        };
        storm.twist(Twist::Reviewer(self.habit));
        let claim = |title: &str, severity: &str| {
            json!({
                "path": bug.path, "line": bug.number, "quote": bug.text, "severity": severity,
                "title": title, "body": "Follow the input to this line.",
            })
        };
        let [title, rewordings @ ..] = BUG_TITLES;
        let mut right = claim(title, storm.pick("severity", ["high", "high", "critical"]));
        let mut claims = match self.habit {
            Habit::Diligent => vec![right],
            Habit::Lazy => Vec::new(),
            Habit::Rewords => vec![claim(self.pick(rewordings), "high")],
            Habit::Misquotes => {
                right["quote"] = json!("return sum(numbers) / count(numbers)");
                vec![right]
            }
            Habit::AddsFalseWorseClaim => vec![claim(FALSE_TITLE, "critical"), right],
            Habit::AddsMalformedClaim => {
                vec![json!({"title": MALFORMED_TITLE, "line": "near", "severity": 7}), right]
            }
        };
        claims.extend(self.decoy.map(|severity| claim(DECOY_TITLE, severity)));
        findings(claims)
    }

    fn verify(&self, storm: &Storm, request: &ModelRequest) -> Value {
        let prompt = request.turns[0].text.as_str();
        let (question, nearby) = prompt.split_once("findings are nearby").unwrap_or((prompt, ""));
        // What comes before it may name findings that were dismissed.
        let question = question.split_once("The claim, of").map_or(question, |it| it.1);
        let is_about = |title: &&str| question.contains(title);
        let is_dismissed = question.contains("a person dismissed the claim");
        let division = &code::divisions(&self.tree)[0];
        if is_about(&DECOY_TITLE) {
            return verdict(if is_dismissed { "refuted" } else { "confirmed" }, division);
        }
        let is_excused = is_dismissed && !code::lines_with(&self.tree, EXCUSE).is_empty();
        let is_true = BUG_TITLES.iter().any(is_about) && !is_excused;
        let Some(bug) = code::bug(&self.tree).filter(|_| is_true) else {
            return verdict("refuted", division);
        };
        let mut confirmed = verdict("confirmed", &bug);
        if self.mistaken != Some(request.model.as_str()) {
            confirmed["same_as"] = json!(BUG_TITLES.iter().find_map(|it| id_of(it, nearby)));
            return confirmed;
        }
        let mistake = match id_of(DECOY_TITLE, nearby) {
            _ if is_dismissed => Mistake::UpholdsDismissal,
            Some(_) if self.pick([true, true, false]) => Mistake::CallsItTheDecoy,
            _ => self.pick([Mistake::Refutes, Mistake::Lowers]),
        };
        storm.twist(Twist::Verifier(mistake));
        match mistake {
            Mistake::Lowers => confirmed["severity"] = json!("low"),
            Mistake::CallsItTheDecoy => confirmed["same_as"] = json!(id_of(DECOY_TITLE, nearby)),
            Mistake::Refutes | Mistake::UpholdsDismissal => {
                return verdict("refuted", &code::lines_with(&self.tree, BYSTANDER)[0]);
            }
        }
        confirmed
    }
}

fn verdict(verdict: &str, line: &Line) -> Value {
    json!({"verdict": verdict, "reason": "I read it.", "quote": line.text, "path": line.path})
}

/// The id of the finding with this title, in a list whose entries start with `ID at PLACE:`.
fn id_of<'a>(title: &str, list: &'a str) -> Option<&'a str> {
    let (before, _) = list.split_once(title)?;
    before.lines().rev().find_map(|line| Some(line.split_once(" at ")?.0))
}
