//! Rust: `#[test]` and its relatives, `#[cfg(test)]` items, and macros that declare tests.

use super::{Comments, Crashes, Interface, Isolation, Language, Loading, Syntax, Tests};
use crate::crash::Splice;
use crate::imports::{self, Import};
use crate::mutants::table::{Mutations, Part};
use crate::suite::{
    Certainty, Region, Role, Setting, Skip, Suite, TestFile, examples, headed, name_of,
};
use crate::syntax::Shape;
use crate::{calls, identifiers};

pub(super) const RUST: Language = Language {
    name: "Rust",
    family: "Rust",
    extensions: "rs",
    grammar: || tree_sitter_rust::LANGUAGE.into(),
    syntax: Syntax {
        mask: Syntax::unmasked,
        functions: "function_item macro_definition",
        marks: "attribute_item",
        name: Syntax::name_field,
        assignments: &[],
        kinds: &[
            ("comment", "line_comment block_comment"),
            ("string", "string_literal raw_string_literal"),
            ("call", "call_expression macro_invocation"),
            ("member_expression", "field_expression scoped_identifier"),
            ("function_definition", "function_item"),
            ("lambda", "closure_expression"),
        ],
        quoted_differently: &[],
        reshape: |shape| if shape.kind == "token_tree" { segmented(&shape) } else { shape },
    },
    comments: Comments::SLASHES,
    tests: Tests {
        signs: &["test", "```", "quickcheck"],
        read,
        is_assertion,
        skip: |shape| {
            matches!(calls::callee(shape)[..], ["skip"] | [.., "skip_test"])
                .then_some(Certainty::Always)
        },
        imports,
    },
    isolation: Isolation {
        finds_files_by_name: false,
        has_titles: false,
        assignment_declares: false,
        is_local: |_| false,
        // An `impl` holds wherever its type is used.
        is_shared: |unit| identifiers(&unit.scope).any(|it| it == "impl"),
        is_quiet_mark: |mark| matches!(calls::mark_name(mark), "test" | "should_panic" | "derive"),
        plain_bases: "",
    },
    interface: Interface {
        is_public: |member| member.item.kind == "impl_item" || member.item.has("pub"),
        is_program: |_| false,
    },
    crashes: Crashes {
        function: |parsed, function| Splice::entering(parsed, function, CRASH),
        loading: Loading::RunsNothing,
        declarations: "const_item static_item struct_item enum_item union_item type_item \
            macro_definition",
        disarm: (CRASH, r#"if false { panic!(concat!("crashed on ", "purpose")); }"#),
    },
    mutations: MUTATIONS,
};

const MUTATIONS: Mutations = Mutations {
    parts: &[
        (Part::Branch, "if_expression"),
        (
            Part::Compound,
            "match_expression loop_expression while_expression for_expression \
            unsafe_block async_block",
        ),
        (Part::Block, "block"),
        (Part::Statement, "expression_statement"),
        (Part::Wrapper, "await_expression try_expression parenthesized_expression"),
        (Part::Operation, "binary_expression"),
        (Part::Unary, "unary_expression"),
        (Part::Call, "call_expression macro_invocation"),
        (Part::Assignment, "assignment_expression compound_assignment_expr"),
        (Part::Binding, "let_declaration const_item static_item field_initializer"),
        (Part::Arm, "match_arm"),
        (Part::Return, "return_expression"),
        (Part::Jump, "break_expression continue_expression"),
        (Part::Boolean, "boolean_literal"),
        (Part::Integer, "integer_literal"),
        (
            Part::LeftOut,
            "type_arguments type_parameters array_type use_declaration type_item \
            enum_item macro_definition token_tree",
        ),
    ],
    nothing: "if false",
    has_tail_values: true,
    default,
    ..Mutations::BRACES
};

fn default(_: &str, value: &str) -> Option<String> {
    let default = match value.split_once('(') {
        Some(("Ok", "None)")) => return None,
        Some(("Ok" | "Err", _)) => "Ok(Default::default())",
        Some(("Some", _)) => "None",
        _ => "Default::default()",
    };
    Some(default.to_owned())
}

/// Nothing else is allowed in a `const fn` or without `std`. The runner is asked to show it.
const CRASH: &str = r#"if true { panic!(concat!("crashed on ", "purpose")); }"#;

const ALWAYS_IN_TESTS: [&str; 3] = ["cfg(test)]", "cfg(any(test,", "cfg(any(test))]"];

/// A macro's input is a flat row of tokens. Its arguments, rows and items are told apart here.
fn segmented<'a>(tree: &Shape<'a>) -> Shape<'a> {
    if tree.parts.is_empty() {
        return tree.clone();
    }
    let mut segments: Vec<Vec<Shape>> = vec![Vec::new()];
    let mut after_block = false;
    for token in tree.parts.iter() {
        if after_block && matches!(token.text, "#" | "fn") {
            segments.push(Vec::new());
        }
        after_block = token.kind == "token_block";
        if let Some(segment) = segments.last_mut()
            && (token.kind == ";" || !token.is_punctuation())
        {
            segment.push(token.clone());
        }
        if matches!(token.kind, "," | ";") {
            segments.push(Vec::new());
        }
    }
    let kind = match tree.text.bytes().next() {
        Some(b'[') => "token_list",
        Some(b'{') => "token_block",
        _ => "token_tree",
    };
    let segments = segments.into_iter().filter(|run| !run.is_empty());
    tree.with_parts(kind, segments.map(|run| tree.grouping("segment", run)).collect())
}

fn is_assertion(shape: &Shape) -> bool {
    if shape.kind == "segment" {
        return shape.parts.windows(2).any(|it| it[1].text == "!" && calls::asserts(it[0].text));
    }
    match calls::callee(shape).as_slice() {
        [.., "unwrap_err" | "expect_err"] | ["panic" | "unreachable"] => true,
        // As a method, `expect` only unwraps.
        [.., _, "expect"] if shape.parts.first().is_some_and(|it| it.has(".")) => false,
        [first, .., last] => calls::is_named_as_assertion(&[first, last]),
        path => calls::is_named_as_assertion(path),
    }
}

/// Paths within one crate are spelled in many ways, so only the crate counts as the module.
fn imports<'a>(statement: &Shape<'a>) -> Vec<Import<'a>> {
    let root = statement.get("argument").and_then(|it| identifiers(it.text).next());
    let module = root.filter(|root| !matches!(*root, "crate" | "super" | "self"));
    imports::listed(statement, module.unwrap_or(""))
}

fn read<'a>(suite: &mut Suite<'a>, file: &TestFile<'_, 'a>) {
    Reader { suite, source: file.source }.items(file.root, &Setting::default(), file.is_all_tests);
    examples::read_rust(suite, file.source);
}

struct Reader<'s, 'a> {
    suite: &'s mut Suite<'a>,
    source: &'a str,
}

impl<'a> Reader<'_, 'a> {
    fn items(&mut self, list: &Shape<'a>, setting: &Setting, in_tests: bool) {
        let inner = || list.parts.iter().filter(|part| part.kind == "inner_attribute_item");
        let setting = setting.with(inner().filter_map(skip_of));
        let in_tests = in_tests || inner().any(is_test_only);
        for run in list.parts.split_inclusive(|part| part.kind != "attribute_item") {
            if let [attributes @ .., item] = run
                && !item.kind.ends_with("attribute_item")
            {
                self.item(attributes, item, &setting, in_tests);
            }
        }
    }

    fn item(
        &mut self,
        attributes: &[Shape<'a>],
        item: &Shape<'a>,
        outer: &Setting,
        in_tests: bool,
    ) {
        let macro_test = macro_test_name(item, in_tests);
        let is_test = macro_test.is_some() || attributes.iter().any(is_test_attribute);
        let is_test_code = in_tests || is_test || attributes.iter().any(is_test_only);
        if is_test_code && !in_tests {
            let start = attributes.first().unwrap_or(item).start;
            let region = Region { scope: outer.scope.clone(), bytes: start..item.range().end };
            self.suite.regions.push(region);
        }
        let setting = outer.with(attributes.iter().filter_map(skip_of));
        let marks = attributes.iter().filter(|it| skip_of(it).is_none() && !is_inert(it));
        let marks: Vec<_> = marks.cloned().collect();
        let name = name_of(item);
        match (item.kind, item.get("body")) {
            ("mod_item" | "impl_item", Some(body)) => {
                let header = self.source.get(item.start..body.start).unwrap_or_default();
                let name = if name.is_empty() { header.trim() } else { name };
                self.items(body, &setting.inside(name), is_test_code);
            }
            _ if !is_test_code => {}
            ("mod_item", None) => {
                self.suite.push(Role::Module, name, headed(item, marks, &[]), &setting);
            }
            ("use_declaration" | "extern_crate_declaration", _) => {
                self.suite.push(Role::Import, "", item.clone(), &setting);
            }
            (_, body) if is_test => {
                let setting = setting.with(body.map(Skip::within).unwrap_or_default());
                let code = headed(item, marks, &["name"]);
                self.suite.push(Role::Test, macro_test.unwrap_or(name), code, &setting);
            }
            _ => self.suite.push(Role::Support, name, headed(item, marks, &[]), &setting),
        }
    }
}

/// The first test's name, if `item` is a macro call such as `proptest! {…}` or `rgtest!(name, …)`.
fn macro_test_name<'a>(item: &Shape<'a>, in_tests: bool) -> Option<&'a str> {
    let call = if item.kind == "expression_statement" { item.parts.first()? } else { item };
    let name = *calls::callee(call).last()?;
    let input = call.parts.last()?.text;
    let mut words = identifiers(input);
    if input.contains("#[test]") {
        words.skip_while(|word| *word != "fn").nth(1)
    } else {
        words.next().filter(|_| in_tests && name.contains("test"))
    }
}

fn is_test_attribute(attribute: &Shape) -> bool {
    let name = calls::mark_name(attribute);
    matches!(name, "test" | "rstest" | "proptest" | "quickcheck" | "test_case" | "test_matrix")
        || name.ends_with("_test")
}

fn is_test_only(attribute: &Shape) -> bool {
    let text = attribute.compact();
    let condition = text.trim_start_matches(['#', '!', '[']);
    condition == "cfg(test)]"
        || (condition.starts_with("cfg(all(")
            && ["all(test,", ",test,", ",test))"].iter().any(|test| condition.contains(test)))
}

fn skip_of(attribute: &Shape) -> Option<Skip> {
    let text = attribute.compact();
    let condition = text.trim_start_matches(['#', '!', '[']);
    let has = |word| identifiers(&text).any(|it| it == word);
    let certainty = match calls::mark_name(attribute) {
        "ignore" => Certainty::Always,
        "cfg" if ALWAYS_IN_TESTS.iter().any(|it| condition.starts_with(it)) => return None,
        "cfg"
            if ["any()", "(false)", "(FALSE)", "not(test)"].iter().any(|it| text.contains(it)) =>
        {
            Certainty::Always
        }
        "cfg" => Certainty::Sometimes,
        "cfg_attr" if has("ignore") => Certainty::Sometimes,
        _ => return None,
    };
    Some(Skip::at(attribute, certainty))
}

/// Whether an attribute has no bearing on what a test checks.
fn is_inert(attribute: &Shape) -> bool {
    let name = calls::mark_name(attribute);
    matches!(name, "cfg" | "allow" | "expect" | "warn" | "deny" | "doc" | "inline" | "track_caller")
        || attribute.compact() == "#[rustfmt::skip]"
}
