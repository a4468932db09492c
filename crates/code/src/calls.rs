//! What a piece of test code does: assert, skip, leave, or give a name a value.

use std::collections::HashSet;

use crate::risk::words;
use crate::suite::Certainty;
use crate::syntax::Shape;
use crate::{has_word, identifiers};

const ASSERTING_WORDS: [&str; 8] =
    ["assert", "expect", "check", "verify", "ensure", "should", "require", "fail"];
const FAILING_METHODS: [&str; 6] = ["Error", "Errorf", "Fatal", "Fatalf", "Fail", "FailNow"];
const EXITING_CALLS: [&str; 11] = [
    "exit",
    "Exit",
    "_exit",
    "_Exit",
    "exit!",
    "quick_exit",
    "exitProcess",
    "die",
    "quit",
    "Goexit",
    "recover",
];

/// The names that lead to what `shape` calls: `expect`, `not`, `toBe` for `expect(a).not.toBe(b)`.
pub fn callee<'a>(shape: &Shape<'a>) -> Vec<&'a str> {
    if is_call(shape) { dotted(shape) } else { Vec::new() }
}

pub fn is_call(shape: &Shape) -> bool {
    shape.kind == "call"
}

/// The names in a path such as `a.b(c).d`, arguments aside.
pub fn dotted<'a>(mut shape: &Shape<'a>) -> Vec<&'a str> {
    let mut names = Vec::new();
    loop {
        match (shape.kind, &*shape.parts) {
            (_, []) => names.push(shape.text),
            ("member_expression", [owner, .., member]) => {
                match member.kind {
                    "member_expression" | "generic_function" => {
                        names.extend(dotted(member).into_iter().rev());
                    }
                    _ => names.push(member.text),
                }
                shape = owner;
                continue;
            }
            ("call" | "generic_function", [inner, ..]) => {
                shape = inner;
                continue;
            }
            _ => names.push(""),
        }
        names.reverse();
        return names;
    }
}

/// The arguments of a call, with its trailing block.
pub fn arguments<'s, 'a>(call: &'s Shape<'a>) -> &'s [Shape<'a>] {
    call.get("arguments").map_or(&[], |arguments| &arguments.parts)
}

/// The names in a path such as `a.b(c).d`, each with the arguments that it is called with.
pub(crate) fn links<'s, 'a>(shape: &'s Shape<'a>) -> Vec<(&'s Shape<'a>, &'s [Shape<'a>])> {
    match (shape.kind, &*shape.parts) {
        ("member_expression", [owner, .., member]) => [links(owner), vec![(member, &[])]].concat(),
        ("call", [callee, ..]) if !is_call(callee) => {
            let mut links = links(callee);
            if let Some(last) = links.last_mut() {
                last.1 = arguments(shape);
            }
            links
        }
        _ => vec![(shape, &[])],
    }
}

/// A `call`, from a shape that has its receiver, its method, its arguments and its block in one row.
pub(crate) fn regrouped<'a>(call: &Shape<'a>) -> Shape<'a> {
    let is_input = |part: &Shape| part.kind == "arguments" || part.field == "block";
    let (callee, inputs) =
        call.parts.split_at(call.parts.iter().position(is_input).unwrap_or(call.parts.len()));
    let callee = match callee {
        [only] => only.clone(),
        _ => call.grouping("member_expression", callee.iter().map(|it| it.in_role("")).collect()),
    };
    let each = inputs.iter().flat_map(|input| match input.kind {
        "arguments" => &input.parts[..],
        _ => std::slice::from_ref(input),
    });
    let arguments = call.grouping("arguments", inputs.to_vec());
    let arguments = arguments.with_parts("arguments", each.cloned().collect());
    call.with_parts("call", vec![callee.in_role("function"), arguments.in_role("arguments")])
}

/// The last name of an attribute or a decorator: `test` for `#[tokio::test(…)]`.
pub fn mark_name<'a>(mark: &Shape<'a>) -> &'a str {
    let text = mark.get("name").unwrap_or(mark).text;
    identifiers(text.split(['(', '=']).next().unwrap_or_default()).last().unwrap_or("")
}

/// Whether it is an `#if`, an `#else` or one of their kin.
pub(crate) fn is_condition(shape: &Shape) -> bool {
    shape.kind == "directive"
        && identifiers(shape.text)
            .next()
            .is_some_and(|it| it.starts_with("if") || it.starts_with("el"))
}

/// Whether `shape` itself can fail a test.
pub fn is_assertion(shape: &Shape) -> bool {
    match shape.language {
        Some(language) => (language.tests.is_assertion)(shape),
        None => shape.kind == "line" && identifiers(shape.text).any(asserts),
    }
}

/// Whether a call to `path` is named as assertions are in any language.
pub(crate) fn is_named_as_assertion(path: &[&str]) -> bool {
    match path {
        [] | ["require"] => false,
        [name] => asserts(name),
        [owners @ .., last] => {
            asserts(last)
                || matches!(owners, ["require" | "verify", ..])
                || owners.iter().any(|owner| {
                    matches!(*owner, "expect" | "Expect") || has_word(owner, &["assert"])
                })
        }
    }
}

pub fn asserts(name: &str) -> bool {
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
    skip(shape).is_some()
}

/// How surely `shape` does that, once it is reached.
pub(crate) fn skip(shape: &Shape) -> Option<Certainty> {
    (shape.language?.tests.skip)(shape)
}

/// Whether `shape` itself keeps the statements after it from running, or from failing.
pub fn is_exit(shape: &Shape) -> bool {
    let word = shape.kind.trim_end_matches("_statement").trim_end_matches("_expression");
    let jumps = |word| matches!(word, "return" | "continue" | "break" | "goto" | "yield" | "exit");
    jumps(word)
        || (shape.kind == "line" && identifiers(shape.text).any(jumps))
        || callee(shape).last().is_some_and(|name| EXITING_CALLS.contains(name))
}

/// Whether a string that a grammar has read may run code, as `f"{a()}"` and `"#{a}"` do.
pub fn interpolates(string: &Shape) -> bool {
    let (prefix, rest) = string.text.split_once(['"', '\'', '`']).unwrap_or_default();
    prefix.contains(['f', 'F']) && rest.contains('{') || rest.contains("${") || rest.contains("#{")
}

pub fn is_function(shape: &Shape) -> bool {
    matches!(shape.kind, "function_definition" | "method_declaration" | "lambda")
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
        | "decorated_definition" => {
            let parts = statement.parts.iter().filter(|part| part.field != "type");
            let names = |part: &Shape<'a>| match part.field {
                "name" => vec![part.text],
                _ => bound_names(part),
            };
            parts.flat_map(names).collect()
        }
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
        "method_declaration" | "mod_item" | "member_expression" | "namespace" | "decorator" => {
            Vec::new()
        }
        _ => statement.get("name").map(|name| name.text).into_iter().collect(),
    }
}

/// What `shape` calls: each whole path, and the name that it starts from.
pub fn called_names(shape: &Shape) -> HashSet<String> {
    let mut names = HashSet::new();
    for shape in shape.all() {
        let path = callee(shape);
        let start =
            path.iter().find(|name| !matches!(**name, "self" | "this" | "$this" | "static"));
        names.extend(start.into_iter().flat_map(|start| [(*start).to_owned(), path.join(".")]));
        if shape.kind == "decorator" {
            names.insert(mark_name(shape).to_owned());
        }
        if shape.kind == "segment" {
            let calls = (1..shape.parts.len()).filter(|&at| {
                shape.parts[at].kind == "token_tree" && (at < 2 || shape.parts[at - 2].text != ".")
            });
            names.extend(calls.map(|at| shape.parts[at - 1].text.to_owned()));
        }
    }
    names
}
