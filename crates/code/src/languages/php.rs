//! PHP: PHPUnit, with attributes or annotations, and Pest.

use tree_sitter::Node;

use super::{
    Comments, Crashes, Interface, Isolation, Language, Loading, Syntax, Tests, Words,
    is_named_for_tests, lists,
};
use crate::crash::Splice;
use crate::imports::{self, Import};
use crate::mutants::table::{Mutations, Part, by_type};
use crate::suite::marks::{self, Marks};
use crate::suite::reader::{self, Declared};
use crate::suite::{Certainty, Role, Skip, name_of, tables};
use crate::syntax::{Parsed, Shape};
use crate::{calls, identifiers, is_name};

pub(super) const PHP: Language = Language {
    name: "PHP",
    family: "PHP",
    extensions: "php",
    grammar: || tree_sitter_php::LANGUAGE_PHP.into(),
    syntax: Syntax {
        mask: Syntax::unmasked,
        functions: "function_definition method_declaration anonymous_function",
        marks: "",
        name: Syntax::name_field,
        assignments: &[["assignment_expression", "left", "right"]],
        kinds: &[
            ("identifier", "name variable_name"),
            ("string", "encapsed_string"),
            ("verbatim", "heredoc nowdoc shell_command_expression text text_interpolation"),
            ("spliced", "attribute_list attribute_group"),
            ("decorator", "attribute"),
            (
                "call",
                "function_call_expression member_call_expression \
                nullsafe_member_call_expression scoped_call_expression",
            ),
            (
                "member_expression",
                "member_access_expression nullsafe_member_access_expression \
                scoped_property_access_expression class_constant_access_expression qualified_name",
            ),
            ("new_expression", "object_creation_expression"),
            ("function_definition", "method_declaration"),
            ("lambda", "anonymous_function arrow_function"),
            (
                "class_definition",
                "class_declaration interface_declaration trait_declaration enum_declaration",
            ),
            ("namespace", "namespace_definition"),
            ("trait_use", "use_declaration"),
            ("variable_declaration", "property_declaration const_declaration"),
            ("variable_declarator", "property_element const_element"),
            ("assignment", "assignment_expression"),
            ("for_statement", "foreach_statement"),
            ("block", "compound_statement"),
            ("array", "array_creation_expression"),
        ],
        quoted_differently: &['$', '\\'],
        reshape,
    },
    comments: Comments { unsafe_text: &[("?>", "? >")], ..Comments::SLASHES },
    tests: Tests {
        signs: &["TestCase"],
        read: |suite, file| reader::read(suite, file, recognise),
        is_assertion: |shape| {
            calls::is_named_as_assertion(&calls::callee(shape)) && skip(shape).is_none()
        },
        skip,
        imports,
    },
    isolation: Isolation {
        assignment_declares: true,
        is_local: |target| {
            let name = target.strip_prefix("$this->").or(target.strip_prefix('$'));
            name.is_some_and(|it| is_name(it) && !it.starts_with('_') && it != "GLOBALS")
        },
        is_quiet_mark: |mark| MARKS.is_quiet(mark),
        plain_bases: "extends PHPUnit Framework TestCase",
        ..Isolation::CLASSES
    },
    interface: Interface {
        is_public: |member| !member.name.is_empty() && !member.item.has("private"),
        is_program: |_| false,
    },
    crashes: Crashes {
        function: |parsed: &Parsed, function: Node| Splice::entering(parsed, function, CRASH),
        loading: Loading::Runs {
            crash: CRASH,
            prologue: "text php_tag declare_statement namespace_definition",
        },
        declarations: "",
        disarm: (CRASH, "if (false) { }"),
    },
    mutations: MUTATIONS,
};

const MUTATIONS: Mutations = Mutations {
    parts: &[
        (Part::Branch, "if_statement else_if_clause"),
        (Part::Choice, "conditional_expression"),
        (Part::Compound, "match_expression"),
        (Part::Block, "compound_statement"),
        (Part::Statement, "expression_statement"),
        (Part::Wrapper, "parenthesized_expression"),
        (Part::Operation, "binary_expression"),
        (Part::Unary, "unary_op_expression"),
        (
            Part::Call,
            "function_call_expression member_call_expression \
            nullsafe_member_call_expression scoped_call_expression",
        ),
        (
            Part::Assignment,
            "assignment_expression augmented_assignment_expression update_expression \
            unset_statement",
        ),
        (Part::Return, "return_statement"),
        (Part::Throw, "throw_expression"),
        (Part::Jump, "break_statement continue_statement"),
        (Part::Boolean, "boolean"),
        (Part::Integer, "integer"),
        (
            Part::LeftOut,
            "named_type optional_type primitive_type union_type namespace_use_declaration \
            declare_statement",
        ),
    ],
    nothing: ";",
    is_compiled: false,
    // A wrong type would fail wherever the line runs, checked or not.
    default: |type_name, _| {
        let rows =
            [("bool", "false"), ("int float", "0"), ("string", "''"), ("array iterable", "[]")];
        Some(by_type(&rows, type_name).unwrap_or("null").to_owned())
    },
    ..Mutations::BRACES
};

/// `catch (Exception $e)` does not catch an `Error`.
const CRASH: &str = concat!(
    r#"if (true) { \file_put_contents("php://stderr", "crashed on " . "purpose" . "\n"); "#,
    r#"throw new \Error("crashed on " . "purpose"); }"#
);

const MARKS: Marks = Marks {
    tests: "Test test",
    rows: "TestWith TestWithJson",
    tables: "",
    inert: "TestDox CoversClass CoversFunction CoversMethod UsesClass Override",
    hiding: "private protected abstract",
};
/// The tags of a doc comment that PHPUnit acts on.
const ANNOTATIONS: Words = "test testWith dataProvider depends group ticket requires before after \
    beforeClass afterClass expectedException doesNotPerformAssertions";

fn reshape(shape: Shape) -> Shape {
    match (shape.kind, &*shape.parts) {
        ("comment", _) if shape.text.starts_with("/**") => {
            shape.with_parts("spliced", annotations(&shape))
        }
        (_, []) => shape,
        ("spliced", _) => shape.without(&["#["]),
        ("array", _) => shape.without(&["array"]),
        ("argument" | "array_element_initializer", _) => shape.unwrapped(),
        ("call", _) => calls::regrouped(&shape),
        ("variable_declarator", _) => shape.with_name().with_value(),
        ("decorator", [name, rest @ ..]) => {
            shape.with_parts(shape.kind, [&[name.in_role("name")], rest].concat())
        }
        ("class_definition", _) => shape.with_roles(&[("base_clause", "superclasses")]),
        ("declaration_list" | "program" | "block", _) => annotated(&shape),
        _ => shape,
    }
}

fn annotations<'a>(comment: &Shape<'a>) -> Vec<Shape<'a>> {
    let text = comment.text.trim_end_matches("*/");
    let tags = text.match_indices('@').filter_map(|(at, _)| {
        let name = identifiers(&text[at..]).next().filter(|it| lists(ANNOTATIONS, it))?;
        // Only this one goes on over several lines.
        let ends: &[char] = if name == "testWith" { &['@'] } else { &['@', '\n'] };
        let length = text[at + 1..].split(ends).next()?.trim_end().len();
        let (name, end) = (at + 1..at + 1 + name.len(), at + 1 + length);
        let value = comment.token("token", name.end..end);
        let parts = vec![comment.token("identifier", name).in_role("name"), value];
        Some(comment.token("decorator", at..end).with_parts("decorator", parts))
    });
    tags.collect()
}

/// Gives each definition the annotations above it. Any others are only comments.
fn annotated<'a>(list: &Shape<'a>) -> Shape<'a> {
    let runs = list.parts.split_inclusive(|it| it.kind != "decorator");
    let members = runs.filter_map(|run| match run.split_last()? {
        (last, _) if last.kind == "decorator" => None,
        (last, marks @ [_, ..]) if last.kind.ends_with("_definition") => {
            let whole = list.grouping(last.kind, run.to_vec());
            Some(whole.with_parts(last.kind, [marks, &last.parts].concat()))
        }
        (last, _) => Some(last.clone()),
    });
    list.with_parts(list.kind, members.collect())
}

fn skip(shape: &Shape) -> Option<Certainty> {
    if shape.kind == "decorator" {
        let name = marks::name(shape).to_lowercase();
        return (name.starts_with("requires") || name.starts_with("depends"))
            .then_some(Certainty::Sometimes);
    }
    matches!(calls::callee(shape)[..], [.., "markTestSkipped" | "markTestIncomplete"])
        .then_some(Certainty::Always)
}

fn imports<'a>(statement: &Shape<'a>) -> Vec<Import<'a>> {
    let prefix = statement.parts.iter().find(|it| it.kind == "namespace_name");
    let import = |clause: &Shape<'a>| {
        let path = clause.parts.iter().find(|it| it.field != "type")?;
        let mut import = imports::qualified(path.text, clause.get("alias").map(|it| it.text));
        import.source.0 = prefix.map_or(import.source.0, |it| it.text);
        Some(import)
    };
    statement.all().filter(|it| it.kind == "namespace_use_clause").filter_map(import).collect()
}

fn recognise<'a>(statement: &Shape<'a>, owner: Option<&Shape<'a>>) -> Option<Declared<'a>> {
    let name = name_of(statement);
    match statement.kind {
        "namespace_use_declaration" | "php_tag" | "declare_statement" => {
            Some(Declared::import(statement))
        }
        "namespace" => Some(Declared::namespace(statement)),
        "class_definition" => Some(MARKS.class(statement)),
        "function_definition" => {
            let is_in_test_class = owner.is_some_and(|class| {
                is_named_for_tests(name_of(class))
                    || class.has("trait")
                    || class.get("superclasses").is_some_and(|it| it.text.contains("Test"))
            });
            let is_test =
                MARKS.make_a_test_of(statement) || (is_in_test_class && name.starts_with("test"));
            Some(MARKS.function(statement, is_test))
        }
        "expression_statement" => pest(statement.parts.first()?),
        _ => None,
    }
}

/// A call such as `it('title', function () {…})->skip()`.
fn pest<'a>(call: &Shape<'a>) -> Option<Declared<'a>> {
    let links = calls::links(call);
    let ((first, arguments), later) = links.split_first()?;
    let (title, rest) = arguments.split_first().filter(|(title, _)| title.kind == "string")?;
    let function = rest.first().filter(|it| calls::is_function(it));
    let has_block = function.and_then(|it| it.get("body")).is_some_and(|it| it.kind == "block");
    let role = match first.text {
        "describe" if has_block => Role::Group,
        "it" | "test" | "arch" | "todo" => Role::Test,
        _ => return None,
    };
    let mut options =
        rest.iter().skip(usize::from(function.is_some())).cloned().collect::<Vec<_>>();
    let mut skips =
        Vec::from_iter((first.text == "todo").then(|| Skip::at(first, Certainty::Always)));
    for (name, arguments) in later {
        let link = call.grouping("link", [std::slice::from_ref(*name), arguments].concat());
        match name.text {
            "only" => {}
            "skip" | "todo" | "fails"
                if arguments.iter().all(|it| matches!(it.text, "true") || it.kind == "string") =>
            {
                skips.push(Skip::at(&link, Certainty::Always));
            }
            word if word.starts_with("skip") || word.starts_with("only") || word == "depends" => {
                skips.push(Skip::at(&link, Certainty::Sometimes));
            }
            "with" => options.push(tables::each(&link)),
            _ => options.push(link),
        }
    }
    let is_focused = later.iter().any(|(name, _)| name.text == "only");
    Some(Declared {
        is_focused,
        ..Declared::titled(role, call, title.text, options, function).skipped(skips)
    })
}
