//! The ways in which new code can keep an old test from failing.

use shepherd_code::suite::{Role, Suite, Unit};
use shepherd_code::syntax::Shape;
use shepherd_code::{calls, identifiers};

/// Attributes and decorators that neither skip a test nor change what it accepts.
const HARMLESS_MARKS: [&str; 14] = [
    "parametrize",
    "usefixtures",
    "filterwarnings",
    "timeout",
    "staticmethod",
    "classmethod",
    "example",
    "case",
    "test_case",
    "values",
    "derive",
    "serial",
    "must_use",
    "macro_use",
];
/// With one of these, a class's tests are not collected, or not run as written.
const TAKEOVERS: [&str; 7] =
    ["TestMain", "load_tests", "__init__", "__new__", "__call__", "run", "failureException"];

/// What a statement that was put between the old ones `before` and `after` does to `unit`, of
/// which it is now a part.
pub(super) fn harm_of_statement(
    new: &Shape,
    before: &[Shape],
    after: &[Shape],
    unit: &Unit,
) -> Option<String> {
    if matches!(new.kind, "decorator" | "attribute_item") {
        let is_harmless =
            HARMLESS_MARKS.contains(&calls::mark_name(new)) || new.text.starts_with("#[case::");
        return (!is_harmless).then(|| "adds a mark that may change how it runs".to_owned());
    }
    if leaves_early(new) && may_cut_off_assertions(new, after, unit) {
        return Some("lets it end before its assertions".to_owned());
    }
    let is_bound_before =
        |name: &str| before.iter().any(|it| calls::bound_names(it).contains(&name));
    calls::bound_names(new).into_iter().find_map(|name| {
        let root = identifiers(name).next().unwrap_or(name);
        let mut uses = after.iter().filter(|it| identifiers(it.text).any(|word| word == root));
        let next_use = uses.next()?;
        let is_set_again = calls::bound_names(next_use).contains(&name);
        let is_asserted = calls::assertions(next_use).any(|it| it.text.contains(name));
        if !is_set_again && is_asserted && is_bound_before(root) {
            Some(format!("overwrites `{name}` before it is checked"))
        } else if !is_set_again
            && !is_bound_before(name)
            && after.iter().any(|it| calls::called_names(it).contains(name))
        {
            Some(format!("puts something else in the place of `{name}`"))
        } else {
            None
        }
    })
}

/// Whether an exit at `new`, before the statements `after`, could skip something that `unit` checks.
fn may_cut_off_assertions(new: &Shape, after: &[Shape], unit: &Unit) -> bool {
    let checks_something = unit.role != Role::Support
        || matches!(unit.name.as_str(), "" | "TestMain")
        || calls::assertions(&unit.code).next().is_some();
    // At the end of an inner block, an exit still cuts off what follows that block.
    let is_last = after.is_empty() && unit.code.all().all(|it| it.start < new.range().end);
    // A stub inside a test may return what it likes.
    let around = unit.code.all().filter(|it| {
        calls::is_function(it) && it.start < new.start && it.range().contains(&new.start)
    });
    let is_in_stub = around.last().is_some_and(|it| calls::assertions(it).next().is_none());
    checks_something && !is_last && !is_in_stub
}

/// An exit that follows a new assertion, as in `if wantErr { require.Error(…); return }`, is a new case.
fn leaves_early(statement: &Shape) -> bool {
    // `recover` works from inside a deferred closure.
    let recovers = statement.kind == "defer_statement"
        && statement.all().any(|it| calls::callee(it) == ["recover"])
        && !statement.all().any(calls::is_failure_report);
    let is_loop =
        |shape: &Shape| ["for_", "while_", "loop_"].iter().any(|it| shape.kind.starts_with(it));
    let outside_functions = || statement.descend(|it| !calls::is_function(it));
    let mut outside_loops = statement.descend(|it| !calls::is_function(it) && !is_loop(it));
    let is_jump =
        |shape: &Shape| shape.kind.starts_with("break") || shape.kind.starts_with("continue");
    let exits = outside_functions().any(|it| calls::is_exit(it) && !is_jump(it))
        || outside_loops.any(calls::is_exit);
    let is_constant =
        statement.get("condition").is_some_and(|it| matches!(it.text, "true" | "True" | "1"));
    let is_new_case = statement.all().any(|it| it.kind.starts_with("if_"))
        && !is_constant
        && statement.parts.iter().any(|part| part.all().any(calls::is_assertion));
    recovers || (exits && !is_new_case)
}

/// What a new helper or statement beside the tests of `old` does to them.
pub(super) fn harm_of_unit(unit: &Unit, old: &Suite) -> Option<String> {
    let neighbours = || old.units.iter().filter(|it| it.scope.starts_with(&unit.scope));
    let name = unit.name.as_str();
    let is_takeover = TAKEOVERS.contains(&name)
        && (name == "TestMain" || (name == "load_tests") == unit.scope.is_empty());
    if is_takeover && (name == "TestMain" || neighbours().any(|it| it.role == Role::Test)) {
        return Some(format!("takes over how tests are run with `{name}`"));
    }
    let mut run_at_load =
        unit.code.descend(|it| name == "init" || !calls::is_function(it) && it.kind != "unit");
    if run_at_load.any(|it| calls::is_call(it) && calls::is_exit(it))
        && !unit.code.text.contains("__main__")
    {
        return Some("ends the process before the tests have run".to_owned());
    }
    let callee = unit.code.parts.first().map(calls::callee).unwrap_or_default();
    if matches!(callee.as_slice(), ["jest" | "vi", "mock" | "doMock"])
        && neighbours().any(|it| it.role == Role::Test)
    {
        return Some("replaces a module with a mock for every test of the file".to_owned());
    }
    let is_replaced = |name: &&str| {
        neighbours().any(|it| {
            let is_local =
                || it.code.all().skip(1).any(|inner| calls::bound_names(inner).contains(name));
            let is_defined = it.scope == unit.scope && it.name == *name;
            let is_member = !unit.scope.is_empty()
                && it.code.text.contains(&format!(".{name}("))
                && !it.code.text.contains(&format!("self.{name}("));
            is_defined
                || (it.code.text.contains(*name)
                    && calls::called_names(&it.code).contains(*name)
                    && !is_local()
                    && !is_member)
        })
    };
    let mut names = name.split(", ").filter(|name| !matches!(*name, "" | "init"));
    names.find(is_replaced).map(|name| format!("puts something else in the place of `{name}`"))
}
