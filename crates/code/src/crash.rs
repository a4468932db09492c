//! Makes functions crash as they are entered. A test that still passes does not run them.

use std::collections::BTreeSet;

use shepherd_repo::{Change, Edit, RepoPath, Result, Snapshot};
use tree_sitter::Node;

use crate::syntax::{Language, Parsed};
use crate::{chunk, is_code};

/// What a crash prints. The source has it in two halves, so a compiler that quotes the line does not.
pub const MESSAGE: &str = "crashed on purpose";
const HALVES: [&str; 2] = ["\"crashed on \"", "\"purpose\""];

/// The head of `change`, where each function whose code it edits crashes. `None` if it edits none.
pub fn in_edited_functions(change: &Change) -> Result<Option<Snapshot>> {
    let places = change.files.iter().map(|file| {
        let edits = chunk::edits(file).into_iter().filter(|edit| is_code(&edit.line.text));
        // A removal is at the line after it, which may be past the end of its function.
        let lines = edits.map(|it| it.at.saturating_sub(it.line.new_number.is_none().into()));
        (&file.path, lines.collect())
    });
    in_functions_at(&change.head, places)
}

/// `files`, where the innermost function around each of these lines crashes.
pub fn in_functions_at<'a>(
    files: &Snapshot,
    places: impl IntoIterator<Item = (&'a RepoPath, BTreeSet<u32>)>,
) -> Result<Option<Snapshot>> {
    let mut edits = Vec::new();
    for (path, lines) in places {
        let Some(language) = Language::of(path) else { continue };
        let source = files.read(path)?.and_then(|bytes| String::from_utf8(bytes.to_vec()).ok());
        let crashing = source.and_then(|source| crashing(&language.parse(&source)?, &lines));
        edits.extend(crashing.map(|text| Edit::Write(path.clone(), text.into_bytes())));
    }
    (!edits.is_empty()).then(|| files.edited(edits)).transpose()
}

fn crashing(parsed: &Parsed, lines: &BTreeSet<u32>) -> Option<String> {
    let mut functions = Vec::new();
    parsed.visit(|node| {
        let body = node.child_by_field_name("body").filter(|_| parsed.language.is_function(node));
        functions.extend(body.map(|body| (node, body)));
        true
    });
    let innermost = lines.iter().filter_map(|line| {
        let row = (*line as usize).checked_sub(1)?;
        let around = |(node, _): &&(Node, Node)| {
            (node.start_position().row..=node.end_position().row).contains(&row)
        };
        // A callback on the line is part of it, and may not be what the line is run for.
        let mut around = functions.iter().filter(around);
        let entered = around.clone().rfind(|(node, _)| node.start_position().row < row);
        entered.or(around.next())
    });
    let insertions: BTreeSet<_> = innermost.flat_map(|(_, body)| crash(parsed, *body)).collect();
    let mut text = parsed.source.to_owned();
    insertions.iter().rev().for_each(|(at, code)| text.insert_str(*at, code));
    (!insertions.is_empty()).then_some(text)
}

/// What to insert at which bytes. A condition keeps compilers from calling the rest unreachable.
fn crash(parsed: &Parsed, body: Node) -> Vec<(usize, String)> {
    let ([one, two], inside) = (HALVES, body.start_byte() + 1);
    let throw = format!("if (Date.now()) throw new Error({one} + {two});");
    match parsed.language {
        Language::Rust => vec![(inside, format!("if true {{ panic!(concat!({one}, {two})); }}"))],
        // A test cannot recover from a panic in another goroutine.
        Language::Go => {
            vec![(
                inside,
                format!("if true {{ go func() {{ panic({one} + {two}) }}(); select {{}} }};"),
            )]
        }
        Language::Python => {
            // No `except Exception` hides this one.
            let raise = format!("raise BaseException({one} {two})");
            let first = body.named_child(0).filter(|it| it.kind() == "expression_statement");
            // A docstring must stay first, since it may be the test.
            if let Some(docs) =
                first.filter(|it| it.child(0).is_some_and(|it| it.kind() == "string"))
            {
                return vec![(docs.end_byte(), format!("; {raise}"))];
            }
            let start = body.start_byte();
            let before = parsed.source.get(start - body.start_position().column..start);
            let indent = before.filter(|it| it.trim().is_empty());
            vec![(start, raise + &indent.map_or("; ".to_owned(), |it| format!("\n{it}")))]
        }
        _ if body.kind() == "statement_block" => vec![(inside, throw)],
        _ => vec![
            (body.start_byte(), format!("((() => {{ {throw} }})(), ")),
            (body.end_byte(), ")".to_owned()),
        ],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lines that differ once the function at `line` crashes.
    fn crashes(language: Language, source: &str, line: u32) -> Vec<usize> {
        let Some(text) = crashing(&language.parse(source).unwrap(), &[line].into()) else {
            return Vec::new();
        };
        assert_eq!(language.parses_as_well(source, &text), Some(true), "{text}");
        assert!(!text.contains(MESSAGE) && HALVES.concat().replace('"', "") == MESSAGE);
        let lines = (1..).zip(text.lines());
        lines.filter(|(_, text)| text.contains(HALVES[0])).map(|(line, _)| line).collect()
    }

    #[test]
    fn the_function_that_runs_a_line_crashes_at_its_start_and_still_parses() {
        use Language::*;
        for (language, source, line, crashed) in [
            (Python, "def f(x):\n\tif x:\n\t\treturn 1\n", 3, &[2][..]),
            (Python, "def f(x):\n    # Why.\n    for a in x:\n        g(a)\n", 4, &[3]),
            (Python, "def f():\n    \"\"\"Doc.\n    \"\"\"\n    return 1\n", 4, &[3]),
            (Python, "def f(): return 1\ndef g(): return 2\n", 2, &[2]),
            (Python, "def f():\n    def g():\n        return 1\n    return g\n", 3, &[3]),
            (Python, "LIMIT = 1\ndef f():\n    return 1\n", 1, &[]),
            (Rust, "const fn f() -> u8 {\n    1\n}\nfn g() {}\n", 2, &[1]),
            (Go, "package p\nfunc f() int {\n\treturn 1\n}\n", 3, &[2]),
            (JavaScript, "const f = (x) =>\n  x + 1;\n", 2, &[2]),
            (TypeScript, "function f(a: number[]) {\n  return a.map((x) => x);\n}\n", 2, &[1]),
        ] {
            assert_eq!(crashes(language, source, line), crashed, "{source}");
        }
    }
}
