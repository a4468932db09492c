//! C: Unity, Check, Criterion, CMocka, and programs that `assert`. C++ shares most of this.

use tree_sitter::Node;

use super::{
    Comments, Crashes, Interface, Isolation, Language, Loading, Syntax, Tests, Words, lists,
};
use crate::crash::Splice;
use crate::interface::Member;
use crate::mutants::table::{Mutations, Part};
use crate::suite::marks::Marks;
use crate::suite::reader::{self, Declared};
use crate::suite::{Certainty, Role, Skip, name_of};
use crate::syntax::{Parsed, Shape, macros};
use crate::{calls, has_word, identifiers};

pub(super) const C: Language = Language {
    name: "C",
    family: "C",
    extensions: "c",
    grammar: || tree_sitter_c::LANGUAGE.into(),
    syntax: Syntax {
        mask: macros::mask,
        functions: "function_definition",
        marks: "",
        name,
        assignments: &[],
        kinds: &[
            ("string", "string_literal"),
            ("verbatim", "char_literal"),
            ("opaque", "preproc_arg"),
            ("call", "call_expression"),
            ("arguments", "argument_list"),
            ("member_expression", "field_expression"),
            ("variable_declaration", "declaration field_declaration type_definition"),
            ("variable_declarator", "init_declarator"),
            ("assignment", "assignment_expression"),
            ("namespace", "linkage_specification"),
            ("block", "compound_statement"),
            ("array", "initializer_list"),
        ],
        quoted_differently: &[],
        reshape,
    },
    comments: Comments {
        // C89 has no `//`.
        line: ["/*", " */"],
        unsafe_text: &[("*/", "* /"), ("/*", "/ *")],
        ..Comments::SLASHES
    },
    tests: Tests {
        signs: &["TEST(", "TEST_F(", "TEST_P(", "TEST_CASE", "SCENARIO("],
        read: |suite, file| {
            reader::read(suite, file, if file.is_all_tests { recognise } else { recognise_macro });
        },
        is_assertion,
        skip,
        imports: |_| Vec::new(),
    },
    isolation: Isolation {
        // The linker may take a test's function in place of the product's.
        is_shared: |unit| unit.role == Role::Support,
        ..Isolation::CLASSES
    },
    interface: Interface { is_public, is_program: |text| text.contains("int main(") },
    crashes: Crashes {
        function: crash,
        loading: Loading::RunsNothing,
        declarations: "preproc_def preproc_function_def declaration field_declaration \
            type_definition struct_specifier enumerator alias_declaration",
        disarm: (CRASH, "(void) 0;"),
    },
    mutations: MUTATIONS,
};

const MUTATIONS: Mutations = Mutations {
    parts: &[
        (Part::Branch, "if_statement"),
        (Part::Choice, "conditional_expression"),
        (Part::Block, "compound_statement case_statement"),
        (Part::Statement, "expression_statement"),
        (Part::Wrapper, "parenthesized_expression condition_clause"),
        (Part::Operation, "binary_expression"),
        (Part::Unary, "unary_expression"),
        (Part::Call, "call_expression"),
        (Part::Assignment, "assignment_expression update_expression"),
        (Part::Binding, "init_declarator"),
        (Part::Return, "return_statement"),
        (Part::Throw, "throw_statement"),
        (Part::Jump, "break_statement continue_statement goto_statement"),
        (Part::Boolean, "true false"),
        (Part::Integer, "number_literal"),
        (
            Part::LeftOut,
            "array_declarator enum_specifier type_definition template_argument_list \
            static_assert_declaration",
        ),
    ],
    // Older C has no words for these.
    truth: ["0", "1"],
    nothing: "if (0)",
    default: |_, _| Some("0".to_owned()),
    ..Mutations::BRACES
};

const CRASH: &str = r#"perror("crashed on " "purpose"); __builtin_abort();"#;
/// Including `<stdio.h>` here would come before the macros that choose its features.
const PRELUDE: &str = r#"#pragma GCC diagnostic ignored "-Wredundant-decls"
#pragma GCC diagnostic ignored "-Wunreachable-code"
#ifdef __cplusplus
extern "C" void perror(const char *);
#else
void perror(const char *);
#endif
"#;
const SKIPS: Words = "GTEST_SKIP SKIP QSKIP TEST_IGNORE TEST_IGNORE_MESSAGE TEST_PASS \
    TEST_PASS_MESSAGE skip cr_skip_test g_test_skip";
/// Among the arguments of a test's macro, these keep it from running or from failing.
const SKIPPING_OPTIONS: Words = "skip disabled may_fail should_fail expected_failures no_run";
const SKIPPING_TAGS: [&str; 4] = ["[.", "[!hide]", "[!mayfail]", "[!shouldfail]"];

fn name<'a>(parsed: &Parsed<'a>, node: Node) -> Option<&'a str> {
    if parsed.kind(node) == "macro_block" {
        let body = node.child_by_field_name("body")?;
        return parsed.source.get(node.start_byte()..body.start_byte()).map(str::trim_end);
    }
    fn inner(node: Node) -> Option<Node> {
        let is_wrapper = matches!(node.kind(), "reference_declarator" | "parenthesized_declarator");
        let named = ["declarator", "name"].iter().find_map(|it| node.child_by_field_name(it));
        named.or_else(|| node.named_child(0).filter(|_| is_wrapper))
    }
    std::iter::successors(inner(node), |node| inner(*node)).last().map(|name| parsed.text(name))
}

/// A declarator's parts join those of what it declares, so that the name is one of them.
pub(super) fn reshape(shape: Shape) -> Shape {
    let is_declarator = shape.kind.ends_with("_declarator") && !shape.kind.starts_with("abstract");
    match shape.kind {
        "macro_block" => macro_block(&shape).unwrap_or(shape),
        "struct_specifier" | "class_specifier" if shape.get("body").is_some() => {
            shape.with_parts("class_definition", shape.parts.to_vec())
        }
        _ if shape.parts.is_empty() => shape,
        kind if is_declarator || matches!(kind, "function_definition" | "variable_declaration") => {
            let named = shape.parts.iter().map(|part| {
                let is_bare =
                    is_declarator && part.field.is_empty() && part.kind.ends_with("identifier");
                part.in_role(if part.field == "declarator" || is_bare {
                    "name"
                } else {
                    part.field
                })
            });
            // `(*f)()` is not `*f()`, and `a[]` is not `a`.
            let last = shape.text.len().saturating_sub(1)..shape.text.len();
            let bracket = matches!(kind, "parenthesized_declarator" | "array_declarator");
            let parts = named.chain(bracket.then(|| shape.token("token", last))).collect();
            let is_spliced = is_declarator && kind != "variable_declarator";
            shape.with_parts(if is_spliced { "spliced" } else { kind }, parts)
        }
        _ => shape,
    }
}

/// The grammar saw something else in the place of the head, so that is read from the source.
fn macro_block<'a>(block: &Shape<'a>) -> Option<Shape<'a>> {
    let body = block.get("body")?;
    let tokens = macros::tokens(block.text.get(..body.start.checked_sub(block.start)?)?);
    let tokens = tokens.iter().map(|token| block.token("token", token.start..token.end()));
    let head = block.grouping("head", tokens.collect()).in_role("head");
    Some(block.with_parts("macro_block", vec![head, body.clone()]))
}

fn is_public(member: &Member) -> bool {
    let Member { item, owner, .. } = *member;
    let is_hidden = match member.section {
        "" if member.is_in_type => owner.has("class"),
        "" => item.has("static") || (owner.has("namespace") && name_of(owner).is_empty()),
        section => section == "private",
    };
    !is_hidden && !member.name.is_empty() && !item.kind.starts_with("preproc")
}

fn crash(parsed: &Parsed, function: Node) -> Vec<Splice> {
    let body = function.child_by_field_name("body");
    let body = body.and_then(|it| {
        if it.kind() == "try_statement" { it.child_by_field_name("body") } else { Some(it) }
    });
    let Some(body) = body.filter(|it| parsed.text(*it).ends_with('}')) else { return Vec::new() };
    let head = parsed.source.get(function.start_byte()..body.start_byte()).unwrap_or_default();
    let earlier = std::iter::successors(function.prev_sibling(), Node::prev_sibling);
    let macros = earlier.take_while(|it| parsed.kind(*it) == "macro").map(|it| parsed.text(it));
    // The compiler must still be able to call a function that makes constants.
    let makes_constants = macros.chain([head]).any(|text| {
        ["constexpr", "consteval"].iter().any(|word| text.to_lowercase().contains(word))
    });
    let condition = if makes_constants { "!__builtin_is_constant_evaluated()" } else { "1" };
    let top = parsed.source.len() - parsed.source.trim_start_matches('\u{feff}').len();
    // C89 allows declarations only at the start of a block.
    vec![
        Splice::at(top, PRELUDE),
        Splice::inside(body, format!(" if ({condition}) {{ {CRASH} }} {{")),
        Splice::at(body.end_byte(), "}"),
    ]
}

/// The name of the function or macro that `shape` calls.
fn called<'a>(shape: &Shape<'a>) -> Option<&'a str> {
    match shape.kind {
        "macro" => identifiers(shape.text).next(),
        _ => calls::callee(shape).last().copied(),
    }
}

fn is_assertion(shape: &Shape) -> bool {
    called(shape).is_some_and(|name| {
        let is_macro = !name.contains(char::is_lowercase);
        calls::asserts(name)
            || lists(
                "RUN_TEST RUN_TEST_CASE RUN_TEST_GROUP BOOST_TEST QVERIFY QCOMPARE cr_expect",
                name,
            )
            || (is_macro && has_word(name, &["check", "require", "expect", "fail", "failure"]))
    })
}

fn skip(shape: &Shape) -> Option<Certainty> {
    if calls::is_condition(shape) {
        return Some(Certainty::Sometimes);
    }
    let is_bare = calls::callee(shape).len() < 2;
    let silences_assert = shape.kind == "preproc_def" && name_of(shape) == "NDEBUG";
    (silences_assert || (is_bare && called(shape).is_some_and(|it| lists(SKIPS, it))))
        .then_some(Certainty::Always)
}

/// With no framework, a test is `main`, or a function that takes nothing and checks something.
fn recognise<'a>(statement: &Shape<'a>, owner: Option<&Shape<'a>>) -> Option<Declared<'a>> {
    match statement.kind {
        "preproc_include" | "using_declaration" => Some(Declared::import(statement)),
        "function_definition" if statement.get("parameters").is_some() => {
            let name = name_of(statement);
            let takes_nothing = statement.get("parameters").is_some_and(|it| {
                matches!(it.compact().as_str(), "()" | "(void)" | "(void**state)")
            });
            let checks = calls::assertions(statement).next().is_some();
            let is_hook = has_word(name, &["setup", "teardown", "set", "tear"])
                && !has_word(name, &["test", "should"]);
            let is_test = takes_nothing && !is_hook && (checks || has_word(name, &["test"]));
            let is_method = statement.get("name").is_some_and(|it| it.kind != "identifier");
            Some(Marks::NONE.function(statement, name == "main" || (is_test && !is_method)))
        }
        _ => recognise_macro(statement, owner),
    }
}

fn recognise_macro<'a>(statement: &Shape<'a>, _: Option<&Shape<'a>>) -> Option<Declared<'a>> {
    if statement.kind == "namespace" {
        return statement.get("body").map(|_| Declared::namespace(statement));
    }
    let (head, body) = (statement.get("head")?, statement.get("body")?);
    let [maker, _, arguments @ .., _] = &*head.parts else { return None };
    let role = match maker.text {
        "TEST_SUITE" | "DOCTEST_TEST_SUITE" => Role::Group,
        name if has_word(name, &["setup", "tear", "teardown", "runner"]) => return None,
        name if has_word(name, &["test", "scenario"]) => Role::Test,
        _ => return None,
    };
    let title = arguments.iter().find(|it| it.text.starts_with('"'));
    let names: Vec<_> = match title {
        Some(title) => vec![title],
        None => arguments.iter().step_by(2).take(2).filter(|it| crate::is_name(it.text)).collect(),
    };
    let is_skip = |it: &&Shape| match names.iter().any(|name| name.start == it.start) {
        true => it.text.starts_with("DISABLED_"),
        false => {
            lists(SKIPPING_OPTIONS, it.text)
                || SKIPPING_TAGS.iter().any(|tag| it.text.contains(tag))
        }
    };
    let ignored = maker.text.starts_with("IGNORE_").then_some(maker);
    let skips = arguments.iter().filter(is_skip).chain(ignored);
    let skips: Vec<_> = skips.map(|it| Skip::at(it, Certainty::Always)).collect();
    let words = names.iter().map(|it| it.text.trim_matches('"').trim_start_matches("DISABLED_"));
    let name = words.collect::<Vec<_>>().join(".");
    // The last name is the test's own. One before it may be a fixture's.
    let is_kept = |it: &&Shape| names.last().is_none_or(|own| own.start != it.start);
    let options = head.with_parts("head", head.parts.iter().filter(is_kept).cloned().collect());
    let parts = [options].into_iter().chain((role == Role::Test).then(|| body.clone())).collect();
    Some(Declared::new(role, &name, statement.with_parts("unit", parts), Some(body)).skipped(skips))
}
