//! What a language has to say for its code to be broken.

use crate::languages::{Words, lists};

/// What a kind of node is to a mutation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    /// An `if` or an `else if`.
    Branch,
    /// Ruby's `unless`.
    InvertedBranch,
    /// `a ? b : c`, or the `if` of a comprehension.
    Choice,
    /// A loop, a `match`, or anything else that is too large to be one value.
    Compound,
    Block,
    /// Makes a statement of an expression.
    Statement,
    /// What stands around an expression and leaves it what it is, as `await` and parentheses do.
    Wrapper,
    /// Two operands with an operator between them.
    Operation,
    Unary,
    Call,
    /// Also `+=`, `++` and `delete`.
    Assignment,
    /// Names the value that is its last part: a declaration, a keyword argument, a pair.
    Binding,
    /// An arm of a `match`, whose last part is its value.
    Arm,
    Return,
    Throw,
    /// `break` and `continue`.
    Jump,
    Boolean,
    Integer,
    /// Types, imports, annotations and assertions.
    LeftOut,
}

pub(crate) struct Mutations {
    pub(crate) parts: &'static [(Part, Words)],
    /// False, then true.
    pub(crate) truth: [&'static str; 2],
    /// What goes before a condition in parentheses to flip it.
    pub(crate) not: &'static str,
    /// Takes the place of a statement. Where names are checked, none may fall out of use, so the
    /// statement is put under a false condition, which is then what this is.
    pub(crate) nothing: &'static str,
    /// Names and types are checked before anything runs.
    pub(crate) is_compiled: bool,
    /// A variable or an import that nothing uses fails the build.
    pub(crate) refuses_unused_names: bool,
    /// The last expression of a block is its value.
    pub(crate) has_tail_values: bool,
    /// What to return in place of `value`, from a function that is declared to return `type_name`.
    pub(crate) default: fn(type_name: &str, value: &str) -> Option<String>,
}

impl Mutations {
    /// For the languages that take after C. Each has its own `parts` and `default`.
    pub(crate) const BRACES: Self = Self {
        parts: &[],
        truth: ["false", "true"],
        not: "!",
        nothing: "if (false)",
        is_compiled: true,
        refuses_unused_names: false,
        has_tail_values: false,
        default: |_, _| None,
    };

    pub(crate) fn part(&self, kind: &str) -> Option<Part> {
        self.parts.iter().find(|(_, kinds)| lists(kinds, kind)).map(|(part, _)| *part)
    }
}

/// The value of the first row that lists `type_name`.
pub(crate) fn by_type(rows: &[(Words, &'static str)], type_name: &str) -> Option<&'static str> {
    rows.iter().find(|(types, _)| lists(types, type_name)).map(|(_, value)| *value)
}
