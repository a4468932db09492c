//! What an unfinished merge leaves in a file.

use std::collections::HashSet;

use shepherd_code::paths;
use shepherd_code::prose::{Surrounding, Surroundings};
use shepherd_repo::{Change, FileChange, Result};

const OPENING: &str = "<<<<<<<";
const CLOSING: &str = ">>>>>>>";

/// The first added marker line of each conflict in `file`. `=======` alone is too often a rule or
/// an underline to count.
pub(super) fn added(change: &Change, file: &FileChange) -> Result<Vec<u32>> {
    let markers =
        file.added_lines().filter(|(_, text)| is_marker(text, OPENING) || is_marker(text, CLOSING));
    let mut markers: Vec<_> = markers.collect();
    let is_sample = matches!(file.path.extension(), Some("patch" | "diff" | "rej"));
    if markers.is_empty() || is_sample || paths::is_fixture(&file.path) {
        return Ok(Vec::new());
    }
    let text = shepherd_code::new_text(change, file)?;
    let is_prose =
        shepherd_code::is_docs(&file.path) || matches!(file.path.extension(), Some("md" | "txt"));
    if let Some(parsed) = Surroundings::of(&file.path, &text) {
        markers.retain(|(line, _)| parsed.at(*line, 0) == Surrounding::Code);
    } else if is_prose {
        let fenced = fenced_lines(&text);
        markers.retain(|(line, _)| !fenced.contains(line));
    }
    let mut conflicts = Vec::new();
    let mut open = None;
    for (line, text) in markers {
        // In prose, half a conflict is a quotation or an ornament.
        if is_marker(text, OPENING) {
            conflicts.extend(open.replace(line).filter(|_| !is_prose));
        } else {
            conflicts.extend(open.take().or((!is_prose).then_some(line)));
        }
    }
    conflicts.extend(open.filter(|_| !is_prose));
    Ok(conflicts)
}

fn is_marker(line: &str, marker: &str) -> bool {
    let rest = line.trim_start_matches('\u{feff}').strip_prefix(marker);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
}

/// The lines inside the code blocks of Markdown or AsciiDoc.
fn fenced_lines(text: &str) -> HashSet<u32> {
    let mut fenced = HashSet::new();
    let mut open: Option<&str> = None;
    let mut previous = "";
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        match open {
            Some(fence) if line.starts_with(fence) => open = None,
            Some(_) => drop(fenced.insert(number)),
            None if line == "----" && (previous.is_empty() || previous.starts_with('[')) => {
                open = Some(line)
            }
            None => {
                open = ["````", "```", "~~~"]
                    .into_iter()
                    .find(|fence| line.starts_with(fence) && !line.starts_with("~~~~"))
            }
        }
        previous = line;
    }
    fenced
}
