//! The wording of answers to people. All of it is Markdown that is safe as it stands.

use shepherd_forge::markup::{code_block, code_span, inert};
use shepherd_ledger::{Finding, Place, Status, Verification};
use shepherd_policy::FixMode;
use shepherd_text::shorten;

use crate::report::markdown::line;

const MAX_QUOTE_CHARS: usize = 800;

pub(super) const DISMISSED: &str = "Dismissed, until this code changes. To spare later pull requests \
    the same finding, write `/shepherd remember RULE`, which proposes the rule for `REVIEW.md`.";
pub(super) const LAST: &str = "That was my last answer on this pull request. Commands still work.";
pub(super) const ONLY_THE_TEAM: &str = "only the author and people with write access can ask";

pub(super) fn no_effect(reason: &str) -> String {
    format!("That command had no effect: {}.", line(reason))
}

pub(super) fn help(mode: FixMode) -> String {
    let fixing = match mode {
        FixMode::Suggest => "",
        FixMode::Local | FixMode::Push => {
            "| `/shepherd fix [WISHES]` | Has a finding fixed | Write access |\n\
             | `/shepherd apply` | Commits a patch that was held back | Write access |\n"
        }
    };
    format!(
        "| Write | What it does | Who may |\n|---|---|---|\n\
         | `/shepherd ask QUESTION` | Answers a question about this change | The author, or write access |\n\
         | `/shepherd explain` | Explains a finding, or the whole change | The author, or write access |\n\
         | `/shepherd dismiss REASON` | Sets a wrong finding aside | Write access |\n\
         {fixing}\
         | `/shepherd remember RULE` | Proposes a rule for `REVIEW.md` | Write access |\n\
         | `/shepherd run` | Starts a run | Write access |\n\n\
         Outside a finding's thread, put its id after the verb. In its thread you can also just reply."
    )
}

/// What a person can do about a finding that is left to them.
pub(super) fn ways_out(mode: FixMode) -> String {
    let fix = if mode == FixMode::Suggest { "" } else { ", or `/shepherd fix` has it fixed" };
    format!(
        "It is yours to decide. With write access, `/shepherd dismiss REASON` sets it aside{fix}."
    )
}

/// What comes next for a finding that a person agrees with.
pub(super) fn agreed(finding: Option<&Finding>, will_fix: bool) -> &'static str {
    match finding.map(|it| it.is_unresolved()) {
        Some(true) if will_fix => "Thanks. I will try to fix it.",
        Some(true) => "Thanks. This closes once a push has fixed it.",
        _ => "Thanks.",
    }
}

/// For a finding that no verifier's word could close.
pub(super) fn stands_on_a_run(finding: &Finding) -> String {
    let shown_by = finding.repro.as_ref().map(|repro| {
        let test = code_span(&shorten(repro.names.first().unwrap_or(&repro.command), 200));
        format!(" {test} fails on this code. If that is meant, the test is wrong.")
    });
    let evidence = line(&finding.evidence());
    format!(
        "This one does not rest on a model's opinion: {evidence}.{}",
        shown_by.unwrap_or_default()
    )
}

/// `finding` is as the verifiers left it, and `reason` is the last one's.
pub(super) fn weighed(finding: &Finding, reason: &str, evidence: Option<&Place>) -> String {
    let opening = match (finding.status, &finding.verification) {
        (Status::Refuted | Status::Fixed, _) => "You are right, and I withdraw this.".to_owned(),
        (_, Verification::Undecided { .. }) => "I could not settle this from the code.".to_owned(),
        _ => {
            format!("I checked that against the code, and it still holds, as {}.", finding.severity)
        }
    };
    let code = evidence.map(|place| {
        let at = code_span(&format!("{}:{}", place.path, place.line));
        format!("\n\n{at}\n\n{}", code_block("", &shorten(&place.quote, MAX_QUOTE_CHARS)))
    });
    format!("{opening}\n\n{}{}", inert(reason), code.unwrap_or_default())
}
