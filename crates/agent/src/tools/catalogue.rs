//! Every tool, and the one function that says which are on offer.

use strum::{IntoStaticStr, VariantArray};

use crate::name::spelled_by_name;

/// A group of tools that `toolSets` switches together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum ToolSet {
    /// Always on.
    Core,
    EditPlus,
    Git,
    Net,
}

spelled_by_name!(ToolSet, "tool set");

impl ToolSet {
    pub const ALL: [Self; 4] = [Self::Core, Self::EditPlus, Self::Git, Self::Net];
    /// The sets that are on when the config names none.
    pub const DEFAULT: [Self; 3] = [Self::Core, Self::EditPlus, Self::Git];
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Tool {
    ReadFile,
    WriteFile,
    EditFile,
    Glob,
    Grep,
    /// Only in a review.
    References,
    Bash,
    ReadManyFiles,
    MultiEdit,
    ApplyPatch,
    ListDir,
    GitStatus,
    GitDiff,
    GitLog,
    GitShow,
    GitBlame,
    WebFetch,
    Task,
    Ask,
    TodoWrite,
    Remember,
    Recall,
    Forget,
    /// Ends a role's turn. Its description and schema are handed in.
    Submit,
}

spelled_by_name!(Tool, "tool");

/// What a tool can touch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    Reads,
    Edits,
    Runs,
    Fetches,
    /// Only the agent's own state: subagents, questions, tasks, notes, the result.
    Coordinates,
}

impl Tool {
    /// In the order that they go on the wire.
    pub const ALL: &[Self] = Self::VARIANTS;

    fn entry(self) -> (Option<ToolSet>, Effect) {
        use Effect::{Coordinates, Edits, Fetches, Reads, Runs};
        use ToolSet::{Core, EditPlus, Git, Net};
        match self {
            Self::ReadFile | Self::Glob | Self::Grep | Self::References => (Some(Core), Reads),
            Self::WriteFile | Self::EditFile => (Some(Core), Edits),
            Self::Bash => (Some(Core), Runs),
            Self::ReadManyFiles | Self::ListDir => (Some(EditPlus), Reads),
            Self::MultiEdit | Self::ApplyPatch => (Some(EditPlus), Edits),
            Self::GitStatus | Self::GitDiff | Self::GitLog | Self::GitShow | Self::GitBlame => {
                (Some(Git), Reads)
            }
            Self::WebFetch => (Some(Net), Fetches),
            Self::Task
            | Self::Ask
            | Self::TodoWrite
            | Self::Remember
            | Self::Recall
            | Self::Forget
            | Self::Submit => (None, Coordinates),
        }
    }

    /// `None` for the tools that `toolSets` does not switch.
    pub fn set(self) -> Option<ToolSet> {
        self.entry().0
    }

    /// Whether a call to it can change files.
    pub fn can_write(self) -> bool {
        matches!(self.effect(), Effect::Edits | Effect::Runs)
    }

    pub(crate) fn effect(self) -> Effect {
        self.entry().1
    }
}

/// Whose conversation this is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Position {
    Main,
    Subagent,
    /// A runner of the review engine.
    Role,
}

/// Everything that decides which tools are on offer.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Capabilities<'a> {
    pub position: Position,
    pub sets: &'a [ToolSet],
    pub read_only: bool,
    /// A person can answer questions and approvals.
    pub attended: bool,
    pub shell: bool,
    pub git: bool,
    /// The files are those of a change under review.
    pub snapshot: bool,
    pub notes: bool,
}

/// The tools on offer. The wire, the prompt, `/tools` and the dispatcher all read this.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Offer {
    pub tools: Vec<Tool>,
    /// `task` may start a worker.
    pub workers: bool,
    /// `bash` may ask to leave the sandbox.
    pub escalation: bool,
}

impl Offer {
    pub(crate) fn new(can: Capabilities<'_>) -> Self {
        let main = can.position == Position::Main;
        let offered = |tool: &Tool| {
            let switched_on = match tool.set() {
                None | Some(ToolSet::Core) => true,
                Some(ToolSet::Git) => can.git && can.sets.contains(&ToolSet::Git),
                Some(set) => can.sets.contains(&set),
            };
            let permitted = match (tool.effect(), tool) {
                (_, Tool::References) => can.snapshot,
                (Effect::Reads, _) => true,
                (Effect::Edits, _) => !can.read_only,
                (Effect::Runs, _) => !can.read_only && can.shell,
                (_, Tool::Submit) => can.position == Position::Role,
                (_, Tool::Ask) => main && can.attended,
                (_, Tool::Recall) => main && can.notes,
                // A note reaches later sessions, which a change under review must not do.
                (_, Tool::Remember | Tool::Forget) => main && can.notes && !can.read_only,
                (Effect::Fetches | Effect::Coordinates, _) => main,
            };
            switched_on && permitted
        };
        Self {
            tools: Tool::ALL.iter().copied().filter(offered).collect(),
            workers: main && can.attended && !can.read_only,
            escalation: can.attended,
        }
    }

    #[cfg(test)]
    pub(crate) fn has(&self, tool: Tool) -> bool {
        self.tools.contains(&tool)
    }

    pub(crate) fn names(&self, wanted: impl Fn(Tool) -> bool) -> Vec<&'static str> {
        self.tools.iter().copied().filter(|tool| wanted(*tool)).map(Tool::name).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every combination of the switches, as the main agent.
    fn every_parent() -> impl Iterator<Item = Capabilities<'static>> {
        let sets: [&[ToolSet]; 3] = [&[], &ToolSet::DEFAULT, &ToolSet::ALL];
        sets.into_iter().flat_map(|sets| {
            (0..32).map(move |bits| Capabilities {
                position: Position::Main,
                sets,
                read_only: bits & 1 != 0,
                attended: bits & 2 != 0,
                shell: bits & 4 != 0,
                git: bits & 8 != 0,
                snapshot: false,
                notes: bits & 16 != 0,
            })
        })
    }

    #[test]
    fn a_subagent_never_holds_more_than_its_parent_nor_task_or_web_fetch() {
        for parent in every_parent() {
            let child = Offer::new(Capabilities { position: Position::Subagent, ..parent });
            assert!(child.tools.iter().all(|tool| Offer::new(parent).has(*tool)), "{parent:?}");
            assert!(!child.has(Tool::Task) && !child.has(Tool::WebFetch) && !child.workers);
        }
    }

    #[test]
    fn no_setting_gives_a_read_only_variant_a_way_to_write() {
        for can in every_parent().filter(|can| can.read_only) {
            let offer = Offer::new(can);
            let writers = offer.names(Tool::can_write);
            assert!(writers.is_empty() && !offer.workers, "{can:?}");
        }
    }

    #[test]
    fn nothing_that_waits_for_a_person_is_offered_unattended() {
        for can in every_parent().filter(|can| !can.attended) {
            let offer = Offer::new(can);
            assert!(!offer.has(Tool::Ask) && !offer.workers && !offer.escalation, "{can:?}");
        }
    }
}
