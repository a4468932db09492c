//! Styled text, made safe and cut to a width.
//!
//! The viewport accepts only [`Row`]s, and every way to make one disarms its text. So nothing that
//! a model, a tool or a file says can reach the terminal as an escape sequence.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::Span;
use shepherd_text::is_unprintable;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::theme::plain;

/// One line of the screen.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Row(Vec<Span<'static>>);

pub(crate) const BLANK: Row = Row(Vec::new());

type Cell<'a> = (&'a str, Style);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Break {
    /// After a space where there is one.
    AtWords,
    Anywhere,
}

impl Row {
    /// Left whole however long it is. The terminal wraps it, and so copies it as one line.
    pub(crate) fn new(spans: impl IntoIterator<Item = Span<'static>>) -> Self {
        let disarm = |span: Span<'static>| match inert(&span.content) {
            Cow::Borrowed(_) => span,
            Cow::Owned(shown) => Span::styled(shown, span.style),
        };
        Self(spans.into_iter().map(disarm).collect())
    }

    /// Cut to `width`, with an ellipsis if anything is lost.
    pub(crate) fn clipped(spans: impl IntoIterator<Item = Span<'static>>, width: usize) -> Self {
        let row = Self::new(spans);
        if row.width() <= width {
            return row;
        }
        let mut used = 0;
        let fits = |(symbol, _): &Cell<'_>| {
            used += symbol.width();
            used < width
        };
        let mut cells: Vec<_> = row.cells().take_while(fits).collect();
        let style = cells.last().map(|(_, style)| *style).unwrap_or_default();
        cells.extend((width > 0).then_some(("…", style)));
        Self::from_cells(&cells)
    }

    pub(crate) fn spans(&self) -> &[Span<'static>] {
        &self.0
    }

    pub(crate) fn width(&self) -> usize {
        self.0.iter().map(|span| span.content.width()).sum()
    }

    pub(crate) fn then(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    pub(crate) fn after(self, prefix: Span<'static>) -> Self {
        Self::new([prefix]).then(self)
    }

    /// Filled with spaces up to `width`.
    pub(crate) fn padded(self, width: usize) -> Self {
        let gap = width.saturating_sub(self.width());
        self.then(Self::new([plain(" ".repeat(gap))]))
    }

    pub(crate) fn split(self, width: usize, at: Break) -> Vec<Self> {
        if self.width() <= width {
            return vec![self];
        }
        let cells: Vec<_> = self.cells().collect();
        let symbols: Vec<_> = cells.iter().map(|(symbol, _)| *symbol).collect();
        let piece = |range: Range<usize>| {
            let mut cells = &cells[range];
            while let (Break::AtWords, [rest @ .., (" ", _)]) = (at, cells) {
                cells = rest;
            }
            Self::from_cells(cells)
        };
        breaks(&symbols, width, at).into_iter().map(piece).collect()
    }

    fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        self.0
            .iter()
            .flat_map(|span| span.content.graphemes(true).map(|symbol| (symbol, span.style)))
    }

    fn from_cells(cells: &[Cell<'_>]) -> Self {
        let runs = cells.chunk_by(|left, right| left.1 == right.1);
        let join = |run: &[Cell<'_>]| {
            Span::styled(run.iter().map(|(symbol, _)| *symbol).collect::<String>(), run[0].1)
        };
        Self(runs.map(join).collect())
    }
}

impl fmt::Display for Row {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|span| formatter.write_str(&span.content))
    }
}

/// Prose: a new row at each newline, and between words where a line is too long.
pub(crate) fn wrap(spans: impl IntoIterator<Item = Span<'static>>, width: usize) -> Vec<Row> {
    lines(spans).into_iter().flat_map(|line| line.split(width, Break::AtWords)).collect()
}

/// Code: like [`wrap`], but every space is kept.
pub(crate) fn fold(spans: impl IntoIterator<Item = Span<'static>>, width: usize) -> Vec<Row> {
    lines(spans).into_iter().flat_map(|line| line.split(width, Break::Anywhere)).collect()
}

/// Puts `mark` before the first row, and lines the others up under it.
pub(crate) fn hang(mark: Span<'static>, rows: Vec<Row>) -> Vec<Row> {
    let indent = plain(" ".repeat(mark.width()));
    let prefixes = std::iter::once(mark).chain(std::iter::repeat(indent));
    rows.into_iter().zip(prefixes).map(|(row, prefix)| row.after(prefix)).collect()
}

/// Prose that hangs from `mark`.
pub(crate) fn marked(
    mark: Span<'static>,
    spans: impl IntoIterator<Item = Span<'static>>,
    width: usize,
) -> Vec<Row> {
    let rows = wrap(spans, width.saturating_sub(mark.width()));
    hang(mark, rows)
}

/// Puts `prefix` before every row.
pub(crate) fn beside(prefix: &Span<'static>, rows: Vec<Row>) -> Vec<Row> {
    rows.into_iter().map(|row| row.after(prefix.clone())).collect()
}

/// The last `count` rows.
pub(crate) fn tail(mut rows: Vec<Row>, count: usize) -> Vec<Row> {
    rows.split_off(rows.len().saturating_sub(count))
}

/// The columns that `text` takes once it is in a row.
pub(crate) fn width_of(text: &str) -> usize {
    inert(text).width()
}

/// Divides `symbols` into rows. At words, the spaces that end a row may run past `width`.
pub(crate) fn breaks(symbols: &[&str], width: usize, at: Break) -> Vec<Range<usize>> {
    let mut rows = Vec::new();
    let (mut start, mut used) = (0, 0);
    // Where the current word began, and the columns used before it.
    let mut word = (0, 0);
    for (index, symbol) in symbols.iter().enumerate() {
        let columns = width_of(symbol);
        if at == Break::AtWords && *symbol == " " {
            used += 1;
            word = (index + 1, used);
            continue;
        }
        while used + columns > width && index > start {
            let (end, spent) = if word.0 > start { word } else { (index, used) };
            rows.push(start..end);
            (start, used) = (end, used - spent);
        }
        used += columns;
    }
    rows.push(start..symbols.len());
    rows
}

fn lines(spans: impl IntoIterator<Item = Span<'static>>) -> Vec<Row> {
    let (mut done, mut current) = (Vec::new(), Vec::new());
    for span in spans {
        for piece in span.content.split_inclusive('\n') {
            let ended = piece.strip_suffix('\n');
            let text = ended.map_or(piece, |line| line.strip_suffix('\r').unwrap_or(line));
            current.push(Span::styled(text.to_owned(), span.style));
            if ended.is_some() {
                done.push(Row::new(std::mem::take(&mut current)));
            }
        }
    }
    if !current.is_empty() || done.is_empty() {
        done.push(Row::new(current));
    }
    done
}

/// Like `shepherd_text::inert`, but for one row of cells: no newline or tab is left, and control
/// characters take the shorter form `^M`.
fn inert(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        match c {
            '\t' => shown.push_str("    "),
            '\0'..='\x1f' | '\x7f' => shown.extend(['^', char::from(c as u8 ^ 0x40)]),
            _ if is_unprintable(c) => shown.extend(c.escape_unicode()),
            _ => shown.push(c),
        }
    }
    Cow::Owned(shown)
}

#[cfg(test)]
pub(crate) fn text_of(rows: &[Row]) -> String {
    rows.iter().map(|row| row.to_string().trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_hidden_characters_are_spelled_out() {
        let row = Row::new([plain("\x1b[2Ja\rb\u{9b}c\u{202e}d\x07")]);
        assert_eq!(row.to_string(), r"^[[2Ja^Mb\u{9b}c\u{202e}d^G");
    }

    #[test]
    fn prose_breaks_between_words_and_inside_one_that_is_too_long() {
        let rows = wrap([plain("one two three\r\nabcdefghij")], 7);
        assert_eq!(text_of(&rows), "one two\nthree\nabcdefg\nhij");
    }

    #[test]
    fn wide_characters_take_two_columns() {
        assert_eq!(text_of(&wrap([plain("日本語です")], 5)), "日本\n語で\nす");
        assert_eq!(Row::clipped([plain("日本語です")], 6).to_string(), "日本…");
    }

    #[test]
    fn splitting_loses_nothing_and_never_overflows() {
        let pieces = ["a", "word", " ", "  ", "語", "e\u{301}", "\t", "\x1b", "👍"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let text: String = (0..30).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let (whole, width) = (Row::new([plain(text)]), random.usize(2..20));
            for (at, dropped) in [(Break::Anywhere, "\n"), (Break::AtWords, " ")] {
                let rows = whole.clone().split(width, at);
                assert!(rows.iter().all(|row| row.width() <= width), "{rows:?} in {width}");
                let joined: String = rows.iter().map(Row::to_string).collect();
                assert_eq!(joined.replace(dropped, ""), whole.to_string().replace(dropped, ""));
            }
        }
    }
}
