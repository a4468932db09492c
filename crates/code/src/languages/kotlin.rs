//! Kotlin: `kotlin.test`, Java's frameworks, and Kotest's styles of spec.

use tree_sitter::Node;

use super::java::{self, JAVA};
use super::{
    Comments, Crashes, Interface, Isolation, Language, Loading, Syntax, Tests, Words, lists,
};
use crate::calls;
use crate::crash::Splice;
use crate::imports::{self, Import};
use crate::mutants::table::{Mutations, Part, by_type};
use crate::suite::reader::{self, Declared};
use crate::suite::{Certainty, Role, Skip, tables};
use crate::syntax::{Parsed, Shape};

pub(super) const KOTLIN: Language = Language {
    name: "Kotlin",
    family: JAVA.family,
    extensions: "kt",
    grammar: || tree_sitter_kotlin_ng::LANGUAGE.into(),
    syntax: Syntax {
        mask: Syntax::unmasked,
        functions: "function_declaration secondary_constructor anonymous_initializer getter setter \
            anonymous_function lambda_literal",
        marks: "",
        name: |parsed, node| {
            let variable = child(node, "variable_declaration").and_then(|it| it.named_child(0));
            let name = node.child_by_field_name("name").or(variable);
            let entry = child(node, "identifier").filter(|_| node.kind() == "enum_entry");
            name.or(entry).map(|name| parsed.text(name))
        },
        assignments: &[],
        kinds: &[
            ("comment", "line_comment block_comment"),
            ("string", "string_literal"),
            ("verbatim", "character_literal multiline_string_literal"),
            ("spliced", "modifiers"),
            ("decorator", "annotation file_annotation"),
            ("call", "call_expression"),
            ("arguments", "value_arguments"),
            ("member_expression", "navigation_expression qualified_identifier"),
            ("function_definition", "function_declaration secondary_constructor getter setter"),
            ("lambda", "lambda_literal anonymous_function"),
            ("class_definition", "class_declaration object_declaration companion_object"),
            ("class_body", "enum_class_body"),
            ("initializer", "anonymous_initializer"),
            ("namespace", "package_header"),
            ("import_declaration", "import"),
            ("variable_declaration", "property_declaration multi_variable_declaration"),
            ("variable_declarator", "variable_declaration"),
            ("if_statement", "if_expression"),
            ("array", "collection_literal"),
        ],
        quoted_differently: &[],
        reshape,
    },
    comments: Comments::SLASHES,
    tests: Tests {
        signs: &["kotlin.test", "io.kotest", "org.junit", "org.testng", "@Test"],
        read: |suite, file| reader::read(suite, file, recognise),
        is_assertion: |shape| match (shape.kind, &*shape.parts) {
            ("infix_expression", [_, name, _]) => calls::asserts(name.text),
            _ => calls::is_named_as_assertion(&calls::callee(shape)),
        },
        skip: java::skip,
        imports,
    },
    isolation: Isolation {
        plain_bases: "FunSpec StringSpec ShouldSpec DescribeSpec BehaviorSpec WordSpec FreeSpec \
            FeatureSpec ExpectSpec AnnotationSpec",
        ..JAVA.isolation
    },
    interface: Interface {
        is_public: |member| {
            let is_declaration = !member.name.is_empty()
                || member.item.has("companion")
                || member.item.has("constructor");
            is_declaration && !member.item.has("private") && !member.item.has("internal")
        },
        is_program: |_| false,
    },
    crashes: Crashes {
        function: crash,
        loading: Loading::RunsNothing,
        declarations: "property_declaration enum_entry",
        disarm: (CRASH, r#"if (false) { throw kotlin.Error("crashed on " + "purpose") }"#),
    },
    mutations: MUTATIONS,
};

const MUTATIONS: Mutations = Mutations {
    parts: &[
        (Part::Branch, "if_expression"),
        (Part::Compound, "when_expression try_expression"),
        (Part::Block, "block"),
        (Part::Wrapper, "parenthesized_expression"),
        (Part::Operation, "binary_expression"),
        (Part::Unary, "unary_expression"),
        (Part::Call, "call_expression"),
        (Part::Assignment, "assignment"),
        (Part::Binding, "property_declaration"),
        (Part::Return, "return_expression"),
        (Part::Throw, "throw_expression"),
        (Part::Integer, "number_literal"),
        (Part::LeftOut, "user_type nullable_type type_arguments type_parameters type_alias import"),
    ],
    default: |type_name, _| {
        let rows = [("Boolean", "false"), ("Int Long", "0"), ("Double", "0.0"), ("String", "\"\"")];
        by_type(&rows, type_name).or(type_name.ends_with('?').then_some("null")).map(str::to_owned)
    },
    ..Mutations::BRACES
};

const CRASH: &str = concat!(
    r#"if (true) { kotlin.io.println("crashed on " + "purpose"); "#,
    r#"throw kotlin.Error("crashed on " + "purpose") }"#
);
const GROUPS: Words = "context describe feature given when and";
const TESTS: Words = "test it should expect scenario then";

fn child<'t>(node: Node<'t>, kind: &str) -> Option<Node<'t>> {
    node.children(&mut node.walk()).find(|it| it.kind() == kind)
}

fn reshape(shape: Shape) -> Shape {
    match (shape.kind, &*shape.parts) {
        ("identifier", _) if matches!(shape.text, "break" | "continue") => Shape {
            kind: if shape.text == "break" { "break_statement" } else { "continue_statement" },
            ..shape
        },
        (_, []) => shape,
        ("value_argument" | "function_body", _) => shape.unwrapped(),
        ("annotated_lambda", _) => shape.unwrapped().in_role("block"),
        ("call", [inner, block]) if calls::is_call(inner) && block.field == "block" => {
            calls::regrouped(
                &shape.with_parts("call", [&*inner.parts, std::slice::from_ref(block)].concat()),
            )
        }
        ("call", [callee, types, inputs @ ..]) if types.kind == "type_arguments" => {
            let callee = shape.grouping("generic_function", vec![callee.clone(), types.clone()]);
            calls::regrouped(&shape.with_parts("call", [&[callee], inputs].concat()))
        }
        ("call", [name, rows])
            if lists("forAll withData", name.text) && rows.kind == "arguments" =>
        {
            let table = tables::each(&rows.with_parts("array", rows.parts.to_vec())).in_role("");
            calls::regrouped(
                &shape.with_parts(
                    "call",
                    vec![name.clone(), rows.with_parts("arguments", vec![table])],
                ),
            )
        }
        ("call", _) => calls::regrouped(&shape),
        // The grammar takes `name<Type> {…}` for two comparisons.
        ("binary_expression", [left, sign, block])
            if sign.kind == ">" && block.kind == "lambda" && left.has("<") =>
        {
            let callee = left.with_parts("generic_function", left.parts.to_vec());
            calls::regrouped(&shape.with_parts("call", vec![callee, block.in_role("block")]))
        }
        ("decorator", [_, marks @ ..]) if shape.text.starts_with("@[") => {
            let each = marks.iter().map(|mark| mark.with_parts("decorator", vec![mark.clone()]));
            shape.with_parts("spliced", each.collect())
        }
        ("lambda", parts) if shape.text.starts_with('{') => {
            let (head, body) =
                parts.split_at(parts.iter().position(|it| it.kind == "->").map_or(0, |at| at + 1));
            let body = shape.grouping("block", body.to_vec()).in_role("body");
            shape.with_parts("lambda", [head, &[body]].concat())
        }
        ("function_definition" | "lambda" | "initializer" | "for_statement", _) => {
            shape.with_roles(&[("block", "body"), ("function_body", "body")])
        }
        ("class_definition", _) => {
            shape.with_roles(&[("class_body", "body"), ("delegation_specifiers", "superclasses")])
        }
        ("variable_declaration", _) => shape.with_value(),
        ("variable_declarator" | "enum_entry", _) => shape.with_name(),
        _ => shape,
    }
}

fn crash(parsed: &Parsed, function: Node) -> Vec<Splice> {
    let holder = child(function, "function_body").unwrap_or(function);
    if child(holder, "=").is_some() {
        let value = holder.children(&mut holder.walk()).filter(|it| !it.is_extra()).last();
        // Old compilers cannot infer a lambda's type in a branch. The lambda itself crashes instead.
        let value = value.filter(|it| it.kind() != "lambda_literal");
        let around = |value: Node| {
            [
                Splice::at(value.start_byte(), format!("{CRASH} else (")),
                Splice::at(value.end_byte(), ")"),
            ]
        };
        return value.into_iter().flat_map(around).collect();
    }
    let is_lambda = function.kind() == "lambda_literal";
    let Some(block) =
        child(holder, "block").filter(|_| !is_lambda).or(is_lambda.then_some(function))
    else {
        return Vec::new();
    };
    // A lambda's parameters and a function's contract must come first.
    let mut cursor = block.walk();
    let first = block.named_children(&mut cursor).find(|it| !it.is_extra());
    let contract = first.filter(|it| parsed.text(*it).starts_with("contract {"));
    match (contract, child(block, "->")) {
        (Some(contract), _) => vec![Splice::at(contract.end_byte(), format!("; {CRASH};"))],
        (_, Some(arrow)) => vec![Splice::at(arrow.end_byte(), format!(" {CRASH};"))],
        _ => vec![Splice::inside(block, format!("{CRASH};"))],
    }
}

fn imports<'a>(statement: &Shape<'a>) -> Vec<Import<'a>> {
    match &*statement.parts {
        [_, path] => vec![imports::qualified(path.text, None)],
        [_, path, word, alias] if word.text == "as" => {
            vec![imports::qualified(path.text, Some(alias.text))]
        }
        _ => Vec::new(),
    }
}

fn recognise<'a>(statement: &Shape<'a>, owner: Option<&Shape<'a>>) -> Option<Declared<'a>> {
    match (statement.kind, &*statement.parts) {
        ("class_definition", _) => java::recognise(&with_spec_as_members(statement), owner),
        // `"title" - {…}` and `"title" should {…}`
        ("binary_expression" | "infix_expression", [title, word, block])
            if title.kind == "string"
                && block.kind == "lambda"
                && lists("- should When `when`", word.text) =>
        {
            Some(titled(Role::Group, statement, title, &[], Some(block)))
        }
        ("call", _) => spec_call(statement),
        _ => java::recognise(statement, owner),
    }
}

/// A spec's tests stand in a block that it hands to its base class, or in its `init`.
fn with_spec_as_members<'a>(class: &Shape<'a>) -> Shape<'a> {
    fn without_blocks<'a>(shape: &Shape<'a>) -> Shape<'a> {
        let parts = shape.parts.iter().filter(|it| it.kind != "lambda").map(without_blocks);
        if shape.parts.is_empty() {
            shape.clone()
        } else {
            shape.with_parts(shape.kind, parts.collect())
        }
    }
    let Some(bases) = class.get("superclasses").filter(|it| it.text.contains("Spec")) else {
        return class.clone();
    };
    let blocks = bases.descend(|it| it.kind != "lambda").filter(|it| it.kind == "lambda");
    let members = blocks.chain(class.get("body").into_iter().flat_map(|it| &*it.parts));
    let members = members.flat_map(|it| match (it.kind, it.get("body")) {
        ("lambda" | "initializer", Some(body)) => body.parts.to_vec(),
        _ => vec![it.clone()],
    });
    let body = class.with_parts("class_body", members.collect()).in_role("body");
    let head = class.parts.iter().filter(|it| it.field != "body");
    let head =
        head.map(|it| if it.field == "superclasses" { without_blocks(it) } else { it.clone() });
    class.with_parts(class.kind, head.chain([body]).collect())
}

/// `test("title") {…}` or `"title" {…}`, each with or without `.config(…)`.
fn spec_call<'a>(call: &Shape<'a>) -> Option<Declared<'a>> {
    let links = calls::links(call);
    let ((first, arguments), later) = links.split_first()?;
    let block = calls::arguments(call).last().filter(|it| it.kind == "lambda")?;
    if later.iter().any(|(name, _)| name.text != "config") {
        return None;
    }
    let inputs = links.iter().flat_map(|(_, arguments)| *arguments);
    let options: Vec<_> = inputs.filter(|it| it.start != block.start).collect();
    if first.kind == "string" {
        return Some(titled(Role::Test, call, first, &options, Some(block)));
    }
    let word = first.text.trim_matches('`').to_lowercase();
    let role = match word.trim_start_matches('x') {
        word if lists(GROUPS, word) => Role::Group,
        word if lists(TESTS, word) => Role::Test,
        _ => return None,
    };
    let title = arguments.first().filter(|it| it.kind == "string")?;
    let skip = word.starts_with('x').then(|| Skip::at(first, Certainty::Always));
    Some(titled(role, call, title, options.get(1..)?, Some(block)).skipped(skip))
}

fn titled<'a>(
    role: Role,
    call: &Shape<'a>,
    title: &Shape<'a>,
    options: &[&Shape<'a>],
    block: Option<&Shape<'a>>,
) -> Declared<'a> {
    let (switches, options): (Vec<_>, Vec<_>) =
        options.iter().copied().partition(|it| it.text.starts_with("enabled"));
    let switches = switches.into_iter().filter(|it| it.compact() != "enabled=true").map(|it| {
        Skip::at(
            it,
            if it.compact() == "enabled=false" { Certainty::Always } else { Certainty::Sometimes },
        )
    });
    let title = title.text.trim_matches('"');
    let bang = title
        .starts_with('!')
        .then(|| Skip::described("`!` before its title", call.line, Certainty::Always));
    let name = title.trim_start_matches('!').trim_start_matches("f:");
    let declared =
        Declared::titled(role, call, name, options.into_iter().cloned().collect(), block);
    Declared { is_focused: title.starts_with("f:"), ..declared.skipped(switches.chain(bang)) }
}
