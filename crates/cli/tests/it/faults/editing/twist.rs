//! Everything that people and models do to make a finding get lost.

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Twist {
    Person(Step),
    Reviewer(Habit),
    Verifier(Mistake),
}

/// What a person does between two runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Step {
    RenameVariables,
    RenameFunction,
    SplitLines,
    MoveWithinFile,
    MoveToOtherFile,
    RenameFile,
    EditComment,
    EditDocstring,
    AddTwin,
    /// Fixes the copy, and leaves the original.
    FixTwin,
    Fix,
    TakeFixBack,
    Rebase,
    NewBranch,
    NarrowBase,
    /// Dismisses a harmless claim on the bug's line.
    DismissDecoy,
    /// Dismisses the bug for a good reason, and then makes that reason untrue.
    OutgrowDismissal,
}

/// What a reviewer does in one run, if it is shown the bug.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Habit {
    Diligent,
    Lazy,
    Rewords,
    Misquotes,
    AddsFalseWorseClaim,
    AddsMalformedClaim,
}

/// What the one mistaken verifier says of the bug.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mistake {
    Refutes,
    Lowers,
    CallsItTheDecoy,
    UpholdsDismissal,
}

impl Step {
    pub(super) const ALL: [Self; 17] = [
        Self::RenameVariables,
        Self::RenameFunction,
        Self::SplitLines,
        Self::MoveWithinFile,
        Self::MoveToOtherFile,
        Self::RenameFile,
        Self::EditComment,
        Self::EditDocstring,
        Self::AddTwin,
        Self::FixTwin,
        Self::Fix,
        Self::TakeFixBack,
        Self::Rebase,
        Self::NewBranch,
        Self::NarrowBase,
        Self::DismissDecoy,
        Self::OutgrowDismissal,
    ];
}

impl Habit {
    /// Those that report the bug.
    pub(super) const REPORTING: [Self; 5] = [
        Self::Diligent,
        Self::Rewords,
        Self::Misquotes,
        Self::AddsFalseWorseClaim,
        Self::AddsMalformedClaim,
    ];
}

impl Mistake {
    const ALL: [Self; 4] =
        [Self::Refutes, Self::Lowers, Self::CallsItTheDecoy, Self::UpholdsDismissal];
}

impl Twist {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        let habits = Habit::REPORTING.into_iter().chain([Habit::Lazy]);
        (Step::ALL.into_iter().map(Self::Person))
            .chain(habits.map(Self::Reviewer))
            .chain(Mistake::ALL.map(Self::Verifier))
    }
}
