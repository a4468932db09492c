//! C#: xUnit, NUnit and MSTest.

use tree_sitter::Node;

use super::{Comments, Crashes, Interface, Isolation, Language, Loading, Syntax, Tests, lists};
use crate::calls;
use crate::crash::Splice;
use crate::imports::{self, Import};
use crate::mutants::table::{Mutations, Part};
use crate::suite::Certainty;
use crate::suite::marks::{self, Marks};
use crate::suite::reader::{self, Declared};
use crate::syntax::{Parsed, Shape, macros};

pub(super) const CSHARP: Language = Language {
    name: "C#",
    family: "C#",
    extensions: "cs",
    grammar: || tree_sitter_c_sharp::LANGUAGE.into(),
    syntax: Syntax {
        // The grammar would pass over all that follows an `#else`.
        mask: macros::mask_directives,
        functions: "method_declaration constructor_declaration destructor_declaration \
            operator_declaration conversion_operator_declaration property_declaration \
            indexer_declaration local_function_statement lambda_expression",
        marks: "",
        name: Syntax::name_field,
        assignments: &[],
        kinds: &[
            ("string", "string_literal"),
            (
                "verbatim",
                "character_literal verbatim_string_literal raw_string_literal \
                interpolated_string_expression",
            ),
            ("spliced", "attribute_list"),
            ("decorator", "attribute"),
            ("call", "invocation_expression"),
            ("arguments", "argument_list"),
            ("member_expression", "member_access_expression qualified_name"),
            ("generic_function", "generic_name"),
            ("new_expression", "object_creation_expression implicit_object_creation_expression"),
            (
                "function_definition",
                "method_declaration constructor_declaration \
                destructor_declaration operator_declaration conversion_operator_declaration \
                accessor_declaration local_function_statement",
            ),
            ("lambda", "lambda_expression anonymous_method_expression"),
            (
                "class_definition",
                "class_declaration struct_declaration interface_declaration record_declaration",
            ),
            ("namespace", "namespace_declaration file_scoped_namespace_declaration"),
            (
                "variable_declaration",
                "field_declaration event_field_declaration local_declaration_statement",
            ),
            ("assignment", "assignment_expression"),
            ("for_statement", "foreach_statement"),
            ("array", "initializer_expression collection_expression"),
        ],
        quoted_differently: &[],
        reshape,
    },
    comments: Comments::SLASHES,
    tests: Tests {
        signs: &["[Fact", "[Theory", "[Test", "[DataTestMethod"],
        read: |suite, file| reader::read(suite, file, recognise),
        is_assertion: |shape| {
            let path = calls::callee(shape);
            let is_fluent = path.iter().any(|name| name.starts_with("Should"));
            (is_fluent || calls::is_named_as_assertion(&path)) && skip(shape).is_none()
        },
        skip,
        imports,
    },
    isolation: Isolation {
        is_quiet_mark: |mark| {
            MARKS.is_quiet(mark) || lists("TestFixture TestClass", marks::name(mark))
        },
        plain_bases: "IDisposable IAsyncLifetime",
        ..Isolation::CLASSES
    },
    interface: Interface {
        is_public: |member| {
            let is_implied = member.owner.has("interface") && !member.item.has("private");
            member.item.has("public") || member.item.has("protected") || is_implied
        },
        is_program: |_| false,
    },
    crashes: Crashes {
        function: crash,
        loading: Loading::RunsNothing,
        declarations: "variable_declarator enum_member_declaration property_declaration",
        disarm: (CRASH, "{ }"),
    },
    mutations: MUTATIONS,
};

const MUTATIONS: Mutations = Mutations {
    parts: &[
        (Part::Branch, "if_statement"),
        (Part::Choice, "conditional_expression"),
        (Part::Compound, "switch_expression"),
        (Part::Block, "block switch_section"),
        (Part::Statement, "expression_statement"),
        (Part::Wrapper, "await_expression parenthesized_expression"),
        (Part::Operation, "binary_expression"),
        (Part::Unary, "prefix_unary_expression"),
        (Part::Call, "invocation_expression"),
        (Part::Assignment, "assignment_expression postfix_unary_expression"),
        (Part::Binding, "variable_declarator"),
        (Part::Return, "return_statement arrow_expression_clause"),
        (Part::Throw, "throw_statement"),
        (Part::Jump, "break_statement continue_statement"),
        (Part::Boolean, "boolean_literal"),
        (Part::Integer, "integer_literal"),
        (Part::LeftOut, "type_argument_list type_parameter_list using_directive enum_declaration"),
    ],
    default: |_, _| Some("default!".to_owned()),
    ..Mutations::BRACES
};

/// With a constant condition the compiler warns of unreachable code, which may fail the build.
const CRASH: &str = concat!(
    r#"if ("".Length == 0) { global::System.Console.Error.WriteLine("crashed on " + "purpose"); "#,
    r#"throw new global::System.Exception("crashed on " + "purpose"); }"#
);

const MARKS: Marks = Marks {
    tests: "Fact Theory SkippableFact SkippableTheory Test TestCase TestCaseSource TestMethod DataTestMethod",
    rows: "InlineData TestCase DataRow",
    tables: "",
    inert: "Description Author Owner WorkItem SuppressMessage Obsolete",
    hiding: "private abstract",
};

fn reshape(shape: Shape) -> Shape {
    match (shape.kind, &*shape.parts) {
        ("directive", _)
            if ["#region", "#endregion"].iter().any(|it| shape.text.starts_with(it)) =>
        {
            Shape { kind: "comment", ..shape }
        }
        (_, []) => shape,
        ("argument" | "global_statement", _) => shape.unwrapped(),
        // `namespace A;` holds all that follows it.
        ("namespace", [keyword, name, members @ ..]) if shape.get("body").is_none() => {
            let body = shape.grouping("class_body", members.to_vec()).in_role("body");
            shape.with_parts("namespace", vec![keyword.clone(), name.clone(), body])
        }
        ("variable_declarator", _) => shape.with_value(),
        ("class_definition", _) => shape.with_roles(&[("base_list", "superclasses")]),
        ("property_declaration", _) => shape.with_roles(&[("arrow_expression_clause", "body")]),
        _ => shape,
    }
}

fn crash(parsed: &Parsed, function: Node) -> Vec<Splice> {
    if let Some(accessors) = function.child_by_field_name("accessors") {
        let mut cursor = accessors.walk();
        return accessors.named_children(&mut cursor).flat_map(|it| crash(parsed, it)).collect();
    }
    let parts: Vec<_> = function.children(&mut function.walk()).collect();
    let Some(clause) = parts.iter().find(|it| it.kind() == "arrow_expression_clause") else {
        return Splice::entering(parsed, function, CRASH);
    };
    // `=> value;` becomes a block.
    let field = |name| function.child_by_field_name(name).map(|it| parsed.text(it));
    let is_async = parts.iter().any(|it| parsed.text(*it) == "async");
    let returns = match field("returns").or(field("type")) {
        Some(result) => result != "void" && (!is_async || result.contains('<')),
        None => field("name") == Some("get"),
    };
    let throws = clause.named_child(0).is_some_and(|it| it.kind() == "throw_expression");
    let word = if returns && !throws { "return" } else { "" };
    let (open, close) = match function.kind() {
        "property_declaration" | "indexer_declaration" => ("{ get {", " } }"),
        _ => ("{", " }"),
    };
    let arrow = clause.start_byte()..clause.start_byte() + "=>".len();
    vec![
        Splice::over(arrow, format!("{open} {CRASH} {word} ")),
        Splice::at(function.end_byte(), close),
    ]
}

fn skip(shape: &Shape) -> Option<Certainty> {
    if calls::is_condition(shape) {
        return Some(Certainty::Sometimes);
    }
    if shape.kind == "decorator" {
        let has =
            |words| shape.all().filter_map(|it| it.get("name")).any(|it| lists(words, it.text));
        return match marks::name(shape) {
            _ if has("SkipUnless SkipWhen") => Some(Certainty::Sometimes),
            "Platform" | "Culture" | "OSCondition" | "Conditional" => Some(Certainty::Sometimes),
            name => (lists("Ignore Explicit", name) || has("Skip Ignore IgnoreReason Explicit"))
                .then_some(Certainty::Always),
        };
    }
    match calls::callee(shape)[..] {
        [.., "Assert", "Ignore" | "Inconclusive" | "Pass" | "Skip"] => Some(Certainty::Always),
        [.., "Assert", "SkipWhen" | "SkipUnless"]
        | [.., "Assume", "That"]
        | ["Skip", "If" | "IfNot"] => Some(Certainty::Sometimes),
        _ => None,
    }
}

/// Only an alias says which name it brings in.
fn imports<'a>(statement: &Shape<'a>) -> Vec<Import<'a>> {
    let alias = statement.get("name").zip(statement.parts.last());
    Vec::from_iter(alias.map(|(name, path)| imports::qualified(path.text, Some(name.text))))
}

fn recognise<'a>(statement: &Shape<'a>, _: Option<&Shape<'a>>) -> Option<Declared<'a>> {
    match statement.kind {
        "using_directive" if !statement.has("global") => Some(Declared::import(statement)),
        "namespace" => Some(Declared::namespace(statement)),
        "class_definition" => Some(MARKS.class(statement)),
        "function_definition" | "property_declaration" => {
            Some(MARKS.function(statement, MARKS.make_a_test_of(statement)))
        }
        _ => None,
    }
}
