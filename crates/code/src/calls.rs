//! What a piece of test code does: assert, skip, leave, or give a name a value.

use std::collections::HashSet;

use crate::identifiers;
use crate::risk::words;
use crate::syntax::Shape;

const ASSERTING_WORDS: [&str; 8] =
    ["assert", "expect", "check", "verify", "ensure", "should", "require", "fail"];
const FAILING_METHODS: [&str; 6] = ["Error", "Errorf", "Fatal", "Fatalf", "Fail", "FailNow"];
/// Methods of the `t` that AVA, tap and tape hand to a test.
const TAP_METHODS: [&str; 18] = [
    "is",
    "not",
    "ok",
    "notOk",
    "true",
    "false",
    "truthy",
    "falsy",
    "equal",
    "deepEqual",
    "same",
    "notDeepEqual",
    "strictEqual",
    "like",
    "regex",
    "throws",
    "throwsAsync",
    "snapshot",
];
const SKIPPING_CALLS: [&str; 9] = [
    "Skip",
    "Skipf",
    "SkipNow",
    "skipTest",
    "SkipTest",
    "importorskip",
    "xfail",
    "fixme",
    "skip_test",
];
const SKIPPING_OWNERS: [&str; 7] = ["pytest", "mark", "this", "t", "ctx", "context", "test"];
const EXITING_CALLS: [&str; 6] = ["exit", "Exit", "_exit", "quit", "Goexit", "recover"];

/// The names that lead to what `shape` calls: `expect`, `not`, `toBe` for `expect(a).not.toBe(b)`.
pub fn callee<'a>(shape: &Shape<'a>) -> Vec<&'a str> {
    if is_call(shape) { dotted(shape) } else { Vec::new() }
}

pub fn is_call(shape: &Shape) -> bool {
    matches!(shape.kind, "call" | "call_expression" | "macro_invocation")
}

/// The names in a path such as `a.b(c).d`, arguments aside.
pub fn dotted<'a>(mut shape: &Shape<'a>) -> Vec<&'a str> {
    let mut names = Vec::new();
    loop {
        match (shape.kind, &*shape.parts) {
            (_, []) => names.push(shape.text),
            (
                "attribute"
                | "member_expression"
                | "selector_expression"
                | "field_expression"
                | "scoped_identifier",
                [owner, .., member],
            ) => {
                names.push(member.text);
                shape = owner;
                continue;
            }
            (kind, [inner, ..]) if is_call(shape) || kind == "generic_function" => {
                shape = inner;
                continue;
            }
            _ => names.push(""),
        }
        names.reverse();
        return names;
    }
}

/// The last name of an attribute or a decorator: `test` for `#[tokio::test(…)]`.
pub fn mark_name<'a>(mark: &Shape<'a>) -> &'a str {
    identifiers(mark.text.split(['(', '=']).next().unwrap_or_default()).last().unwrap_or("")
}

/// Whether `shape` itself can fail a test.
pub fn is_assertion(shape: &Shape) -> bool {
    match shape.kind {
        "assert_statement" => true,
        // Go has no assertions: the condition before `t.Errorf` is the expectation.
        "if_statement" => shape.get("consequence").is_some_and(|block| {
            block.parts.iter().flat_map(|statement| &*statement.parts).any(is_failure_report)
        }),
        "segment" => shape.parts.windows(2).any(|it| it[1].text == "!" && asserts(it[0].text)),
        "line" => identifiers(shape.text).any(asserts),
        "member_expression" => dotted(shape).contains(&"should"),
        _ => match callee(shape).as_slice() {
            [] | ["require"] => false,
            ["t", method] if TAP_METHODS.contains(method) => true,
            [.., "raises" | "warns" | "unwrap_err" | "expect_err"] | ["panic" | "unreachable"] => {
                true
            }
            // Rust's `expect` only unwraps.
            [.., _, "expect"] if shape.parts[0].kind == "field_expression" => false,
            [first, .., last] => {
                matches!(*first, "assert" | "expect" | "require" | "Expect")
                    || asserts(last)
                    || is_failure_report(shape)
            }
            [name] => asserts(name),
        },
    }
}

fn asserts(name: &str) -> bool {
    let words = words(name);
    words.iter().any(|word| word == "assert")
        || words.iter().find(|word| !word.is_empty()).is_some_and(|first| {
            ASSERTING_WORDS.contains(&first.as_str()) && !name.starts_with("check_output")
        })
}

/// Whether it is a Go call such as `t.Errorf(…)`, whose arguments are only a message.
pub fn is_failure_report(shape: &Shape) -> bool {
    matches!(
        callee(shape).as_slice(),
        ["t" | "b" | "f" | "tb" | "tt", method] | [.., "t" | "T", method]
            if FAILING_METHODS.contains(method)
    )
}

/// The outermost assertions in `shape`.
pub fn assertions<'s, 'a>(shape: &'s Shape<'a>) -> impl Iterator<Item = &'s Shape<'a>> {
    shape.descend(|it| !is_assertion(it)).filter(|it| is_assertion(it))
}

/// Whether `shape` itself skips the test that it is in, or excuses its failure.
pub fn is_skip(shape: &Shape) -> bool {
    if !is_call(shape) && shape.kind != "attribute" {
        return false;
    }
    match dotted(shape).as_slice() {
        [.., "mark", "skip" | "skipif" | "xfail"] => true,
        _ if !is_call(shape) => false,
        ["skip" | "pending"] | ["t", "todo"] => true,
        [.., owner, "skip"] => SKIPPING_OWNERS.contains(owner),
        // Go's readers and decoders have a `Skip` too.
        [owner, "Skip"] => matches!(*owner, "t" | "b" | "f" | "tb" | "tt"),
        [.., last] => SKIPPING_CALLS.contains(last),
        [] => false,
    }
}

/// Whether `shape` itself keeps the statements after it from running, or from failing.
pub fn is_exit(shape: &Shape) -> bool {
    let word = shape.kind.trim_end_matches("_statement").trim_end_matches("_expression");
    let jumps = |word| matches!(word, "return" | "continue" | "break" | "goto" | "yield" | "exit");
    jumps(word)
        || (shape.kind == "line" && identifiers(shape.text).any(jumps))
        || callee(shape).last().is_some_and(|name| EXITING_CALLS.contains(name))
}

pub fn is_function(shape: &Shape) -> bool {
    matches!(
        shape.kind,
        "function_item"
            | "closure_expression"
            | "function_definition"
            | "lambda"
            | "function_declaration"
            | "method_declaration"
            | "func_literal"
            | "function_expression"
            | "generator_function"
            | "arrow_function"
            | "method_definition"
    )
}

/// The names, or paths such as `a.b`, that a statement defines or assigns to.
pub fn bound_names<'a>(statement: &Shape<'a>) -> Vec<&'a str> {
    match statement.kind {
        "expression_statement"
        | "lexical_declaration"
        | "variable_declaration"
        | "var_declaration"
        | "const_declaration"
        | "var_spec_list"
        | "export_statement"
        | "decorated_definition" => statement.parts.iter().flat_map(bound_names).collect(),
        "assignment"
        | "assignment_expression"
        | "assignment_statement"
        | "augmented_assignment"
        | "short_var_declaration"
        | "let_declaration"
        | "variable_declarator" => {
            let target = ["left", "pattern", "name"].iter().find_map(|it| statement.get(it));
            match target {
                Some(list) if list.kind.ends_with("_list") || list.kind.ends_with("_pattern") => {
                    list.parts.iter().map(|name| name.text).filter(|name| *name != "_").collect()
                }
                target => target.map(|it| it.text).into_iter().filter(|it| *it != "_").collect(),
            }
        }
        "delete_statement" => statement.parts.iter().skip(1).map(|name| name.text).collect(),
        // A Go method's name hides nothing.
        "method_declaration" | "mod_item" => Vec::new(),
        _ => statement.get("name").map(|name| name.text).into_iter().collect(),
    }
}

/// What `shape` calls: each whole path, and the name that it starts from.
pub fn called_names(shape: &Shape) -> HashSet<String> {
    let mut names = HashSet::new();
    for shape in shape.all() {
        let path = callee(shape);
        let start = path.iter().find(|name| !matches!(**name, "self" | "this"));
        names.extend(start.into_iter().flat_map(|start| [(*start).to_owned(), path.join(".")]));
        if shape.kind == "segment" {
            let calls = (1..shape.parts.len()).filter(|&at| {
                shape.parts[at].kind == "token_tree" && (at < 2 || shape.parts[at - 2].text != ".")
            });
            names.extend(calls.map(|at| shape.parts[at - 1].text.to_owned()));
        }
    }
    names
}
