//! Makes code crash as it is entered. A test that does not notice does not run it.

use std::collections::BTreeSet;
use std::ops::Range;

use shepherd_repo::{Change, Edit, RepoPath, Result, Snapshot};
use tree_sitter::Node;

use crate::languages::{Loading, lists};
use crate::syntax::{Language, Parsed, last_row};
use crate::{chunk, is_code, is_docs};

/// What a crash prints. The source has it in two halves, so a compiler that quotes the line does not.
pub const MESSAGE: &str = "crashed on purpose";
const HALVES: [&str; 2] = ["\"crashed on \"", "\"purpose\""];

/// Formats whose readers refuse a file that starts with [`GARBAGE`].
const STRICT_DATA: [&str; 5] = ["json", "yaml", "yml", "toml", "xml"];
const LOOSE_DATA: [&str; 7] = ["ini", "cfg", "conf", "properties", "txt", "csv", "tsv"];
const GARBAGE: &str = "@]} spoiled on purpose\n";
/// How many files of a folder are searched for the users of a declaration.
const MOST_NEIGHBOURS: usize = 200;

/// Code to write in the place of some bytes of a file.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Splice {
    start: usize,
    end: usize,
    code: String,
}

impl Splice {
    pub(crate) fn at(byte: usize, code: impl Into<String>) -> Self {
        Self::over(byte..byte, code)
    }

    pub(crate) fn over(bytes: Range<usize>, code: impl Into<String>) -> Self {
        Self { start: bytes.start, end: bytes.end, code: code.into() }
    }

    /// At the start of the body of `function`, if that is a block in braces.
    pub(crate) fn entering(parsed: &Parsed, function: Node, code: &str) -> Vec<Self> {
        let body =
            function.child_by_field_name("body").filter(|it| parsed.text(*it).starts_with('{'));
        Vec::from_iter(body.map(|body| Self::inside(body, code)))
    }

    /// Just after the brace that opens `block`.
    pub(crate) fn inside(block: Node, code: impl Into<String>) -> Self {
        Self::at(block.start_byte() + 1, code)
    }
}

/// How to learn whether a test reaches some lines.
pub enum Probe {
    /// In these files, the code crashes with [`MESSAGE`].
    Crashing(Snapshot),
    /// The lines are data, which in these files no longer parses.
    Spoiled(Snapshot),
    /// The lines are data that has no syntax to break.
    LooseData,
    Impossible,
}

/// For the code that `change` edits, in its head.
pub fn of_edits(change: &Change) -> Result<Probe> {
    let places = change.files.iter().map(|file| {
        let mut edits = chunk::edits(file);
        edits.retain(|edit| is_code(&edit.line.text));
        let added: BTreeSet<_> = edits.iter().filter_map(|it| it.line.new_number).collect();
        // A removal is at the line after it, which may be past the end of its function.
        let line = |at: u32| if added.contains(&at) { at } else { at.saturating_sub(1).max(1) };
        (&file.path, edits.iter().map(|edit| line(edit.at)).collect())
    });
    of_lines(&change.head, places)
}

/// For these lines of `files`. Functions come first, since far more tests load a file than call one.
pub fn of_lines<'a>(
    files: &Snapshot,
    places: impl IntoIterator<Item = (&'a RepoPath, BTreeSet<u32>)>,
) -> Result<Probe> {
    let write = |path: &RepoPath, text: String| Edit::Write(path.clone(), text.into_bytes());
    let (mut called, mut loaded, mut spoiled) = (Vec::new(), Vec::new(), Vec::new());
    let (mut declared, mut has_loose_data, mut has_code) = (Vec::new(), false, false);
    for (path, lines) in places.into_iter().filter(|it| !it.1.is_empty() && !is_docs(it.0)) {
        let (source, extension) = (text_at(files, path)?, path.extension().unwrap_or_default());
        if STRICT_DATA.contains(&extension) {
            spoiled.extend(source.map(|source| write(path, [GARBAGE, &source].concat())));
            continue;
        } else if LOOSE_DATA.contains(&extension) {
            has_loose_data = true;
            continue;
        }
        has_code = true;
        let Some(source) = source else { continue };
        match Language::of(path).and_then(|language| language.parse(&source)) {
            Some(parsed) => {
                called.extend(crashing(&parsed, &lines).map(|text| write(path, text)));
                loaded.extend(crashing_on_load(&parsed, &lines).map(|text| write(path, text)));
                declared.push((path, names_declared(&parsed, &lines)));
            }
            None => loaded.extend(crashing_script(extension, &source).map(|it| write(path, it))),
        }
    }
    declared.retain(|(_, names)| !names.is_empty());
    if called.is_empty() {
        called = loaded;
        called.extend(crashing_users(files, &declared)?);
    }
    Ok(match has_code {
        true if !called.is_empty() => Probe::Crashing(files.edited(called)?),
        false if !spoiled.is_empty() => Probe::Spoiled(files.edited(spoiled)?),
        false if has_loose_data => Probe::LooseData,
        _ => Probe::Impossible,
    })
}

/// The `crashing` form of the files `whole`, with each crash put out of action and as much new code.
pub fn disarmed(whole: &Snapshot, crashing: &Snapshot) -> Result<Snapshot> {
    let [one, two] = HALVES;
    let scripts = [
        (format!("echo {one}{two} >&2; exit 70"), ":"),
        (format!("BEGIN {{ die {one} . {two} }}"), "1;"),
    ];
    let mut edits = Vec::new();
    for file in Change::between(whole, crashing)?.files {
        let text = text_at(crashing, &file.path)?.unwrap_or_default();
        let text = match Language::of(&file.path).map(|language| language.crashes.disarm) {
            Some((armed, idle)) => text.replace(armed, idle),
            None => scripts.iter().fold(text, |text, (armed, idle)| text.replace(armed, idle)),
        };
        edits.push(Edit::Write(file.path, text.into_bytes()));
    }
    crashing.edited(edits)
}

pub(crate) fn text_at(files: &Snapshot, path: &RepoPath) -> Result<Option<String>> {
    match files.read(path) {
        Err(shepherd_repo::Error::TooLarge { .. }) => Ok(None),
        bytes => Ok(bytes?.and_then(|bytes| String::from_utf8(bytes.to_vec()).ok())),
    }
}

/// For a language that runs a file from the top: it crashes before the first of these lines.
fn crashing_on_load(parsed: &Parsed, lines: &BTreeSet<u32>) -> Option<String> {
    let Loading::Runs { crash, prologue } = parsed.language.crashes.loading else { return None };
    let (root, first) = (parsed.tree.root_node(), *lines.first()? as usize);
    let mut cursor = root.walk();
    let next = root.named_children(&mut cursor).find(|node| {
        node.end_position().row + 1 >= first
            && node.start_position().column == 0
            && parsed.kind(*node) != "comment"
            && !lists(prologue, node.kind())
    });
    let at = next.map_or(parsed.source.len(), |node| node.start_byte());
    let (before, after) = parsed.source.split_at_checked(at)?;
    Some(format!("{before}\n{crash}\n{after}"))
}

/// The same for a language that has no grammar here.
fn crashing_script(extension: &str, source: &str) -> Option<String> {
    let [one, two] = HALVES;
    let statement = match extension {
        "sh" | "bash" => format!("echo {one}{two} >&2; exit 70"),
        "pl" | "pm" => format!("BEGIN {{ die {one} . {two} }}"),
        _ => return None,
    };
    let interpreter = source.lines().next().filter(|line| line.starts_with("#!"));
    Some(format!("{}\n{statement}\n{source}", interpreter.unwrap_or_default()))
}

/// The constants, types and macros that have one of these lines.
fn names_declared(parsed: &Parsed, lines: &BTreeSet<u32>) -> BTreeSet<String> {
    let (mut names, mut attributes) = (BTreeSet::new(), None);
    parsed.visit(|node| {
        let row = node.start_position().row;
        if parsed.is_mark(node) {
            attributes.get_or_insert(row);
            return false;
        }
        let rows = attributes.take().unwrap_or(row) + 1..=last_row(node) + 1;
        if lists(parsed.language.crashes.declarations, node.kind())
            && lines.iter().any(|line| rows.contains(&(*line as usize)))
        {
            names.extend(parsed.name(node).map(str::to_owned));
        }
        true
    });
    names
}

/// Crashes each function that uses one of the names which a file of its folder declares.
fn crashing_users(
    files: &Snapshot,
    declared: &[(&RepoPath, BTreeSet<String>)],
) -> Result<Vec<Edit>> {
    let entries = if declared.is_empty() { Vec::new() } else { files.entries()? };
    let family = |path: &RepoPath| Language::of(path).map(|language| language.family);
    let mut neighbours = Vec::new();
    for path in entries.iter().map(|entry| &entry.path) {
        let beside = declared
            .iter()
            .filter(|(own, _)| own.parent() == path.parent() && family(own) == family(path));
        let names: Vec<_> = beside.flat_map(|(_, names)| names).map(String::as_str).collect();
        neighbours.extend((!names.is_empty()).then_some((path, names)));
    }
    neighbours.sort_by_key(|(path, _)| declared.iter().all(|(own, _)| own != path));
    let mut edits = Vec::new();
    for (path, names) in neighbours.into_iter().take(MOST_NEIGHBOURS) {
        let source = text_at(files, path)?.filter(|it| names.iter().any(|name| it.contains(name)));
        let Some(parsed) = source.as_ref().and_then(|it| Language::of(path)?.parse(it)) else {
            continue;
        };
        let uses = parsed.references().into_iter().filter(|(name, _)| names.contains(name));
        let lines = uses.map(|(_, line)| line).collect();
        edits
            .extend(crashing(&parsed, &lines).map(|it| Edit::Write(path.clone(), it.into_bytes())));
    }
    Ok(edits)
}

/// The innermost function around each of these lines crashes.
fn crashing(parsed: &Parsed, lines: &BTreeSet<u32>) -> Option<String> {
    let mut functions = Vec::new();
    parsed.visit(|node| {
        let rows = node.start_position().row + 1..=node.end_position().row + 1;
        let mut later = lines.range(u32::try_from(*rows.start()).unwrap_or(u32::MAX)..);
        if !later.next().is_some_and(|line| rows.contains(&(*line as usize))) {
            return false;
        }
        if parsed.is_function(node) {
            let splices = (parsed.language.crashes.function)(parsed, node);
            functions.extend((!splices.is_empty()).then_some((node, splices)));
        }
        true
    });
    let innermost = lines.iter().filter_map(|line| {
        let row = (*line as usize).checked_sub(1)?;
        let around = |(node, _): &&(Node, Vec<Splice>)| {
            (node.start_position().row..=node.end_position().row).contains(&row)
        };
        // A callback on the line is part of it, and may not be what the line is run for.
        let mut around = functions.iter().filter(around);
        let entered = around.clone().rfind(|(node, _)| node.start_position().row < row);
        entered.or(around.next())
    });
    let splices: BTreeSet<_> = innermost.flat_map(|(_, splices)| splices).collect();
    let (mut text, mut copied) = (String::new(), 0);
    for splice in &splices {
        text.extend([parsed.source.get(copied..splice.start)?, &splice.code]);
        copied = splice.end;
    }
    text += parsed.source.get(copied..)?;
    (!splices.is_empty()).then_some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lines that differ once the function at `line` crashes.
    fn crashes(file: &str, source: &str, line: u32) -> Vec<usize> {
        let language = Language::of(file).unwrap();
        let Some(text) = crashing(&language.parse(source).unwrap(), &[line].into()) else {
            return Vec::new();
        };
        assert_eq!(language.parses_as_well(source, &text), Some(true), "{text}");
        assert!(!text.contains(MESSAGE) && HALVES.concat().replace('"', "") == MESSAGE);
        let lines = (1..).zip(text.lines());
        lines.filter(|(_, text)| text.contains(HALVES[0])).map(|(line, _)| line).collect()
    }

    #[test]
    fn a_module_crashes_before_its_edited_statement_and_after_what_must_come_first() {
        for (file, source, line, before) in [
            ("a.py", "from __future__ import annotations\nA = 1\n", 1, "annotations"),
            ("a.py", "A = 1\n@d\nclass C:\n    b = 2\nexit()\n", 4, "A = 1"),
            ("a.py", "A = 1", 2, "A = 1"),
            ("a.js", "#!/bin/node\nexport const A = {\n  b: 1 }\n", 3, "node"),
            ("a.ts", "const a = 1\nenum B { C }\n", 2, "a = 1"),
        ] {
            let language = Language::of(file).unwrap();
            let text = crashing_on_load(&language.parse(source).unwrap(), &[line].into()).unwrap();
            assert_eq!(language.parses_as_well(source, &text), Some(true), "{text}");
            assert!(text.contains(&format!("{before}\n")) && !text.contains(MESSAGE));
            let mut lines = text.lines().filter(|line| !line.is_empty());
            lines.find(|line| line.ends_with(before));
            assert!(lines.next().unwrap().contains(HALVES[0]), "{text}");
        }
    }

    #[test]
    fn the_function_that_runs_a_line_crashes_at_its_start_and_still_parses() {
        for (file, source, line, crashed) in [
            ("a.py", "def f(x):\n\tif x:\n\t\treturn 1\n", 3, &[2][..]),
            ("a.py", "def f(x):\n    # Why.\n    for a in x:\n        g(a)\n", 4, &[3]),
            ("a.py", "def f():\n    \"\"\"Doc.\n    \"\"\"\n    return 1\n", 4, &[3]),
            ("a.py", "def f(): return 1\ndef g(): return 2\n", 2, &[2]),
            ("a.py", "def f():\n    def g():\n        return 1\n    return g\n", 3, &[3]),
            ("a.py", "LIMIT = 1\ndef f():\n    return 1\n", 1, &[]),
            ("a.rs", "const fn f() -> u8 {\n    1\n}\nfn g() {}\n", 2, &[1]),
            ("a.go", "package p\nfunc f() int {\n\treturn 1\n}\n", 3, &[2]),
            ("a.js", "const f = (x) =>\n  x + 1;\n", 2, &[2]),
            ("a.ts", "function f(a: number[]) {\n  return a.map((x) => x);\n}\n", 2, &[1]),
        ] {
            assert_eq!(crashes(file, source, line), crashed, "{source}");
        }
    }
}
