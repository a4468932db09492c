//! What the system prompt says about this place: the folder, its instruction files, its notes.

use std::fmt::Write;

use serde::{Deserialize, Serialize};

use crate::agent::Shared;
use crate::clip;
use crate::edit::text_file::TextFile;
use crate::gate::Permission;
use crate::notes::Note;
use crate::tools::catalogue::Tool;

const INSTRUCTION_FILES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
const MAX_FILE_BYTES: usize = 32_000;
const MAX_NOTES_BYTES: usize = 4_000;

/// Gathered once and saved with the session, because the system prompt may only change at a
/// compaction.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Briefing {
    place: String,
    pub instructions: String,
    notes: String,
}

impl Briefing {
    /// `warn` hears of whatever had to be left out.
    pub(crate) fn gather(shared: &Shared, warn: &dyn Fn(String)) -> Self {
        let layout = &shared.workspace.layout;
        // Shown an absolute path, small models make up others like it.
        let folder = match layout.relative(&layout.cwd).filter(|path| !path.is_empty()) {
            Some(path) => format!("{path}/ in the workspace"),
            None => "the top of the workspace".to_owned(),
        };
        let place = format!(
            "\n\n# Place\nThe system is {}. The working folder is {folder}. Give paths relative \
             to it.",
            std::env::consts::OS
        );
        let notes = shared.notes.as_ref().map_or(Ok(Vec::new()), |notes| notes.list());
        let notes = notes.map_err(|error| warn(error.to_string())).unwrap_or_default();
        let mask = |text: String| shared.masker.mask(&text).into_owned();
        Self { place, instructions: mask(instructions(shared, warn)), notes: mask(newest(&notes)) }
    }

    pub(crate) fn text(&self) -> String {
        [&*self.place, &self.instructions, &self.notes].concat()
    }
}

/// From the root down, so that the nearer file has the last word.
fn instructions(shared: &Shared, warn: &dyn Fn(String)) -> String {
    let layout = &shared.workspace.layout;
    let folders: Vec<_> = layout.cwd.ancestors().filter(|f| f.starts_with(&layout.root)).collect();
    let paths =
        folders.iter().rev().flat_map(|folder| INSTRUCTION_FILES.map(|name| (folder, name)));
    let (mut section, mut seen) = (String::new(), Vec::new());
    for (folder, name) in paths.filter(|(folder, name)| folder.join(name).exists()) {
        let (file, shown) = (layout.locate_from(folder, name), layout.at(folder.join(name)).shown);
        // A repository could link its AGENTS.md to any of the user's files.
        let bytes = match shared.gate.judge_read(Tool::ReadFile, &file) {
            Permission::Allow => shared.workspace.read(&file),
            _ => Err("it is denied, or leads outside the workspace".to_owned()),
        };
        let text = bytes.and_then(|bytes| {
            TextFile::decode(&bytes.unwrap_or_default()).ok_or("it is not text".to_owned())
        });
        let text = match text {
            Ok(file) => file.text.trim().replace("\r\n", "\n"),
            Err(why) => {
                warn(format!("{shown} was left out: {why}"));
                continue;
            }
        };
        if text.is_empty() || seen.contains(&text) {
            continue;
        }
        if text.len() > MAX_FILE_BYTES {
            warn(format!("{shown} is over {MAX_FILE_BYTES} bytes, so its middle was left out"));
        }
        let kept = clip::middle(&shared.masker.mask(&text), MAX_FILE_BYTES);
        let _ = write!(section, "\n\n# The project's instructions, from {shown}\n{kept}");
        seen.push(text);
    }
    section
}

fn newest(notes: &[Note]) -> String {
    let mut bytes = 0;
    let fits = |note: &&Note| {
        bytes += note.text.len();
        bytes <= MAX_NOTES_BYTES
    };
    let older = notes.len() - notes.iter().rev().take_while(fits).count();
    let lines: String = notes.iter().skip(older).map(|note| format!("\n{note}")).collect();
    match older {
        _ if notes.is_empty() => String::new(),
        0 => format!("\n\n# Your saved notes, which may be out of date{lines}"),
        _ => format!(
            "\n\n# Your saved notes, which may be out of date ({older} older are not shown){lines}"
        ),
    }
}
