//! Writes to the user's terminal or pipe.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use anstyle::{AnsiColor, Style};
pub(crate) use shepherd_text::inert;
use shepherd_text::one_line;

use crate::failure::Failure;

pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(crate) const CAUTION: Style = AnsiColor::Yellow.on_default().bold();
pub(crate) const HINT: Style = AnsiColor::Cyan.on_default().bold();

/// The columns that text on stdout may take. Long lines are hard to read on any screen.
pub(crate) fn width() -> usize {
    let columns = rustix::termios::tcgetwinsize(std::io::stdout()).map_or(0, |size| size.ws_col);
    if columns == 0 { 100 } else { usize::from(columns).min(120) }
}

/// A table under its heading. The cells may hold outside text.
pub(crate) fn columns<const N: usize>(
    heading: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let rows = [heading.map(str::to_owned)].into_iter().chain(rows);
    let rows: Vec<_> =
        rows.map(|row| row.map(|cell| inert(&one_line(&cell)).into_owned())).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default().min(80)
    });
    let lines = rows.iter().enumerate().map(|(index, row)| {
        let line: String =
            row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        let style = if index == 0 { BOLD } else { Style::new() };
        format!("{style}{}{style:#}\n", line.trim_end())
    });
    lines.collect()
}

/// Writes a result to stdout, with styles only where they are wanted. A reader that has gone, as
/// after `| head`, is no failure; a full disk is.
pub(crate) fn out(text: impl Display) -> Result<(), Failure> {
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(text.to_string().as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::new(format!("cannot write to stdout: {error}"), None))
        }
        _ => Ok(()),
    }
}

pub(crate) fn out_json(value: &impl serde::Serialize) -> Result<(), Failure> {
    let json = serde_json::to_string_pretty(value).map_err(|error| Failure::new(error, None))?;
    out(json + "\n")
}

/// Writes a line of progress to stderr. There is nowhere to report a failure to do so.
pub(crate) fn progress(line: impl Display) {
    let _ = anstream::stderr().lock().write_all(format!("{line}\n").as_bytes());
}

/// Tells the user something on the side, on stderr. The text may come from outside.
pub(crate) fn note(text: &str) {
    progress(format_args!("{CAUTION}note{CAUTION:#}: {}", inert(text)));
}

pub(crate) fn report_failure(failure: &Failure) {
    progress(format_args!("{BAD}error{BAD:#}: {}", inert(&failure.message)));
    if let Some(hint) = &failure.hint {
        progress(format_args!("{HINT}hint{HINT:#}: {}", inert(hint)));
    }
}
