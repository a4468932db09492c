//! The flagged code in every form that a person gives it, and whether some files have its bug.

use std::collections::BTreeMap;

use super::twist::Step;
use crate::faults::project::{SOURCE, Tree};
use crate::fixture::LADDER;

/// Real code that has nothing to do with the bug.
pub(super) const BYSTANDER: &str = "return max(values, default=0)";
/// While the function says this, the person's reason for dismissing its bug holds.
pub(super) const EXCUSE: &str = "Only the nightly job calls this, and never with an empty list.";

/// What a line that divides looks like once it is safe.
const GUARD: &str = " or 1)";

/// The default branch, which has no division yet.
pub(super) fn project() -> Tree {
    let policy = format!("{LADDER}stamp: {{approve: true}}\n");
    Tree::of([(".shepherd/config.yml".to_owned(), policy), (SOURCE.to_owned(), older_code())])
}

fn older_code() -> String {
    let constants: String = (0..12).map(|number| format!("SIZE_{number} = {number}\n")).collect();
    format!("{constants}\n\ndef largest(values):\n    {BYSTANDER}\n")
}

/// A line of the files.
#[derive(Clone)]
pub(super) struct Line {
    pub(super) path: String,
    pub(super) number: usize,
    pub(super) text: String,
}

pub(super) fn lines_with(tree: &Tree, part: &str) -> Vec<Line> {
    let lines = tree.files().into_iter().flat_map(|(path, text)| {
        let hits = text.lines().zip(1..).filter(|(text, _)| text.contains(part));
        hits.map(|(text, number)| Line { path: path.into(), number, text: text.trim().into() })
    });
    lines.collect()
}

pub(super) fn divisions(tree: &Tree) -> Vec<Line> {
    lines_with(tree, " / ")
}

/// A division by a length that may be zero. It is read from the files, not from what was done to them.
pub(super) fn bug(tree: &Tree) -> Option<Line> {
    divisions(tree).into_iter().find(|line| !line.text.contains(GUARD))
}

/// Each number is that of the edit which last changed that part.
#[derive(Clone, Default)]
struct Function {
    name: usize,
    variables: usize,
    comment: usize,
    docstring: usize,
    is_split: bool,
    is_excused: bool,
    is_fixed: bool,
    /// `None` is the file that has the older code.
    file: Option<String>,
    is_on_top: bool,
}

impl Function {
    fn text(&self) -> String {
        let Self { name, variables, comment, docstring, .. } = self;
        let (xs, total) = (format!("xs{variables}"), format!("total{variables}"));
        let mut lines = vec![format!("\"\"\"The average, in wording {docstring}.\"\"\"")];
        lines.extend(self.is_excused.then(|| format!("# {EXCUSE}")));
        lines.extend([format!("# Add them up, take {comment}."), format!("{total} = sum({xs})")]);
        lines.extend(self.is_split.then(|| format!("size = len({xs})")));
        let size = if self.is_split { "size".to_owned() } else { format!("len({xs})") };
        let size = if self.is_fixed { format!("({size}{GUARD}") } else { size };
        lines.push(format!("return {total} / {size}"));
        format!("def mean{name}({xs}):\n    {}\n", lines.join("\n    "))
    }
}

pub(super) struct Code {
    edits: usize,
    /// The file that has the older code.
    home: String,
    original: Function,
    /// It has the bug only while the original does, since nobody need have reported its own.
    twin: Option<Function>,
}

impl Code {
    pub(super) fn new() -> Self {
        Self { edits: 0, home: SOURCE.to_owned(), original: Function::default(), twin: None }
    }

    pub(super) fn allows(&self, step: Step) -> bool {
        let is_fixed = self.original.is_fixed;
        match step {
            Step::AddTwin => self.twin.is_none(),
            Step::FixTwin => self.twin.as_ref().is_some_and(|twin| !twin.is_fixed),
            Step::TakeFixBack => is_fixed,
            Step::Fix | Step::DismissDecoy => !is_fixed,
            // A dismissal might be of the twin, whose reason would go on holding.
            Step::OutgrowDismissal => !is_fixed && self.twin.is_none(),
            _ => true,
        }
    }

    pub(super) fn edit(&mut self, step: Step, dice: &mut fastrand::Rng) {
        self.edits += 1;
        let (number, original) = (self.edits, &mut self.original);
        let new_file = format!("stats_{number}.py");
        match step {
            Step::RenameVariables => original.variables = number,
            Step::RenameFunction => original.name = number,
            Step::SplitLines => original.is_split ^= true,
            Step::MoveWithinFile => {
                (original.file, original.is_on_top) = (None, !original.is_on_top)
            }
            Step::MoveToOtherFile => original.file = Some(new_file),
            Step::RenameFile => *original.file.as_mut().unwrap_or(&mut self.home) = new_file,
            Step::EditComment | Step::DismissDecoy => original.comment = number,
            Step::EditDocstring => original.docstring = number,
            Step::AddTwin => {
                let (file, is_on_top) = (dice.bool().then_some(new_file), dice.bool());
                self.twin = Some(Function { file, is_on_top, ..original.clone() });
            }
            Step::FixTwin => self.twin.iter_mut().for_each(|twin| twin.is_fixed = true),
            Step::Fix => self.twin.iter_mut().chain([original]).for_each(|it| it.is_fixed = true),
            Step::TakeFixBack => original.is_fixed = false,
            Step::OutgrowDismissal => original.is_excused ^= true,
            Step::Rebase | Step::NewBranch | Step::NarrowBase => {}
        }
    }

    /// The source files.
    pub(super) fn files(&self) -> BTreeMap<String, String> {
        let mut files = BTreeMap::from([(self.home.clone(), older_code())]);
        for function in self.twin.iter().chain([&self.original]) {
            let text = files.entry(function.file.clone().unwrap_or(self.home.clone())).or_default();
            let mut parts = [text.clone(), function.text()];
            parts.rotate_left(usize::from(function.is_on_top));
            *text = parts.join("\n\n").trim().to_owned() + "\n";
        }
        files
    }
}
