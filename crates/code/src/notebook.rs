//! A Jupyter notebook as its cells. Outputs are never shown, and an edit leaves their bytes alone.

#[cfg(test)]
mod fuzz;
#[cfg(test)]
mod tests;

use std::ops::Range;

use serde::Deserialize;
use serde_json::value::RawValue;

/// Parts the lines of a cell that the file holds on one line.
pub const LINE_SEPARATOR: char = '\u{2028}';
const MARKER: &str = "# %% cell ";
const KINDS: [&str; 3] = ["code", "markdown", "raw"];

pub struct Notebook<'a> {
    json: &'a str,
    /// Where the list of cells is, with its brackets.
    list: Range<usize>,
    cells: Vec<Cell<'a>>,
    /// From format 4.5, every cell needs an id.
    has_ids: bool,
}

struct Cell<'a> {
    json: &'a str,
    kind: (&'a str, String),
    source: &'a str,
    /// The strings that make up the source, each with its JSON.
    pieces: Vec<(&'a str, String)>,
}

#[derive(Deserialize)]
struct WireNotebook<'a> {
    #[serde(borrow)]
    cells: &'a RawValue,
    #[serde(rename = "nbformat")]
    _major: u32,
    #[serde(default)]
    nbformat_minor: u32,
}

#[derive(Deserialize)]
struct WireCell<'a> {
    #[serde(borrow)]
    cell_type: &'a RawValue,
    #[serde(borrow)]
    source: &'a RawValue,
}

impl<'a> Notebook<'a> {
    /// `None` for any other file, and for a notebook that cannot be shown without doubt. Those are
    /// read as the text that they are.
    pub fn parse(path: &str, json: &'a str) -> Option<Self> {
        path.to_ascii_lowercase().ends_with(".ipynb").then_some(())?;
        let wire: WireNotebook = serde_json::from_str(json).ok()?;
        let cells: Vec<&RawValue> = serde_json::from_str(wire.cells.get()).ok()?;
        let cells = cells.into_iter().map(Cell::parse).collect::<Option<Vec<_>>>()?;
        Some(Self {
            json,
            list: span(json, wire.cells.get()),
            cells,
            has_ids: wire.nbformat_minor >= 5,
        })
    }

    /// The cells, each under a line such as `# %% cell 2: code`.
    pub fn text(&self) -> String {
        let cells = (1..).zip(&self.cells);
        cells
            .map(|(number, cell)| format!("{MARKER}{number}: {}\n{}\n", cell.kind.1, cell.text()))
            .collect()
    }

    /// As many lines as the file has: each line of a cell where the file has it, and the rest empty.
    /// A finding on one of them is thus on the right line of the file. `mask` keeps the line count.
    pub fn by_line(&self, mask: impl Fn(&str) -> String) -> String {
        let breaks: Vec<_> = self.json.match_indices('\n').map(|(at, _)| at).collect();
        let line_of = |piece| breaks.partition_point(|at| *at < span(self.json, piece).start);
        let (mut places, mut text) = (Vec::new(), String::new());
        for cell in &self.cells {
            places.push(line_of(cell.kind.0));
            text += &format!("{MARKER}{}\n", cell.kind.1);
            for (json, piece) in &cell.pieces {
                for line in piece.lines() {
                    places.push(line_of(json));
                    text.extend([line, "\n"]);
                }
            }
        }
        let mut lines = vec![String::new(); self.json.lines().count()];
        for (place, shown) in places.into_iter().zip(mask(&text).lines()) {
            if let Some(line) = lines.get_mut(place) {
                line.extend((!line.is_empty()).then_some(LINE_SEPARATOR));
                line.push_str(shown);
            }
        }
        lines.into_iter().map(|line| line + "\n").collect()
    }

    /// The file with its cells as in `edited`, an edit of [`Self::text`]. The error is for a model.
    pub fn with_text(&self, edited: &str) -> Result<String, String> {
        let advice = format!(
            "each cell starts with a line such as `{MARKER}2: code`, or `{MARKER}new: code` to add one"
        );
        let mut cells: Vec<(&str, String)> = Vec::new();
        for line in edited.split_inclusive('\n') {
            match (line.strip_prefix(MARKER), cells.last_mut()) {
                (Some(heading), _) => cells.push((heading.trim(), String::new())),
                (None, Some((_, source))) => source.push_str(line),
                (None, None) => return Err(format!("this is a notebook, in which {advice}")),
            }
        }
        let (mut written, mut used) = (Vec::new(), Vec::new());
        for (heading, source) in cells {
            let source = source.strip_suffix('\n').unwrap_or(&source);
            let (number, kind) = heading.split_once(": ").unwrap_or_default();
            let old = number.parse().ok().and_then(|it: usize| self.cells.get(it.checked_sub(1)?));
            written.push(match old.filter(|old| old.kind.1 == kind && !used.contains(&number)) {
                Some(old) => old.with_source(source),
                None if KINDS.contains(&kind) => self.new_cell(kind, source, written.len()),
                None => return Err(format!("`{heading}` names no kind of cell: {advice}")),
            });
            used.push(number);
        }
        let (open, between, close) = match self.cells.as_slice() {
            [] => ("[", ",".to_owned(), "]"),
            [first, rest @ ..] => {
                let start = span(self.json, first.json);
                let end = span(self.json, rest.last().unwrap_or(first).json).end;
                let open = &self.json[self.list.start..start.start];
                let gap = |second: &Cell| &self.json[start.end..span(self.json, second.json).start];
                let between =
                    rest.first().map_or(open.replacen('[', ",", 1), |it| gap(it).to_owned());
                (open, between, &self.json[end..self.list.end])
            }
        };
        let (before, after) = (&self.json[..self.list.start], &self.json[self.list.end..]);
        Ok([before, open, &written.join(&between), close, after].concat())
    }

    /// Laid out as Jupyter writes a cell.
    fn new_cell(&self, kind: &str, source: &str, position: usize) -> String {
        let id = shepherd_text::Digest::of([self.json, source, &position.to_string()]);
        let fields = [
            Some(format!(r#""cell_type": "{kind}""#)),
            (kind == "code").then(|| r#""execution_count": null"#.to_owned()),
            self.has_ids.then(|| format!(r#""id": "{:.8}""#, id.as_str())),
            Some(r#""metadata": {}"#.to_owned()),
            (kind == "code").then(|| r#""outputs": []"#.to_owned()),
            Some(format!(r#""source": {}"#, list_of_lines(source, "\n    ", "\n   "))),
        ];
        let cell =
            format!("{{\n   {}\n  }}", Vec::from_iter(fields.into_iter().flatten()).join(",\n   "));
        if self.json.contains("\r\n") { cell.replace('\n', "\r\n") } else { cell }
    }
}

impl<'a> Cell<'a> {
    fn parse(json: &'a RawValue) -> Option<Self> {
        let WireCell { cell_type, source } = serde_json::from_str(json.get()).ok()?;
        let string =
            |raw: &'a RawValue| Some((raw.get(), serde_json::from_str::<String>(raw.get()).ok()?));
        let pieces = serde_json::from_str(source.get()).unwrap_or_else(|_| vec![source]);
        let cell = Self {
            json: json.get(),
            kind: string(cell_type).filter(|(_, kind)| KINDS.contains(&kind.as_str()))?,
            source: source.get(),
            pieces: pieces.into_iter().map(string).collect::<Option<_>>()?,
        };
        // Jupyter joins the pieces, so one with no newline makes the next a part of its line.
        let has_split_line =
            cell.pieces.iter().rev().skip(1).any(|(_, piece)| !piece.ends_with('\n'));
        (!has_split_line && !cell.text().lines().any(|line| line.starts_with(MARKER)))
            .then_some(cell)
    }

    fn text(&self) -> String {
        self.pieces.iter().map(|(_, piece)| piece.as_str()).collect()
    }

    fn with_source(&self, text: &str) -> String {
        let at = span(self.json, self.source);
        let source = match (self.pieces.first(), self.pieces.last()) {
            _ if text == self.text() => self.source.to_owned(),
            _ if !self.source.starts_with('[') => serde_json::Value::from(text).to_string(),
            (Some((first, _)), Some((last, _))) => {
                let (start, end) = (span(self.source, first).start, span(self.source, last).end);
                list_of_lines(
                    text,
                    &self.source[1..start],
                    &self.source[end..self.source.len() - 1],
                )
            }
            _ => list_of_lines(text, "", ""),
        };
        [&self.json[..at.start], &source, &self.json[at.end..]].concat()
    }
}

fn list_of_lines(text: &str, before_each: &str, before_end: &str) -> String {
    let lines = text
        .split_inclusive('\n')
        .map(|it| format!("{before_each}{}", serde_json::Value::from(it)));
    match Vec::from_iter(lines).join(",") {
        lines if lines.is_empty() => "[]".to_owned(),
        lines => format!("[{lines}{before_end}]"),
    }
}

/// Where `part`, which was cut from `whole`, lies in it.
fn span(whole: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}
