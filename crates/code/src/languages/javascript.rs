//! JavaScript and TypeScript: `describe`, `it` and `test`, as Jest, Vitest, Mocha, AVA, Playwright,
//! Deno and Node spell them.

use tree_sitter::Node;

use super::{
    Comments, Crashes, Interface, Isolation, Language, Loading, Syntax, Tests, Words, lists,
};
use crate::crash::Splice;
use crate::mutants::table::{Mutations, Part};
use crate::paths::{self, Lowered};
use crate::suite::reader::{self, Declared};
use crate::suite::{Certainty, Region, Role, Setting, Skip, Suite, TestFile, tables};
use crate::syntax::{Parsed, Shape};
use crate::{calls, imports};

pub(super) const JAVASCRIPT: Language = Language {
    name: "JavaScript",
    family: "JavaScript",
    extensions: "js jsx mjs cjs",
    grammar: || tree_sitter_javascript::LANGUAGE.into(),
    syntax: Syntax {
        mask: Syntax::unmasked,
        functions: "function_declaration function_expression generator_function \
            generator_function_declaration arrow_function method_definition",
        marks: "decorator",
        name: Syntax::name_field,
        assignments: &[
            ["variable_declarator", "name", "value"],
            ["public_field_definition", "name", "value"],
            ["field_definition", "property", "value"],
            ["pair", "key", "value"],
            ["assignment_expression", "left", "right"],
        ],
        kinds: &[
            ("comment", "html_comment"),
            ("string", "template_string"),
            ("verbatim", "regex_pattern"),
            ("call", "call_expression"),
            ("class_definition", "class_declaration abstract_class_declaration"),
            (
                "function_definition",
                "function_declaration generator_function_declaration method_definition",
            ),
            ("lambda", "function_expression generator_function arrow_function"),
        ],
        quoted_differently: &[],
        reshape: |shape| match (shape.kind, &*shape.parts) {
            // A formatter may add or drop `"use strict"`.
            ("expression_statement", [only])
                if only.kind == "string" && !calls::interpolates(only) =>
            {
                Shape { kind: "comment", ..shape }
            }
            _ => shape,
        },
    },
    comments: Comments::SLASHES,
    tests: Tests {
        signs: &["import.meta.vitest", "node:test", "Deno.test"],
        read,
        is_assertion,
        skip,
        imports: |statement| {
            let module = statement.all().find(|it| it.kind == "string").map_or("", |it| it.text);
            imports::listed(statement, module.trim_matches(['"', '\'', '`']))
        },
    },
    isolation: Isolation {
        finds_files_by_name: true,
        has_titles: true,
        assignment_declares: false,
        is_local: |_| false,
        is_shared: |_| false,
        is_quiet_mark: |_| false,
        plain_bases: "",
    },
    interface: Interface {
        is_public: |member| match member.is_in_type {
            true => !member.item.text.starts_with("private ") && !member.item.text.starts_with('#'),
            false => member.statement.kind == "export_statement" || member.name.contains("exports"),
        },
        is_program: |_| false,
    },
    crashes: Crashes {
        function: crash,
        loading: Loading::Runs { crash: CRASH, prologue: "hash_bang_line" },
        declarations: "",
        disarm: (CRASH, "void 0;"),
    },
    mutations: MUTATIONS,
};

const MUTATIONS: Mutations = Mutations {
    parts: &[
        (Part::Branch, "if_statement"),
        (Part::Choice, "ternary_expression"),
        (Part::Compound, "class"),
        (Part::Block, "statement_block switch_case switch_default"),
        (Part::Statement, "expression_statement"),
        (Part::Wrapper, "await_expression parenthesized_expression"),
        (Part::Operation, "binary_expression"),
        (Part::Unary, "unary_expression"),
        (Part::Call, "call_expression yield_expression"),
        (
            Part::Assignment,
            "assignment_expression augmented_assignment_expression update_expression",
        ),
        (Part::Binding, "variable_declarator pair"),
        (Part::Return, "return_statement"),
        (Part::Throw, "throw_statement"),
        (Part::Jump, "break_statement continue_statement"),
        (Part::Boolean, "true false"),
        (Part::Integer, "number"),
        (
            Part::LeftOut,
            "type_annotation type_arguments type_parameters type_alias_declaration \
            interface_declaration ambient_declaration import_statement",
        ),
    ],
    nothing: ";",
    is_compiled: false,
    default: |_, _| Some("undefined".to_owned()),
    ..Mutations::BRACES
};

/// Some runners check types, and a wrong one would then show nothing.
const TYPED_MUTATIONS: Mutations =
    Mutations { default: |_, _| Some("undefined as never".to_owned()), ..MUTATIONS };

pub(super) const TYPESCRIPT: Language = Language {
    name: "TypeScript",
    extensions: "ts mts cts",
    grammar: || tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
    mutations: TYPED_MUTATIONS,
    ..JAVASCRIPT
};

pub(super) const TSX: Language = Language {
    name: "TSX",
    extensions: "tsx",
    grammar: || tree_sitter_typescript::LANGUAGE_TSX.into(),
    mutations: TYPED_MUTATIONS,
    ..JAVASCRIPT
};

/// It is printed too. Inside a string, neither `process` nor `console` needs a type.
const CRASH: &str = concat!(
    r#"if (Date.now()) throw new Error(Function("m", "typeof process == 'object' && "#,
    r#"process.stderr ? process.stderr.write(m + '\\n') : console.error(m); return m")"#,
    r#"("crashed on " + "purpose"));"#
);
const HOOKS: Words = "before after beforeEach afterEach beforeAll afterAll extend use step";
/// These declare a test or a group, or are read as its table, its focus or its condition.
const PLAIN_WORDS: Words =
    "it test specify describe context suite Deno each for only fit fdescribe skipIf runIf";
const SKIPPING_WORDS: Words =
    "skip todo fixme failing fails fail ignore xit xtest xdescribe xcontext";
/// Methods of the `t` that AVA, tap and tape hand to a test.
const TAP_METHODS: Words = "is not ok notOk true false truthy falsy equal deepEqual same \
    notDeepEqual strictEqual like regex throws throwsAsync snapshot";

fn crash(_: &Parsed, function: Node) -> Vec<Splice> {
    match function.child_by_field_name("body") {
        None => Vec::new(),
        Some(body) if body.kind() == "statement_block" => vec![Splice::inside(body, CRASH)],
        Some(body) => vec![
            Splice::at(body.start_byte(), format!("((() => {{ {CRASH} }})(), ")),
            Splice::at(body.end_byte(), ")"),
        ],
    }
}

fn is_assertion(shape: &Shape) -> bool {
    match calls::callee(shape).as_slice() {
        [] => shape.kind == "member_expression" && calls::dotted(shape).contains(&"should"),
        ["t", method] if lists(TAP_METHODS, method) => true,
        path => calls::is_named_as_assertion(path),
    }
}

fn skip(shape: &Shape) -> Option<Certainty> {
    matches!(
        calls::callee(shape)[..],
        ["skip" | "pending"]
            | ["t", "todo"]
            | [.., "this" | "t" | "ctx" | "context" | "test", "skip"]
            | [.., "fixme" | "skipTest"]
    )
    .then_some(Certainty::Always)
}

fn read<'a>(suite: &mut Suite<'a>, file: &TestFile<'_, 'a>) {
    let TestFile { path, root, is_all_tests, .. } = *file;
    if is_all_tests {
        let is_collected =
            paths::is_named_as_test(path) || Lowered::of(path).is_under(&["__tests__"]);
        let setting = Setting::default().with((!is_collected).then(Skip::by_file_name));
        return reader::read_block(suite, root, &setting, recognise);
    }
    let mut tests = Vec::new();
    for statement in root.parts.iter() {
        let is_for_vitest =
            statement.get("condition").is_some_and(|it| it.text == "import.meta.vitest");
        match statement.get("consequence").filter(|_| is_for_vitest) {
            Some(block) => tests.extend_from_slice(&block.parts),
            None if statement.parts.first().and_then(Declaration::of).is_some() => {
                tests.push(statement.clone())
            }
            None => continue,
        }
        suite.regions.push(Region { scope: String::new(), bytes: statement.range() });
    }
    reader::read_block(suite, &root.with_parts(root.kind, tests), &Setting::default(), recognise);
}

fn recognise<'a>(statement: &Shape<'a>, _: Option<&Shape<'a>>) -> Option<Declared<'a>> {
    let expression = statement.parts.first().filter(|_| statement.kind == "expression_statement");
    let Some(declaration) = Declaration::of(expression.unwrap_or(statement)) else {
        return is_import(statement).then(|| Declared::import(statement));
    };
    let Declaration { call, title, rest, is_focused, .. } = declaration;
    let body = rest.iter().find(|it| calls::is_function(it)).and_then(|it| it.get("body"));
    let table =
        call.get("function").filter(|it| it.text.contains(".each") || it.text.contains(".for"));
    let table = table.and_then(|each| each.get("arguments")).map(tables::each);
    let is_group = declaration.is_group && body.is_some_and(|it| it.kind == "statement_block");
    let rest =
        rest.iter().filter(|it| skip_option(it).is_none() && !(is_group && calls::is_function(it)));
    let parts = declaration.modifiers().into_iter().chain(table).chain(rest.cloned());
    let code = call.with_parts("unit", parts.collect());
    let role = if is_group { Role::Group } else { Role::Test };
    let declared = Declared::new(role, title.text.trim_matches(['"', '\'', '`']), code, body);
    Some(Declared { is_focused, ..declared.skipped(declaration.skips()) })
}

/// A call such as `it.skip("title", () => {…})`.
struct Declaration<'s, 'a> {
    call: &'s Shape<'a>,
    path: Vec<&'a str>,
    title: &'s Shape<'a>,
    rest: &'s [Shape<'a>],
    is_group: bool,
    is_focused: bool,
}

impl<'s, 'a> Declaration<'s, 'a> {
    fn of(call: &'s Shape<'a>) -> Option<Self> {
        let path = calls::callee(call);
        let names = path.strip_prefix(&["Deno"]).unwrap_or(&path);
        let first = *names.first()?;
        let is_group = matches!(
            first,
            "describe" | "xdescribe" | "fdescribe" | "suite" | "context" | "xcontext"
        ) || names.starts_with(&["test", "describe"]);
        let is_test = matches!(first, "it" | "xit" | "fit" | "test" | "xtest" | "specify")
            || first.ends_with("Test");
        let (title, rest) = call.get("arguments")?.parts.split_first()?;
        let is_complete = !rest.is_empty() || title.kind == "string";
        let is_hook = names.iter().any(|name| lists(HOOKS, name));
        // Playwright's `test.skip(condition, "reason")` declares nothing.
        let is_condition = title.kind != "string" && rest.iter().all(|it| it.kind == "string");
        let is_focused = names.contains(&"only") || matches!(first, "fit" | "fdescribe");
        ((is_group || is_test) && is_complete && !is_hook && !is_condition).then_some(Self {
            call,
            path,
            title,
            rest,
            is_group,
            is_focused,
        })
    }

    /// The words before its title whose meaning is unknown, as in `test.if(a)(…)` or `slowTest(…)`.
    fn modifiers(&self) -> Option<Shape<'a>> {
        let function = self.call.get("function")?;
        let unknown = calls::links(function).into_iter().filter(|(name, _)| {
            let name = calls::dotted(name).last().copied().unwrap_or_default();
            ![PLAIN_WORDS, SKIPPING_WORDS].iter().any(|words| lists(words, name))
        });
        let parts: Vec<_> = unknown
            .flat_map(|(name, inputs)| std::iter::once(name).chain(inputs))
            .cloned()
            .collect();
        (!parts.is_empty()).then(|| function.with_parts("head", parts))
    }

    fn skips(&self) -> impl Iterator<Item = Skip> {
        let named = self.path.iter().filter_map(|name| {
            let (mark, certainty) = match *name {
                name if lists(SKIPPING_WORDS, name) => (self.path.join("."), Certainty::Always),
                "skipIf" | "runIf" => (self.call.get("function")?.compact(), Certainty::Sometimes),
                _ => return None,
            };
            Some(Skip::described(&format!("`{mark}`"), self.call.line, certainty))
        });
        let pending = Skip::described("having no body", self.call.line, Certainty::Always);
        let pending = (self.rest.is_empty() && self.path.len() == 1).then_some(pending);
        named.chain(self.rest.iter().filter_map(skip_option)).chain(pending)
    }
}

/// The `skip` of an argument such as `{ skip: true }`.
fn skip_option(argument: &Shape) -> Option<Skip> {
    let options = Some(argument).filter(|it| it.kind == "object")?;
    let is_skip = |pair: &&Shape| {
        pair.get("key").is_some_and(|key| matches!(key.text, "skip" | "todo" | "ignore" | "fails"))
    };
    let pair = options.parts.iter().find(is_skip)?;
    let is_certain = pair.get("value").is_some_and(|it| matches!(it.kind, "true" | "string"));
    let skip = Skip::at(pair, if is_certain { Certainty::Always } else { Certainty::Sometimes });
    // The options are compared as the skip, so a change to any of them must show in it.
    Some(Skip { digest: options.digest, ..skip })
}

fn is_import(statement: &Shape) -> bool {
    let mut values = statement.parts.iter().filter_map(|part| part.get("value")).peekable();
    // An import that names nothing is there for what it does, which may be to declare tests.
    statement
        .parts
        .iter()
        .any(|part| matches!(part.kind, "import_clause" | "import_require_clause"))
        || (values.peek().is_some()
            && values.all(|value| calls::dotted(value).first() == Some(&"require")))
}
