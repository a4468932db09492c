//! New statements that run where they stand. They are harmless if they only assert, or work on
//! variables that no old code goes on to read.

use shepherd_code::syntax::Shape;
use shepherd_code::{calls, has_word};

use super::forms::{Form, Statement, Target, lists};
use super::{Harm, Place, Site, names_of, switches};

const OUTPUT: &str = "print println printf fprintf puts echo cout cerr Log Logf log Println Printf \
    WriteLine Helper Parallel INFO CAPTURE SCOPED_TRACE dbg";
/// These join the old statements above them.
const CLAUSES: &str = "rescue ensure catch except finally else";
/// With one of these, what is named like an assertion sets up the others: `expect.extend(…)`.
const SETTING_WORDS: [&str; 7] =
    ["disable", "off", "configure", "extend", "options", "use", "register"];

impl Site<'_> {
    pub(super) fn harm_of_step(&self, statement: Statement, form: &Form) -> Option<Harm> {
        let (lexis, code) = (self.file.lexis, statement.whole);
        if *form == Form::Control && !self.is_in_function() {
            return self.harm_of_control(statement);
        }
        if statement.names().next().is_some_and(|it| lists(CLAUSES, it)) {
            return Some(Harm::Unknown);
        }
        // RSpec runs the block of a `let` only for an example that names it.
        if statement.path() == ["let"] && lexis.is("rb cr") && *form != Form::Other {
            return self.harm_of_binding(statement);
        }
        let is_past_old_code = self.place == Place::Last || self.is_new_case(statement);
        let helper = || names_of(code).find(|it| self.file.helpers.switching.contains(*it));
        let switch = switches::in_a_test(code, lexis, !is_past_old_code)
            .or_else(|| Some(Harm::Hooks(helper()?.to_owned())));
        // A C test may count its failures in a global.
        let sets_global = lexis.is("c cc cpp cxx")
            && matches!(form, Form::Binding { target: Target::Assigned, .. });
        if switch.is_some() || is_past_old_code && !sets_global {
            return switch;
        }
        if let Some(name) = switches::stub(code, |it| self.is_own(it)) {
            return Some(Harm::Stubs(name.to_owned()));
        }
        let is_harmless = match form {
            Form::Control => return self.harm_of_control(statement),
            Form::Binding { .. } => true,
            Form::Assertion => !statement.path().iter().any(|it| has_word(it, &SETTING_WORDS)),
            _ => self.is_harmless_call(statement),
        };
        match is_harmless {
            true => self
                .harm_of_binding(statement)
                .or_else(|| self.harm_of_inner_assignments(statement)),
            false => Some(Harm::Unknown),
        }
    }

    /// A variable of the function that old code goes on to read.
    fn is_shared(&self, name: &str) -> bool {
        self.locals.contains(name) && self.live.contains(name)
    }

    /// One that it does not.
    fn is_own(&self, name: &str) -> bool {
        name == "_" || self.locals.contains(name) && !self.live.contains(name)
    }

    fn harm_of_binding(&self, statement: Statement) -> Option<Harm> {
        let Form::Binding { names, target } = statement.form(self.file.lexis) else { return None };
        let is_new = |name: &str| !self.file.known.contains(name);
        let may_bind = |name: &str| match target {
            Target::Declared => name == "_" || !self.live.contains(name),
            Target::Assigned if !self.is_in_function() => !self.live.contains(name),
            Target::Assigned => self.is_own(name) || is_new(name),
            Target::Member => {
                self.is_own(name) || is_new(name) && statement.whole.text.starts_with('@')
            }
        };
        // Through a second name for it, new code could change what old code reads.
        let aliased = match statement.parts {
            [.., sign, value] if lists("= := &", sign.text) && self.is_shared(value.text) => {
                Some(value.text)
            }
            _ => None,
        };
        let name = names.into_iter().find(|it| !may_bind(it)).or(aliased)?.to_owned();
        Some(if self.is_in_function() { Harm::Overwrites(name) } else { Harm::Replaces(name) })
    }

    /// Those in `a = b = 1`, in `assert(a = 1)` and in a block that is handed to a call.
    fn harm_of_inner_assignments(&self, statement: Statement) -> Option<Harm> {
        let mut signs = statement.head().iter().filter(|it| it.text == "=");
        if signs.nth(1).is_some() && !statement.head().iter().any(|it| it.text == ",") {
            return Some(Harm::Unknown);
        }
        // Elsewhere `f(a = 1)` names an argument.
        let is_expression = self.file.lexis.is("c cc cpp cxx java cs php js ts");
        let arguments = statement.whole.all().filter(|it| it.kind == "arguments" && is_expression);
        let items = arguments.flat_map(|it| it.parts.iter()).map(Statement::of);
        let statements =
            statement.blocks().flat_map(Statement::all).filter(|_| self.is_in_function());
        let is_assignment = |it: &Statement| match it.form(self.file.lexis) {
            Form::Binding { names, target: Target::Declared } => {
                self.file.lexis.assignment_declares() && names.iter().any(|it| self.is_shared(it))
            }
            _ => true,
        };
        items.chain(statements).filter(is_assignment).find_map(|it| self.harm_of_binding(it))
    }

    fn harm_of_control(&self, statement: Statement) -> Option<Harm> {
        let asserts = |name: &str| calls::asserts(name) || lists("raises warns", name);
        if statement.names().next() == Some("with") && statement.names().any(asserts) {
            return self.harm_of_inner_assignments(statement);
        }
        let mut blocks = statement.blocks().peekable();
        if blocks.peek().is_some() {
            return blocks.find_map(|it| self.harm_of_inner_block(it));
        }
        // `if (a) b();`. Alone, `if (a)` would govern the old statement after it.
        let condition = statement.parts.iter().position(|it| it.kind == "arguments");
        match condition.map(|at| &statement.parts[at + 1..]) {
            Some(parts @ [_, ..]) if !parts.iter().any(|it| lists("if while for", it.text)) => {
                self.harm_of_statement(Statement { parts, ..statement })
            }
            _ => Some(Harm::Unknown),
        }
    }

    /// A variable that a new block declares ends with it, so it may have the name of an old one.
    fn harm_of_inner_block(&self, block: &Shape) -> Option<Harm> {
        let lexis = self.file.lexis;
        if !lexis.is("c cc cpp cxx java cs kt") || !self.is_in_function() {
            return self.harm_of_block(block);
        }
        let mut inner = self.clone();
        block.parts.iter().map(Statement::of).find_map(|statement| {
            if let Form::Binding { names, target: Target::Declared } = statement.form(lexis) {
                // With a value, it could be a second name for something of the old code's.
                let others =
                    || names_of(statement.whole).skip_while(|it| !names.contains(it)).skip(1);
                if !others().any(|it| inner.is_shared(it)) {
                    inner.live.retain(|it| !names.contains(it));
                }
            }
            inner.harm_of_statement(statement)
        })
    }

    /// `if c.wantErr { require.Error(…); return }`, where only new rows of a table set `wantErr`.
    fn is_new_case(&self, statement: Statement) -> bool {
        let head: Vec<_> = statement.head().iter().map(|it| it.text).collect();
        let (["if", _, ".", field] | ["if", _, ".", field, "!=", "nil" | "\"\""]) = *head else {
            return false;
        };
        !self.file.known.contains(field)
            && self.file.new_text.contains(&format!("{field}:"))
            && head.len() + 1 == statement.parts.len()
    }

    fn is_harmless_call(&self, statement: Statement) -> bool {
        let (known, text) = (self.file.known, statement.whole.text);
        let names = || names_of(statement.whole);
        let mut path = statement.path();
        path.retain(|it| !lists("self this static std", it));
        // `RUN_TEST(test_zero)`, `test_zero()`.
        let is_new_test = |name: &str| {
            !known.contains(name)
                && (has_word(name, &["test"]) || name.starts_with("test"))
                && self.is_used(name)
        };
        match *path {
            // A docstring, as opposed to `"use strict"`.
            [] => {
                matches!(statement.parts, [only] if only.kind == "string")
                    && !["use ", "$", "#{"].iter().any(|it| text.contains(it))
            }
            ["pass"] => self.file.lexis.is("py"),
            // One more row from a provider.
            ["yield"] => self.mentioned.contains("yield") && text.contains(['[', '(', '{']),
            [first, ..] if self.is_own(first) => true,
            [.., last] if lists(OUTPUT, last) => true,
            _ if names().skip(path.len()).any(is_new_test) => true,
            [function] => {
                // `TEST_ENTRY(a)` beside its like.
                let is_entry = known.contains(function)
                    && has_word(function, &["test", "case"])
                    && statement.blocks().next().is_none();
                let is_on_own =
                    names().any(|it| self.is_own(it)) && !names().any(|it| self.is_shared(it));
                self.file.helpers.checking.contains(function)
                    || is_entry
                    || is_on_own
                    || is_new_test(function)
            }
            _ => false,
        }
    }
}
