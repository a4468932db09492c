//! Python: what pytest and unittest collect.

use std::collections::HashMap;

use tree_sitter::Node;

use super::{Comments, Crashes, Interface, Isolation, Language, Loading, Syntax, Tests};
use crate::crash::Splice;
use crate::mutants::table::{Mutations, Part};
use crate::suite::{
    Certainty, Region, Role, Setting, Skip, Suite, TestFile, examples, headed, name_of,
};
use crate::syntax::{Parsed, Shape};
use crate::{calls, imports, is_name, paths};

pub(super) const PYTHON: Language = Language {
    name: "Python",
    family: "Python",
    extensions: "py pyi",
    grammar: || tree_sitter_python::LANGUAGE.into(),
    syntax: Syntax {
        mask: Syntax::unmasked,
        functions: "function_definition",
        marks: "decorator",
        name: Syntax::name_field,
        assignments: &[],
        kinds: &[
            ("spliced", "line_continuation"),
            ("member_expression", "attribute"),
            ("tuple", "expression_list"),
            ("tuple_pattern", "pattern_list"),
        ],
        quoted_differently: &[],
        reshape: |shape| match (shape.kind, &*shape.parts) {
            ("expression_statement", [only])
                if only.kind == "string" && !calls::interpolates(only) =>
            {
                Shape { kind: "comment", ..shape }
            }
            _ => shape,
        },
    },
    comments: Comments {
        line: ["#", ""],
        block: |text| format!("r'''\n{}'''\n", text.replace("'''", "\"\"\"")),
        unsafe_text: &[],
        is_docstring,
    },
    tests: Tests {
        signs: &[">>> ", "def test"],
        read,
        is_assertion: |shape| {
            let path = calls::callee(shape);
            shape.kind == "assert_statement"
                || matches!(path[..], [.., "raises" | "warns"])
                || calls::is_named_as_assertion(&path)
        },
        skip,
        imports: |statement| {
            imports::listed(statement, statement.get("module_name").map_or("", |it| it.text))
        },
    },
    isolation: Isolation {
        finds_files_by_name: true,
        has_titles: false,
        assignment_declares: true,
        is_local: |target| is_name(target.strip_prefix("self.").unwrap_or(target)),
        is_shared: |unit| {
            unit.name.split(", ").any(|name| name.starts_with("pytest_") || name == "load_tests")
        },
        is_quiet_mark: |mark| {
            mark.parts.last().is_some_and(|it| calls::dotted(it).contains(&"mark"))
        },
        plain_bases: "object unittest TestCase IsolatedAsyncioTestCase",
    },
    interface: Interface {
        is_public: |member| match member.name {
            "" => false,
            name => !name.starts_with('_') || name.ends_with("__"),
        },
        is_program: |_| false,
    },
    crashes: Crashes {
        function: crash,
        loading: Loading::Runs { crash: CRASH, prologue: "future_import_statement" },
        declarations: "",
        disarm: (CRASH, "str()"),
    },
    mutations: MUTATIONS,
};

const MUTATIONS: Mutations = Mutations {
    parts: &[
        (Part::Branch, "if_statement elif_clause"),
        (Part::Choice, "conditional_expression if_clause"),
        (Part::Block, "block"),
        (Part::Statement, "expression_statement"),
        (Part::Wrapper, "await parenthesized_expression"),
        (Part::Operation, "boolean_operator comparison_operator binary_operator"),
        (Part::Unary, "not_operator"),
        (Part::Call, "call yield"),
        (Part::Assignment, "assignment augmented_assignment delete_statement"),
        (Part::Binding, "keyword_argument pair"),
        (Part::Return, "return_statement"),
        (Part::Throw, "raise_statement"),
        (Part::Jump, "break_statement continue_statement"),
        (Part::Boolean, "true false"),
        (Part::Integer, "integer"),
        (
            Part::LeftOut,
            "type type_alias_statement assert_statement import_statement \
            import_from_statement",
        ),
    ],
    truth: ["False", "True"],
    not: "not ",
    nothing: "pass",
    is_compiled: false,
    refuses_unused_names: false,
    has_tail_values: false,
    default: |_, _| Some("None".to_owned()),
};

/// No `except Exception` hides this, and it is printed at exit, when no runner captures output.
const CRASH: &str = concat!(
    r#"__import__("atexit").register(__import__("os").write, 2, "#,
    r#"b"crashed on " + b"purpose" + b"\n"); raise BaseException("crashed on " + "purpose")"#
);

fn is_docstring(node: Node) -> bool {
    node.kind() == "expression_statement"
        && node.child_count() == 1
        && node.child(0).is_some_and(|only| only.kind() == "string")
}

fn crash(parsed: &Parsed, function: Node) -> Vec<Splice> {
    let Some(body) = function.child_by_field_name("body") else { return Vec::new() };
    // A docstring must stay first, since it may be the test.
    if let Some(docs) = body.named_child(0).filter(|first| is_docstring(*first)) {
        return vec![Splice::at(docs.end_byte(), format!("; {CRASH}"))];
    }
    let start = body.start_byte();
    let before = parsed.source.get(start.saturating_sub(body.start_position().column)..start);
    let indent = before.filter(|it| it.trim().is_empty());
    let gap = indent.map_or("; ".to_owned(), |indent| format!("\n{indent}"));
    vec![Splice::at(start, format!("{CRASH}{gap}"))]
}

fn skip(shape: &Shape) -> Option<Certainty> {
    if !matches!(shape.kind, "call" | "member_expression") {
        return None;
    }
    match calls::dotted(shape)[..] {
        [.., "mark", "skip" | "skipif" | "xfail"] => Some(Certainty::Always),
        _ if !calls::is_call(shape) => None,
        [.., "importorskip"] => Some(Certainty::Sometimes),
        ["skip"]
        | [.., "pytest", "skip"]
        | [.., "skipTest" | "SkipTest" | "xfail" | "skip_test"] => Some(Certainty::Always),
        _ => None,
    }
}

fn read<'a>(suite: &mut Suite<'a>, file: &TestFile<'_, 'a>) {
    let TestFile { path, root, .. } = *file;
    if !file.is_all_tests {
        read_inline(suite, root);
        return examples::read_python(suite, file.source);
    }
    let is_collected = paths::is_named_as_test(path) || path.file_name().starts_with("test");
    statements(suite, root, &Setting::default().with((!is_collected).then(Skip::by_file_name)));
    examples::read_python(suite, file.source);
}

/// Reads the test classes and functions that stand beside the code in a source file.
fn read_inline<'a>(suite: &mut Suite<'a>, root: &Shape<'a>) {
    let is_test = |statement: &&Shape| {
        let definition = statement.get("definition").unwrap_or(statement);
        let asserts = || definition.all().any(|it| it.kind == "assert_statement");
        definition.get("superclasses").is_some_and(|it| it.text.contains("TestCase"))
            || (name_of(definition).to_lowercase().starts_with("test") && asserts())
    };
    let tests: Vec<_> = root.parts.iter().filter(is_test).cloned().collect();
    suite.regions.extend(tests.iter().map(|it| Region { scope: String::new(), bytes: it.range() }));
    statements(suite, &root.with_parts(root.kind, tests), &Setting::default());
}

fn statements<'a>(suite: &mut Suite<'a>, block: &Shape<'a>, outer: &Setting) {
    let setting = outer.with(block.parts.iter().flat_map(skips_for_all));
    let bindings = block.parts.iter().flat_map(|statement| {
        calls::bound_names(statement).into_iter().map(move |name| (name, statement))
    });
    let last_binding: HashMap<_, _> = bindings.collect();
    for statement in block.parts.iter() {
        let definition = statement.get("definition").unwrap_or(statement);
        let name = name_of(definition);
        let decorators = || statement.parts.iter().filter(|part| part.kind == "decorator");
        let marks = || decorators().filter(|it| skip_of(it).is_none()).cloned().collect();
        let replaced = last_binding.get(name).filter(|last| last.start > statement.start);
        let replaced = replaced.map(|last| {
            Skip::described(
                &format!("a later definition of `{name}`"),
                last.line,
                Certainty::Always,
            )
        });
        let own = setting.with(decorators().filter_map(skip_of).chain(replaced));
        match (definition.kind, definition.get("body")) {
            ("class_definition", Some(body)) => {
                let head = headed(definition, marks(), &["name", "body"]);
                suite.push(Role::Group, name, head, &own);
                let is_collected =
                    name.starts_with("Test") || definition.get("superclasses").is_some();
                let cause = "a class that the test runner passes over";
                let unreached = Skip::described(cause, definition.line, Certainty::Unreached);
                statements(
                    suite,
                    body,
                    &own.inside(name).with((!is_collected).then_some(unreached)),
                );
            }
            ("function_definition", body) => {
                let is_fixture = decorators()
                    .filter_map(|it| it.parts.last())
                    .any(|mark| calls::dotted(mark).last() == Some(&"fixture"));
                let role = if name.starts_with("test") && !is_fixture {
                    Role::Test
                } else {
                    Role::Support
                };
                let own = own.with(body.map(Skip::within).unwrap_or_default());
                suite.push(role, name, headed(definition, marks(), &["name"]), &own);
            }
            ("import_statement" | "import_from_statement" | "future_import_statement", _) => {
                suite.push(Role::Import, "", statement.clone(), &setting);
            }
            ("if_statement" | "try_statement" | "with_statement", _) if holds_tests(statement) => {
                let condition = statement.get("condition").unwrap_or(statement);
                let cause =
                    format!("the condition `{}`", condition.text.lines().next().unwrap_or(""));
                let skip = Skip::described(&cause, statement.line, Certainty::Sometimes);
                // Each branch runs under all that stands before it.
                let mut heads = Vec::new();
                for shape in statement.descend(|it| it.kind != "block") {
                    if shape.kind == "block" {
                        let digest = statement.with_parts("head", heads.clone()).digest;
                        let skip = Skip { digest, ..skip.clone() };
                        statements(suite, shape, &Setting { nested: true, ..setting.with([skip]) });
                    } else if shape.parts.is_empty() {
                        heads.push(shape.clone());
                    }
                }
            }
            _ if skips_for_all(statement).is_empty() => suite.push_support(statement, &setting),
            _ => {}
        }
    }
}

fn holds_tests(statement: &Shape) -> bool {
    let mut definitions = statement.descend(|it| it.kind != "function_definition");
    definitions.any(|it| it.kind == "function_definition" && name_of(it).starts_with("test"))
}

/// How a statement of a module or class skips all of its tests.
fn skips_for_all(statement: &Shape) -> Vec<Skip> {
    let definition = statement.get("definition").unwrap_or(statement);
    let name = name_of(definition);
    if matches!(name, "setUp" | "setUpClass" | "setUpModule" | "setup_method" | "setup_module")
        || (calls::is_function(definition) && statement.text.contains("autouse=True"))
    {
        return definition.get("body").map(Skip::within).unwrap_or_default();
    }
    match calls::bound_names(statement).as_slice() {
        ["__test__" | "__unittest_skip__"] => vec![Skip::at(statement, Certainty::Always)],
        _ if !name.is_empty() => Vec::new(),
        [] | ["pytestmark"] => {
            let reached = statement.descend(|it| !calls::is_function(it) && it.kind != "decorator");
            let Some(skip) = reached.into_iter().find(|it| calls::is_skip(it)) else {
                return Vec::new();
            };
            let is_certain = statement.kind != "if_statement" && statement.kind != "try_statement";
            let certainty = if is_certain { certainty_of(skip) } else { Certainty::Sometimes };
            vec![Skip { digest: statement.digest, ..Skip::at(skip, certainty) }]
        }
        _ if statement.text.contains("importorskip(") => {
            vec![Skip::at(statement, Certainty::Sometimes)]
        }
        _ => Vec::new(),
    }
}

fn skip_of(decorator: &Shape) -> Option<Skip> {
    let mark = decorator.parts.last()?;
    let name = calls::dotted(mark).last()?.to_lowercase();
    let is_skip = name.starts_with("skip") || matches!(name.as_str(), "xfail" | "expectedfailure");
    is_skip.then(|| Skip::at(decorator, certainty_of(mark)))
}

fn certainty_of(mark: &Shape) -> Certainty {
    let is_plain = matches!(
        calls::dotted(mark).last(),
        Some(&("skip" | "SkipTest" | "xfail" | "expectedFailure"))
    );
    if is_plain || mark.compact().contains("(True") {
        Certainty::Always
    } else {
        Certainty::Sometimes
    }
}
