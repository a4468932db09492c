//! Java: JUnit 3, 4 and 5, and TestNG.

use tree_sitter::Node;

use super::{
    Comments, Crashes, Interface, Isolation, Language, Loading, Syntax, Tests, is_named_for_tests,
};
use crate::calls;
use crate::crash::Splice;
use crate::imports::{self, Import};
use crate::mutants::table::{Mutations, Part, by_type};
use crate::suite::marks::{self, Marks};
use crate::suite::reader::{self, Declared};
use crate::suite::{Certainty, Skip, name_of};
use crate::syntax::{Parsed, Shape};

pub(super) const JAVA: Language = Language {
    name: "Java",
    family: "JVM",
    extensions: "java",
    grammar: || tree_sitter_java::LANGUAGE.into(),
    syntax: Syntax {
        mask: Syntax::unmasked,
        functions: "method_declaration constructor_declaration compact_constructor_declaration \
            static_initializer lambda_expression",
        marks: "",
        name: |parsed, node| {
            Syntax::name_field(parsed, node.child_by_field_name("declarator").unwrap_or(node))
        },
        assignments: &[],
        kinds: &[
            ("comment", "line_comment block_comment"),
            ("string", "string_literal"),
            ("verbatim", "character_literal"),
            ("spliced", "modifiers enum_body_declarations"),
            ("decorator", "annotation marker_annotation"),
            ("call", "method_invocation"),
            ("arguments", "argument_list"),
            ("member_expression", "field_access scoped_identifier"),
            ("new_expression", "object_creation_expression"),
            (
                "function_definition",
                "method_declaration constructor_declaration compact_constructor_declaration",
            ),
            ("lambda", "lambda_expression"),
            (
                "class_definition",
                "class_declaration interface_declaration enum_declaration \
                record_declaration annotation_type_declaration",
            ),
            ("class_body", "interface_body enum_body annotation_type_body"),
            ("namespace", "package_declaration"),
            (
                "variable_declaration",
                "field_declaration constant_declaration local_variable_declaration",
            ),
            ("assignment", "assignment_expression"),
            ("for_statement", "enhanced_for_statement"),
            ("block", "constructor_body"),
            ("array", "array_initializer element_value_array_initializer"),
        ],
        quoted_differently: &[],
        reshape: |shape| match shape.kind {
            "call" => calls::regrouped(&shape),
            "class_definition" => shape.with_roles(&[("superclass", "superclasses")]),
            _ => shape,
        },
    },
    // The compiler reads `\u000a` as a line break, even in a comment.
    comments: Comments { unsafe_text: &[("\\u", "\\ u")], ..Comments::SLASHES },
    tests: Tests {
        signs: &["org.junit", "org.testng", "junit.framework", "@Test"],
        read: |suite, file| reader::read(suite, file, recognise),
        is_assertion: |shape| {
            shape.kind == "assert_statement" || calls::is_named_as_assertion(&calls::callee(shape))
        },
        skip,
        imports,
    },
    isolation: Isolation {
        is_quiet_mark: |mark| MARKS.is_quiet(mark),
        plain_bases: "extends TestCase",
        ..Isolation::CLASSES
    },
    interface: Interface {
        is_public: |member| {
            let is_implied = member.owner.has("interface") || member.item.kind == "enum_constant";
            member.item.has("public")
                || member.item.has("protected")
                || (is_implied && !member.item.has("private"))
        },
        is_program: |_| false,
    },
    crashes: Crashes {
        function: crash,
        loading: Loading::RunsNothing,
        declarations: "field_declaration constant_declaration enum_constant",
        disarm: (CRASH, "if (false) { }"),
    },
    mutations: MUTATIONS,
};

const MUTATIONS: Mutations = Mutations {
    parts: &[
        (Part::Branch, "if_statement"),
        (Part::Choice, "ternary_expression"),
        (Part::Compound, "switch_expression"),
        (Part::Block, "block constructor_body switch_block_statement_group"),
        (Part::Statement, "expression_statement"),
        (Part::Wrapper, "parenthesized_expression"),
        (Part::Operation, "binary_expression"),
        (Part::Unary, "unary_expression"),
        (Part::Call, "method_invocation"),
        (Part::Assignment, "assignment_expression update_expression"),
        (Part::Binding, "variable_declarator"),
        (Part::Return, "return_statement"),
        (Part::Throw, "throw_statement"),
        (Part::Jump, "break_statement continue_statement"),
        (Part::Boolean, "true false"),
        (Part::Integer, "decimal_integer_literal"),
        (
            Part::LeftOut,
            "type_arguments type_parameters throws assert_statement import_declaration",
        ),
    ],
    default: |type_name, _| {
        let rows = [("boolean", "false"), ("byte char double float int long short", "0")];
        Some(by_type(&rows, type_name).unwrap_or("null").to_owned())
    },
    ..Mutations::BRACES
};

/// A bare `throw` would make the rest unreachable, which does not compile.
const CRASH: &str = concat!(
    r#"if (true) { java.lang.System.err.println("crashed on " + "purpose"); "#,
    r#"throw new java.lang.Error("crashed on " + "purpose"); }"#
);

pub(super) const MARKS: Marks = Marks {
    tests: "Test ParameterizedTest RepeatedTest TestFactory TestTemplate Theory Property",
    rows: "",
    tables: "ValueSource CsvSource",
    inert: "DisplayName SuppressWarnings Suppress Override Deprecated SafeVarargs JsName Throws",
    hiding: "private abstract",
};

fn crash(parsed: &Parsed, function: Node) -> Vec<Splice> {
    let body = function.child_by_field_name("body");
    let Some(body) = body.or(function.named_child(0).filter(|it| it.kind() == "block")) else {
        return Vec::new();
    };
    // `this(…)` and `super(…)` must come first.
    let mut cursor = body.walk();
    match body.named_children(&mut cursor).find(|it| it.kind() == "explicit_constructor_invocation")
    {
        Some(first) => vec![Splice::at(first.end_byte(), CRASH)],
        None => Vec::from_iter((parsed.kind(body) == "block").then(|| Splice::inside(body, CRASH))),
    }
}

pub(super) fn skip(shape: &Shape) -> Option<Certainty> {
    if shape.kind == "decorator" {
        return match marks::name(shape) {
            "Disabled" | "Ignore" | "Ignored" => Some(Certainty::Always),
            "Test" => shape.compact().split("enabled=").nth(1).and_then(|value| match value {
                _ if value.starts_with("true") => None,
                _ if value.starts_with("false") => Some(Certainty::Always),
                _ => Some(Certainty::Sometimes),
            }),
            name => (name.starts_with("Disabled") || name.starts_with("Enabled"))
                .then_some(Certainty::Sometimes),
        };
    }
    let aborts = ["SkipException", "TestAbortedException", "AssumptionViolatedException"];
    if shape.kind.starts_with("throw_") && aborts.iter().any(|it| shape.text.contains(it)) {
        return Some(Certainty::Always);
    }
    match calls::callee(shape)[..] {
        ["abort"] | [.., "Assumptions", "abort"] => Some(Certainty::Always),
        [.., name] if name.starts_with("assume") || name == "assumingThat" => {
            let first = calls::arguments(shape).first().map_or("", |it| it.text);
            let is_never =
                matches!((name, first), ("assumeTrue", "false") | ("assumeFalse", "true"));
            Some(if is_never { Certainty::Always } else { Certainty::Sometimes })
        }
        _ => None,
    }
}

fn imports<'a>(statement: &Shape<'a>) -> Vec<Import<'a>> {
    let path = statement.parts.last().filter(|it| it.kind == "member_expression");
    Vec::from_iter(path.map(|path| imports::qualified(path.text, None)))
}

pub(super) fn recognise<'a>(
    statement: &Shape<'a>,
    owner: Option<&Shape<'a>>,
) -> Option<Declared<'a>> {
    let name = name_of(statement);
    match statement.kind {
        "import_declaration" => Some(Declared::import(statement)),
        "namespace" => Some(Declared::namespace(statement)),
        "class_definition" => {
            let cause = "a class name that the test runner passes over";
            let skip = Skip::described(cause, statement.line, Certainty::Unreached);
            let is_passed_over = owner.is_none() && !is_named_for_tests(name);
            Some(MARKS.class(statement).skipped(is_passed_over.then_some(skip)))
        }
        "function_definition" => {
            // JUnit 3 goes by the name, and TestNG lets a class's mark stand for its methods.
            let is_implied = owner.is_some_and(|class| {
                let extends_a_test =
                    class.get("superclasses").is_some_and(|it| it.text.contains("Test"));
                let is_plain = statement.parts.iter().all(|it| it.kind != "decorator");
                (extends_a_test && name.starts_with("test"))
                    || (MARKS.make_a_test_of(class) && is_plain)
            });
            let is_test =
                MARKS.make_a_test_of(statement) || (is_implied && statement.has("public"));
            Some(MARKS.function(statement, is_test))
        }
        _ => None,
    }
}
