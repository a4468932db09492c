//! Go: what `go test` runs.

use super::{Comments, Crashes, Interface, Isolation, Language, Loading, Syntax, Tests, lists};
use crate::crash::Splice;
use crate::imports::Import;
use crate::mutants::table::{Mutations, Part, by_type};
use crate::suite::{Certainty, Role, Setting, Skip, Suite, TestFile, Unit, headed, lines, name_of};
use crate::syntax::Shape;
use crate::{calls, identifiers, paths};

pub(super) const GO: Language = Language {
    name: "Go",
    family: "Go",
    extensions: "go",
    grammar: || tree_sitter_go::LANGUAGE.into(),
    syntax: Syntax {
        mask: Syntax::unmasked,
        functions: "function_declaration method_declaration func_literal",
        marks: "",
        name: Syntax::name_field,
        assignments: &[],
        kinds: &[
            ("string", "interpreted_string_literal raw_string_literal"),
            ("spliced", "statement_list"),
            ("call", "call_expression"),
            ("member_expression", "selector_expression"),
            ("function_definition", "function_declaration"),
            ("lambda", "func_literal"),
        ],
        quoted_differently: &[],
        reshape: |shape| shape,
    },
    comments: Comments::SLASHES,
    tests: Tests { signs: &[], read, is_assertion, skip, imports },
    isolation: Isolation {
        finds_files_by_name: true,
        has_titles: false,
        assignment_declares: false,
        is_local: |_| false,
        is_shared,
        is_quiet_mark: |_| false,
        plain_bases: "",
    },
    interface: Interface {
        is_public: |member| member.name.starts_with(char::is_uppercase),
        is_program: |text| text.lines().any(|line| line.trim_end() == "package main"),
    },
    crashes: Crashes {
        function: |parsed, function| Splice::entering(parsed, function, CRASH),
        loading: Loading::RunsNothing,
        declarations: "const_spec var_spec type_spec type_alias",
        disarm: (
            CRASH,
            r#"if false { go func() { panic("crashed on " + "purpose") }(); select {} };"#,
        ),
    },
    mutations: MUTATIONS,
};

const MUTATIONS: Mutations = Mutations {
    parts: &[
        (Part::Branch, "if_statement"),
        (Part::Block, "block statement_list"),
        (Part::Statement, "expression_statement"),
        (Part::Wrapper, "parenthesized_expression"),
        (Part::Operation, "binary_expression"),
        (Part::Unary, "unary_expression"),
        (Part::Call, "call_expression"),
        (Part::Assignment, "assignment_statement inc_statement dec_statement"),
        (Part::Binding, "short_var_declaration const_spec var_spec keyed_element"),
        (Part::Return, "return_statement"),
        (Part::Jump, "break_statement continue_statement"),
        (Part::Boolean, "true false"),
        (Part::Integer, "int_literal"),
        (Part::LeftOut, "type_declaration array_type import_declaration"),
    ],
    nothing: "if false",
    refuses_unused_names: true,
    default,
    ..Mutations::BRACES
};

/// The zero value of each result.
fn default(results: &str, _: &str) -> Option<String> {
    let zero = |result: &str| {
        let name = result.split_whitespace().last()?;
        let is_nil = name == "error" || name.starts_with(['*', '[']) || name.starts_with("map[");
        let plain = by_type(
            &[("bool", "false"), ("string", "\"\""), ("int int64 uint uint64 float64", "0")],
            name,
        );
        let known = plain.or(is_nil.then_some("nil"));
        Some(known.map_or_else(|| format!("*new({name})"), str::to_owned))
    };
    let zeros: Option<Vec<_>> = results.trim_matches(['(', ')']).split(',').map(zero).collect();
    Some(zeros?.join(", "))
}

/// A test cannot recover from a panic in another goroutine.
const CRASH: &str = r#"if true { go func() { panic("crashed on " + "purpose") }(); select {} };"#;
/// A test file can give these another meaning for its whole package.
const PREDECLARED: &str = "any append bool byte cap clear close comparable complex complex64 \
    complex128 copy delete error false float32 float64 imag int int8 int16 int32 int64 iota len make \
    max min new nil panic print println real recover rune string true uint uint8 uint16 uint32 uint64 \
    uintptr";

fn is_assertion(shape: &Shape) -> bool {
    // Go has no assertions: the condition before `t.Errorf` is the expectation.
    if let Some(block) = shape.get("consequence") {
        return block.parts.iter().flat_map(|it| &*it.parts).any(calls::is_failure_report);
    }
    let path = calls::callee(shape);
    path == ["panic"] || calls::is_named_as_assertion(&path) || calls::is_failure_report(shape)
}

fn skip(shape: &Shape) -> Option<Certainty> {
    // Readers and decoders have a `Skip` too.
    matches!(
        calls::callee(shape)[..],
        ["t" | "b" | "f" | "tb" | "tt", "Skip"]
            | [_, _, .., "Skip"]
            | ["Skip" | "skip"]
            | [.., "Skipf" | "SkipNow"]
    )
    .then_some(Certainty::Always)
}

fn imports<'a>(statement: &Shape<'a>) -> Vec<Import<'a>> {
    let import = |spec: &Shape<'a>| {
        let (alias, path) = (spec.get("name"), spec.get("path")?.text.trim_matches(['"', '`']));
        let name = alias.map_or_else(|| path.rsplit('/').next().unwrap_or(path), |it| it.text);
        Some(Import { name, source: (path, ""), is_renamed: alias.is_some() })
    };
    statement.all().filter_map(import).collect()
}

fn is_shared(unit: &Unit) -> bool {
    let is_special = |name| matches!(name, "init" | "TestMain") || lists(PREDECLARED, name);
    unit.role == Role::Support && (!unit.scope.is_empty() || unit.name.split(", ").any(is_special))
}

fn read<'a>(suite: &mut Suite<'a>, &TestFile { path, source, root, .. }: &TestFile<'_, 'a>) {
    let header = lines(source).take_while(|line| !line.text.starts_with("package "));
    let constraints = header
        .filter(|line| line.text.starts_with("//go:build") || line.text.starts_with("// +build"));
    let constraints = constraints.map(|line| {
        let is_never = identifiers(line.text).any(|tag| tag == "ignore");
        Skip::at(&line, if is_never { Certainty::Always } else { Certainty::Sometimes })
    });
    let is_built = paths::is_named_as_test(path) && !path.file_name().starts_with(['_', '.']);
    let setting = Setting::default().with(constraints.chain((!is_built).then(Skip::by_file_name)));
    for item in root.parts.iter() {
        let name = name_of(item);
        match item.kind {
            "package_clause" => {}
            "import_declaration" => suite.push(Role::Import, "", item.clone(), &setting),
            "function_definition" | "method_declaration" => {
                let receiver = item.get("receiver").and_then(|it| identifiers(it.text).last());
                let setting = receiver.map_or_else(|| setting.clone(), |it| setting.inside(it));
                let setting = setting.with(item.get("body").map(Skip::within).unwrap_or_default());
                let role = if is_test(name) { Role::Test } else { Role::Support };
                let output = expected_output(item).into_iter().collect();
                suite.push(role, name, headed(item, output, &["name"]), &setting);
            }
            "type_declaration" => {
                let name = item.parts.last().map_or("", name_of);
                suite.push(Role::Support, name, item.clone(), &setting);
            }
            _ => suite.push_support(item, &setting),
        }
    }
}

fn is_test(name: &str) -> bool {
    let rest = ["Test", "Fuzz", "Example"].iter().find_map(|start| name.strip_prefix(start));
    name != "TestMain" && rest.is_some_and(|rest| !rest.starts_with(char::is_lowercase))
}

/// An example's expectation is the comment that ends it.
fn expected_output<'a>(function: &Shape<'a>) -> Option<Shape<'a>> {
    let text = Some(function.text).filter(|_| name_of(function).starts_with("Example"))?;
    let at = text.rfind("// Output:").or_else(|| text.rfind("// Unordered output:"))?;
    let comment = text[at..].trim_end_matches('}').trim_end();
    Some(Shape::leaf("output", comment, function.start + at, function.line))
}
