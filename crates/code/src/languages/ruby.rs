//! Ruby: RSpec, minitest and test-unit.

use shepherd_text::one_line;
use tree_sitter::Node;

use super::{
    Comments, Crashes, Interface, Isolation, Language, Loading, Syntax, Tests, Words, lists,
};
use crate::crash::Splice;
use crate::mutants::table::{Mutations, Part};
use crate::suite::marks::Marks;
use crate::suite::reader::{self, Declared};
use crate::suite::{Certainty, Role, Skip, name_of, tables};
use crate::syntax::{Parsed, Shape};
use crate::{calls, identifiers, is_name};

pub(super) const RUBY: Language = Language {
    name: "Ruby",
    family: "Ruby",
    extensions: "rb",
    grammar: || tree_sitter_ruby::LANGUAGE.into(),
    syntax: Syntax {
        mask: Syntax::unmasked,
        functions: "method singleton_method do_block block",
        marks: "",
        name: Syntax::name_field,
        assignments: &[],
        kinds: &[
            ("identifier", "constant"),
            (
                "verbatim",
                "heredoc_body regex subshell delimited_symbol string_array symbol_array uninterpreted",
            ),
            ("arguments", "argument_list"),
            ("member_expression", "scope_resolution"),
            ("subscript", "element_reference"),
            ("function_definition", "method singleton_method"),
            ("lambda", "block do_block"),
            ("class_definition", "class module singleton_class"),
            ("augmented_assignment", "operator_assignment"),
            ("if_statement", "if unless if_modifier unless_modifier"),
            ("for_statement", "for"),
            ("while_statement", "while until"),
            // In a block, `next` is what `return` is in a method.
            ("return_statement", "return next"),
            ("block", "body_statement block_body then else do"),
            ("parenthesized_expression", "parenthesized_statements"),
            ("dictionary", "hash"),
        ],
        quoted_differently: &['#', '\\'],
        reshape,
    },
    comments: Comments {
        line: ["#", ""],
        block: |text| format!("=begin\n{}=end\n", text.replace("=end", "= end")),
        unsafe_text: &[],
        is_docstring: |_| false,
    },
    tests: Tests {
        signs: &["RSpec.describe", "< Minitest::", "minitest/autorun", "< Test::Unit"],
        read: |suite, file| reader::read(suite, file, recognise),
        is_assertion,
        skip: |shape| match calls::callee(shape)[..] {
            ["skip" | "pending" | "omit" | "pend"] => Some(Certainty::Always),
            ["omit_if" | "omit_unless" | "skip_until"] => Some(Certainty::Sometimes),
            _ => None,
        },
        imports: |_| Vec::new(),
    },
    isolation: Isolation {
        assignment_declares: true,
        is_local: |target| {
            let name = target.strip_prefix('@').unwrap_or(target);
            is_name(name) && !name.starts_with(char::is_uppercase)
        },
        plain_bases: "Minitest Test Unit TestCase ActiveSupport",
        ..Isolation::CLASSES
    },
    interface: Interface {
        is_public: |member| {
            member.section != "private"
                && (!member.name.is_empty()
                    || member.item.text.starts_with("attr_")
                    || member.item.kind == "class_definition")
        },
        is_program: |_| false,
    },
    crashes: Crashes {
        function: crash,
        loading: Loading::Runs { crash: CRASH, prologue: "" },
        declarations: "",
        disarm: (CRASH, "::Kernel.itself;"),
    },
    mutations: MUTATIONS,
};

const MUTATIONS: Mutations = Mutations {
    parts: &[
        (Part::Branch, "if elsif if_modifier"),
        (Part::InvertedBranch, "unless unless_modifier"),
        (Part::Choice, "conditional"),
        (
            Part::Compound,
            "case case_match while until for begin while_modifier until_modifier rescue \
            ensure method singleton_method",
        ),
        (Part::Block, "body_statement block_body then else do"),
        (Part::Wrapper, "parenthesized_statements"),
        (Part::Operation, "binary"),
        (Part::Unary, "unary"),
        (Part::Call, "call yield"),
        (Part::Assignment, "assignment operator_assignment"),
        (Part::Binding, "pair"),
        (Part::Return, "return"),
        (Part::Jump, "break next"),
        (Part::Boolean, "true false"),
        (Part::Integer, "integer"),
    ],
    nothing: "nil",
    is_compiled: false,
    has_tail_values: true,
    default: |_, _| Some("nil".to_owned()),
    ..Mutations::BRACES
};

/// A plain `rescue` does not catch an `Exception`.
const CRASH: &str = concat!(
    r#"::STDERR.puts("crashed on " + "purpose"); "#,
    r#"::Kernel.raise(::Exception, "crashed on " + "purpose");"#
);
/// Each test is held against the members around it, which is quadratic.
const MOST_MEMBERS: usize = 1000;
const LOOPS: Words = "each each_pair each_with_index";
const GROUPS: Words = "describe context feature example_group";
const SHARED_GROUPS: Words = "shared_examples shared_examples_for shared_context";
const TESTS: Words = "it its specify example scenario test should";

fn reshape(shape: Shape) -> Shape {
    // A name that stands alone is called.
    fn called<'a>(part: &Shape<'a>) -> Shape<'a> {
        match part.kind {
            "identifier" => calls::regrouped(&part.with_parts("call", vec![part.clone()])),
            _ => part.clone(),
        }
    }
    match (shape.kind, &*shape.parts) {
        ("verbatim", _) if shape.text.starts_with("%w") => words(&shape),
        (_, []) => shape,
        ("call", [table, rest @ ..])
            if table.field == "receiver"
                && shape.get("method").is_some_and(|it| lists(LOOPS, it.text)) =>
        {
            calls::regrouped(&shape.with_parts("call", [&[tables::each(table)], rest].concat()))
        }
        ("call", _) => calls::regrouped(&shape),
        ("lambda" | "function_definition", _) => shape.without(&["do", "end"]),
        ("class_definition", _) => {
            shape.without(&["end"]).with_roles(&[("superclass", "superclasses")])
        }
        ("if_statement", [first, rest @ ..]) if first.field == "body" => {
            shape.with_parts(shape.kind, [&[called(first)], rest].concat())
        }
        ("program" | "block" | "begin", _) => {
            let parts: Vec<_> = shape.without(&["then"]).parts.iter().map(called).collect();
            // A new `rescue` is a change to the statements above it, and not one more of them.
            let Some(at) = parts.iter().position(|it| it.kind == "rescue") else {
                return shape.with_parts(shape.kind, parts);
            };
            let tried = shape.grouping("block", parts[..at].to_vec());
            let whole = shape.with_parts("try_statement", [&[tried], &parts[at..]].concat());
            shape.with_parts(shape.kind, vec![whole.in_role("")])
        }
        _ => shape,
    }
}

/// The items of `%w[a b]`.
fn words<'a>(list: &Shape<'a>) -> Shape<'a> {
    let inner = list.text.get(3..list.text.len() - 1).filter(|it| !it.contains('\\'));
    let Some(inner) = inner else { return list.clone() };
    let (mut items, mut start) = (Vec::new(), 3);
    for item in inner.split(|c: char| c.is_ascii_whitespace()) {
        items.extend((!item.is_empty()).then(|| list.token("string", start..start + item.len())));
        start += item.len() + 1;
    }
    list.with_parts("array", items)
}

fn crash(_: &Parsed, function: Node) -> Vec<Splice> {
    match function.child_by_field_name("body") {
        None => Vec::new(),
        Some(body) if matches!(body.kind(), "body_statement" | "block_body") => {
            vec![Splice::at(body.start_byte(), format!("{CRASH} "))]
        }
        // `def name = value`
        Some(value) => {
            vec![
                Splice::at(value.start_byte(), format!("({CRASH} ")),
                Splice::at(value.end_byte(), ")"),
            ]
        }
    }
}

fn is_assertion(shape: &Shape) -> bool {
    let path = calls::callee(shape);
    let is_minitest = |name: &str| {
        name == "flunk" || ["refute", "must_", "wont_"].iter().any(|it| name.starts_with(it))
    };
    match path[..] {
        ["is_expected", _, ..] => true,
        ["require_relative" | "should"]
            if calls::arguments(shape).iter().any(|it| it.kind == "string") =>
        {
            false
        }
        [.., last] => is_minitest(last) || calls::is_named_as_assertion(&path),
        // `should == 1`
        [] => shape.get("left").is_some_and(|it| matches!(it.text, "should" | "should_not")),
    }
}

fn recognise<'a>(statement: &Shape<'a>, owner: Option<&Shape<'a>>) -> Option<Declared<'a>> {
    match (statement.kind, &calls::callee(statement)[..]) {
        ("class_definition", _) => Some(Marks::NONE.class(statement)),
        ("function_definition", _) => {
            let name = name_of(statement);
            let is_test = name.starts_with("test_") && statement.get("object").is_none();
            let skip = owner.filter(|_| is_test).and_then(|class| hidden(statement, class));
            Some(Marks::NONE.function(statement, is_test).skipped(skip))
        }
        (_, ["require" | "require_relative"]) => Some(Declared::import(statement)),
        (_, [word] | ["RSpec", word]) => example(statement, word),
        _ => None,
    }
}

/// What keeps the runner from finding the method `test` in `class`.
fn hidden(test: &Shape, class: &Shape) -> Option<Skip> {
    let (name, members) = (name_of(test), &class.get("body")?.parts);
    let (before, after) = members.split_at(members.partition_point(|it| it.start <= test.start));
    let section = before
        .iter()
        .rev()
        .take(MOST_MEMBERS)
        .find(|it| lists("private protected public", it.text));
    let undoes = |it: &&Shape| match calls::callee(it)[..] {
        [
            "private" | "protected" | "undef_method" | "remove_method" | "define_method"
            | "alias_method",
        ] => identifiers(it.text).any(|word| word == name),
        _ if matches!(it.kind, "undef" | "alias") => identifiers(it.text).any(|word| word == name),
        _ => name_of(it) == name,
    };
    let cause = section.filter(|it| it.text != "public").or(after
        .iter()
        .take(MOST_MEMBERS)
        .filter(|it| it.text.contains(name))
        .find(undoes))?;
    let words = format!("`{}`", cause.text.lines().next().unwrap_or_default());
    Some(Skip::described(&words, cause.line, Certainty::Always))
}

/// A call such as `it "title", skip: true do … end`.
fn example<'a>(call: &Shape<'a>, word: &str) -> Option<Declared<'a>> {
    let is_known = |word: &&str| lists(GROUPS, word) || lists(TESTS, word);
    let unprefixed = word.strip_prefix(['x', 'f']).filter(is_known);
    let (block, inputs) = match calls::arguments(call) {
        [inputs @ .., block] if block.kind == "lambda" => (Some(block), inputs),
        inputs => (None, inputs),
    };
    let title = inputs.first().filter(|it| it.kind == "string");
    let role = match unprefixed.unwrap_or(word) {
        word if block.is_some() && (lists(GROUPS, word) || lists(SHARED_GROUPS, word)) => {
            Role::Group
        }
        word if lists(TESTS, word) && (block.is_some() || title.is_some()) => Role::Test,
        "skip" | "pending" | "focus" if block.is_some() => Role::Test,
        _ => return None,
    };
    let described = |cause: &str, certainty| Skip::described(cause, call.line, certainty);
    let mut skips = Vec::new();
    if word.starts_with('x') || lists("skip pending", word) {
        skips.push(described(&format!("`{word}`"), Certainty::Always));
    } else if lists(SHARED_GROUPS, word) {
        skips.push(described(&format!("`{word}`"), Certainty::Unreached));
    } else if block.is_none() {
        skips.push(described("having no body", Certainty::Always));
    }
    let (mut options, mut is_focused) =
        (Vec::new(), word == "focus" || (unprefixed.is_some() && word.starts_with('f')));
    for option in inputs.iter().skip(usize::from(title.is_some())) {
        let is_certain = option.get("value").is_none_or(|it| matches!(it.kind, "true" | "string"));
        match option.get("key").unwrap_or(option).text.trim_matches(':') {
            "skip" | "pending" if is_certain => skips.push(Skip::at(option, Certainty::Always)),
            "skip" | "pending" | "if" | "unless" => {
                skips.push(Skip::at(option, Certainty::Sometimes))
            }
            "focus" => is_focused = true,
            _ => options.push(option.clone()),
        }
    }
    // `it { is_expected.to be_valid }` is known by what it says.
    let name =
        inputs.first().or(block.and_then(|it| it.get("body")).filter(|_| role == Role::Test));
    let name = one_line(name.map_or("", |it| it.text));
    Some(Declared {
        is_focused,
        ..Declared::titled(role, call, &name, options, block).skipped(skips)
    })
}
