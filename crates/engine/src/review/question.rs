//! What a verifier is shown: one claim, and the code as it is now.

use shepherd_code::sources::Sources;
use shepherd_ledger::{Anchor, Claim, Event, Finding};
use shepherd_repo::Result;
use shepherd_text::{quoted, shorten};

use crate::prompt::instructions::{self, Instruction};
use crate::prompt::view::View;

const MAX_INSTRUCTION_CHARS: usize = 4_000;
const MAX_OTHER_CLAIM_CHARS: usize = 600;

pub(super) struct Question<'a> {
    pub(super) claim: &'a Claim,
    pub(super) finding: &'a Finding,
    /// A person's dismissal of the code as it was. The question is then whether its reason holds.
    pub(super) dismissal: Option<&'a Event>,
    /// Findings that may be the same bug.
    pub(super) neighbours: &'a [Finding],
    /// A fixer's case against the claim.
    pub(super) objection: Option<&'a str>,
}

impl Question<'_> {
    /// The part of the prompt that the verifiers of one piece of code share.
    pub(super) fn code(&self, instructions: &[Instruction], sources: &Sources) -> Result<String> {
        let (change, place) = (&sources.change, self.finding.place.as_ref());
        let (mut text, _) = instructions::render(
            instructions,
            &Vec::from_iter(place.map(|it| &it.path)),
            MAX_INSTRUCTION_CHARS,
        );
        let mut is_in_sight = false;
        if let Some(place) = place {
            let source = sources.head_or_empty(&place.path)?;
            let scope = source.scopes().find(&self.finding.scope);
            // If the function is back as the base has it, the work on it may have gone elsewhere.
            let before = sources.in_snapshot(&change.base, &place.path)?;
            let is_changed = before.scopes().find(&self.finding.scope).is_none();
            is_in_sight = self.claim.causes.is_empty()
                && scope.is_some_and(|it| {
                    self.finding.is_as_quoted || it.function.is_some() && is_changed
                });
            text += &View::around(&place.path, place.line..=place.end_line, sources)?.text();
        }
        if is_in_sight || place.is_some() && self.finding.origin.is_detector() {
            return Ok(text);
        }
        // The place is a poor guess or the cause is elsewhere, so the rest of the change is shown.
        Ok(text + &View::of_the_change_behind(self.finding, sources)?)
    }

    pub(super) fn text(&self) -> String {
        let Self { claim, finding, .. } = self;
        let mut text =
            format!("The claim, of {} severity, from the {} lens", finding.severity, finding.lens);
        if let Some(place) =
            finding.place.as_ref().filter(|_| finding.is_as_quoted).or(claim.place.as_ref())
        {
            let about = match place.anchor {
                _ if !finding.is_as_quoted => "this code, as it was then",
                Anchor::Quoted => "this code",
                Anchor::Removed => "this code, which the change removed",
                Anchor::Claimed => {
                    "this line, though the code that the reviewer quoted is not in the file"
                }
            };
            text += &format!(
                ", is about {}:{}, {about}:\n{}\nIt says",
                place.path,
                place.line,
                quoted(&place.quote)
            );
        }
        text += &format!(":\n{}", quoted(&format!("{}\n{}", finding.title, finding.body)));
        if finding.scope != claim.scope {
            text += "\nThe code may differ from what the reviewer saw. If it has been edited, judge it as it is \
                     now: the problem may have been fixed, or only rewritten, renamed or moved to another file.\n";
        }
        if let Some(dismissal) = self.dismissal {
            text += &format!(
                "\nBefore that edit, a person dismissed the claim for this reason:\n{}\
                 Do not weigh their decision. Say whether their reason still holds for the code as it \
                 is now: `refuted` if it does, or if the problem is gone; `confirmed` if the edit has \
                 made it untrue.\n",
                quoted(&dismissal.reason)
            );
        }
        if let Some(objection) = self.objection {
            text += &format!(
                "\nAnother model, asked to fix it, holds that the claim is wrong:\n{}",
                quoted(objection)
            );
        }
        if !self.neighbours.is_empty() {
            text += "\nThese other findings are nearby. Your verdict is on the claim above alone. If one of \
                     them is the very same bug, so that neither could be fixed without the other, give its id as `same_as`.\n";
        }
        for other in self.neighbours {
            let words = shorten(&format!("{}\n{}", other.title, other.body), MAX_OTHER_CLAIM_CHARS);
            text += &format!("{} at {}:\n{}", other.id, other.location(), quoted(&words));
            if let Some(dismissal) = other.resolution.as_ref().filter(|_| !other.is_unresolved()) {
                text += &format!(
                    "A person dismissed that one, so naming it lets this claim pass. Name it only \
                     if their reason is true of the code as it is now:\n{}",
                    quoted(&dismissal.reason)
                );
            }
        }
        text
    }
}
