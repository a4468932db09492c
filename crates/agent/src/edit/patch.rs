//! The two patch formats that models write: `*** Begin Patch` envelopes and unified diffs.

#[cfg(test)]
mod fuzz;

use super::replace::nearest_match;
use super::text_file::line_ending;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum FilePatch {
    Add { path: String, content: String },
    Delete { path: String },
    Update { path: String, move_to: Option<String>, hunks: Vec<Hunk> },
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Hunk {
    place: Place,
    lines: Vec<(Mark, String)>,
    /// How many old and new lines its header announces, or zeros. Models miscount, so these
    /// only settle what could be read in two ways.
    announced: [usize; 2],
    /// Whether the file is to end with a newline, where the hunk says.
    final_newline: Option<bool>,
}

/// What a hunk says about where it goes, beyond its context.
#[derive(Debug, Default, PartialEq, Eq)]
enum Place {
    #[default]
    Anywhere,
    /// After lines that contain these, in order.
    After(Vec<String>),
    /// Around this line of the old file. Models miscount, so it only breaks ties.
    NearLine(usize),
    EndOfFile,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Mark {
    Keep,
    Remove,
    Add,
}

/// A file's header and hunks, before it is known what kind of change they make.
#[derive(Default)]
struct Section {
    old: Option<String>,
    new: Option<String>,
    hunks: Vec<Hunk>,
}

/// The error is for the model.
pub(crate) fn parse(patch: &str) -> Result<Vec<FilePatch>, String> {
    let enveloped = patch.lines().any(|line| line.starts_with("*** ") && line.contains(" File:"));
    let mut sections: Vec<Section> = Vec::new();
    let mut lines = patch.trim_end_matches(['\r', '\n']).lines().peekable();
    while let Some(line) = lines.next() {
        let header = if enveloped {
            envelope_header(line)
        } else if let Some(old) = line.strip_prefix("--- ")
            && !continues_hunk(sections.last(), lines.clone().nth(1))
            && let Some(new) = lines.next_if(|next| next.starts_with("+++ "))
        {
            let (old, new) = (diff_path(old, "a/"), diff_path(&new[4..], "b/"));
            Some(Section { old, new, hunks: Vec::new() })
        } else if let Some(old) = line.strip_prefix("rename from ") {
            let new = lines.next().and_then(|line| line.strip_prefix("rename to "));
            Some(Section { old: Some(old.into()), new: new.map(Into::into), hunks: Vec::new() })
        } else {
            None
        };
        match (header, sections.last_mut()) {
            // Git names a renamed file twice when it also changed.
            (Some(header), Some(last))
                if last.hunks.is_empty()
                    && (&last.old, &last.new) == (&header.old, &header.new) => {}
            (Some(header), _) => sections.push(header),
            (None, _) if is_framing(line) => {}
            (None, _) if line.starts_with("old mode ") || line.starts_with("Binary files ") => {
                return Err("a patch cannot change a file's mode or binary content.".to_owned());
            }
            (None, Some(section)) => section.read(line)?,
            (None, None) => {}
        }
    }
    if sections.is_empty() {
        return Err("the patch names no file. Start each with `*** Update File: path`, \
                    `*** Add File: path` or `*** Delete File: path`."
            .to_owned());
    }
    sections.into_iter().map(Section::finish).collect()
}

/// Whether a `--- ` and a `+++ ` line remove `-- …` and add `++ …`, rather than name a file.
fn continues_hunk(section: Option<&Section>, line_after: Option<&str>) -> bool {
    let lacks_lines = |hunk: &Hunk| {
        let [old, new] = hunk.announced;
        hunk.count_without(Mark::Add) < old && hunk.count_without(Mark::Remove) < new
    };
    !line_after.is_some_and(|line| line.starts_with("@@"))
        && section.and_then(|section| section.hunks.last()).is_some_and(lacks_lines)
}

fn envelope_header(line: &str) -> Option<Section> {
    let (action, path) = line.strip_prefix("*** ")?.split_once(" File:")?;
    let path = Some(path.trim().to_owned());
    let (old, new) = match action {
        "Add" => (None, path),
        "Delete" => (path, None),
        "Update" => (path.clone(), path),
        _ => return None,
    };
    Some(Section { old, new, hunks: Vec::new() })
}

fn diff_path(header: &str, prefix: &str) -> Option<String> {
    let path = header.split('\t').next()?.trim().trim_matches('"');
    (path != "/dev/null").then(|| path.strip_prefix(prefix).unwrap_or(path).to_owned())
}

fn is_framing(line: &str) -> bool {
    let starts =
        ["*** Begin Patch", "*** End Patch", "```", "diff ", "index ", "similarity index "];
    starts.iter().chain(&["new file mode ", "deleted file mode "]).any(|s| line.starts_with(s))
}

impl Section {
    fn read(&mut self, line: &str) -> Result<(), String> {
        if let Some(path) = line.strip_prefix("*** Move to:") {
            self.new = Some(path.trim().to_owned());
            return Ok(());
        }
        let header = line.strip_prefix("@@").map(str::trim);
        let mut hunk = match self.hunks.pop() {
            Some(open) if header.is_none() || open.lines.is_empty() => open,
            finished => {
                self.hunks.extend(finished);
                Hunk::default()
            }
        };
        match header {
            Some(header) => hunk.read_header(header),
            None => hunk.read_line(line)?,
        }
        self.hunks.push(hunk);
        Ok(())
    }

    fn finish(mut self) -> Result<FilePatch, String> {
        self.hunks.iter_mut().for_each(Hunk::drop_spacing);
        self.hunks.retain(|hunk| !hunk.lines.is_empty());
        match (self.old, self.new) {
            (None, Some(path)) => {
                let lines = self.hunks.iter().flat_map(|hunk| &hunk.lines);
                if lines.clone().any(|(mark, text)| *mark != Mark::Add && !text.is_empty()) {
                    return Err(format!("{path}: every line of a new file must start with `+`."));
                }
                let mut content: String = lines.map(|(_, text)| format!("{text}\n")).collect();
                if self.hunks.iter().any(|hunk| hunk.final_newline == Some(false)) {
                    content.pop();
                }
                Ok(FilePatch::Add { path, content })
            }
            (Some(path), None) => Ok(FilePatch::Delete { path }),
            (Some(path), Some(new)) if self.hunks.is_empty() && path == new => {
                Err(format!("{path}: the patch has no lines for this file."))
            }
            (Some(path), Some(new)) => {
                let move_to = (new != path).then_some(new);
                Ok(FilePatch::Update { path, move_to, hunks: self.hunks })
            }
            (None, None) => Err("a file header names no path.".to_owned()),
        }
    }
}

impl Hunk {
    fn count_without(&self, left_out: Mark) -> usize {
        self.lines.iter().filter(|(mark, _)| *mark != left_out).count()
    }

    /// Blank lines at the end may be spacing before the next hunk or file, so they need not match.
    fn drop_spacing(&mut self) {
        let old_lines = self.count_without(Mark::Add);
        while self.lines.pop_if(|(mark, text)| *mark == Mark::Keep && text.is_empty()).is_some() {}
        // If they were all of its context, it adds above its first line, and not below it.
        let were_context = old_lines > 0 && old_lines == self.announced[0];
        if were_context
            && self.count_without(Mark::Add) == 0
            && let Place::NearLine(line) = &mut self.place
        {
            *line = line.saturating_sub(1);
        }
    }

    fn read_header(&mut self, header: &str) {
        let mut words = header.split(' ');
        let [old, new] = ['-', '+'].map(|sign| line_range(words.next()?.strip_prefix(sign)?));
        self.announced = [old, new].map(|range| range.map_or(0, |(_, count)| count));
        let anchor = header.trim_end_matches("@@").trim();
        match (old, &mut self.place) {
            (Some((line, _)), place) => *place = Place::NearLine(line),
            (None, _) if anchor.is_empty() || anchor == "..." => {}
            (None, Place::After(anchors)) => anchors.push(anchor.to_owned()),
            (None, place) => *place = Place::After(vec![anchor.to_owned()]),
        }
    }

    fn read_line(&mut self, line: &str) -> Result<(), String> {
        let mut chars = line.chars();
        let mark = match chars.next() {
            None | Some(' ') => Mark::Keep,
            Some('-') => Mark::Remove,
            Some('+') => Mark::Add,
            Some('\\') => {
                // "No newline at end of file", said of the line before.
                self.final_newline = self.lines.last().map(|(mark, _)| *mark == Mark::Remove);
                return Ok(());
            }
            Some(_) if line.starts_with("*** End of File") => {
                self.place = Place::EndOfFile;
                return Ok(());
            }
            Some(_) => {
                return Err(format!("this line must start with a space, `-` or `+`: {line}"));
            }
        };
        self.lines.push((mark, chars.as_str().to_owned()));
        Ok(())
    }

    /// The index in `lines`, at or after `from`, at which the hunk starts.
    fn locate(&self, lines: &[&str], mut from: usize) -> Result<usize, String> {
        if let Place::After(anchors) = &self.place {
            for anchor in anchors {
                // Two hunks in one function name the same line, so it may lie behind.
                let holds = |index: &usize| lines[*index].contains(anchor);
                match (from..lines.len()).find(holds) {
                    Some(index) => from = index,
                    None if (0..from).any(|index| holds(&index)) => {}
                    None => return Err(format!("no line contains `{anchor}`.")),
                }
            }
        }
        let old: Vec<&str> = (self.lines.iter())
            .filter_map(|(mark, text)| (*mark != Mark::Add).then_some(text.trim_end()))
            .collect();
        if old.is_empty() {
            return Ok(match self.place {
                Place::After(_) => (from + 1).min(lines.len()),
                Place::NearLine(line) => line.clamp(from, lines.len()),
                Place::Anywhere | Place::EndOfFile => lines.len(),
            });
        }
        let fits = |(_, window): &(usize, &[&str])| {
            window.iter().map(|line| line.trim_end()).eq(old.iter().copied())
        };
        let windows = lines.windows(old.len()).enumerate().skip(from);
        let starts: Vec<usize> = windows.filter(fits).map(|(start, _)| start).collect();
        let chosen = match self.place {
            Place::Anywhere if starts.len() > 1 => {
                return Err("its lines match more than once. Add context, or name the enclosing \
                            line after `@@`."
                    .to_owned());
            }
            Place::Anywhere | Place::After(_) => starts.first(),
            Place::NearLine(line) => starts.iter().min_by_key(|start| (*start + 1).abs_diff(line)),
            Place::EndOfFile => starts.last(),
        };
        chosen.copied().ok_or_else(|| {
            let nearest = nearest_match(&lines.concat(), &old.join("\n"));
            format!("its lines were not found; hunks must come in file order.{nearest}")
        })
    }
}

/// The first line and the count in `12,3`, or in `12`, which stands for one line.
fn line_range(range: &str) -> Option<(usize, usize)> {
    let (line, count) = range.split_once(',').unwrap_or((range, "1"));
    Some((line.parse().ok()?, count.parse().unwrap_or(0)))
}

/// Applies hunks in order. Kept lines stay byte for byte; added ones end as the file's do.
pub(crate) fn apply(text: &str, hunks: &[Hunk]) -> Result<String, String> {
    let ending = line_ending(text).unwrap_or("\n");
    let had_final_newline = text.is_empty() || text.ends_with('\n');
    let whole = if had_final_newline { text.to_owned() } else { format!("{text}{ending}") };
    let lines: Vec<&str> = whole.split_inclusive('\n').collect();
    let (mut result, mut next) = (String::with_capacity(text.len()), 0);
    for (number, hunk) in (1..).zip(hunks) {
        let start = hunk.locate(&lines, next).map_err(|why| format!("hunk {number}: {why}"))?;
        result.extend(lines[next..start].iter().copied());
        next = start;
        for (mark, line) in &hunk.lines {
            match mark {
                Mark::Keep => result.push_str(lines[next]),
                Mark::Add => result.extend([line, ending]),
                Mark::Remove => {}
            }
            next += usize::from(*mark != Mark::Add);
        }
    }
    result.extend(lines[next..].iter().copied());
    if !hunks.last().and_then(|hunk| hunk.final_newline).unwrap_or(had_final_newline) {
        let bare = result.strip_suffix(ending).or(result.strip_suffix('\n'));
        result.truncate(bare.map_or(result.len(), str::len));
    }
    Ok(result)
}

#[cfg(test)]
mod tests {

    use super::*;

    fn patched(text: &str, patch: &str) -> Result<String, String> {
        match parse(patch)?.as_slice() {
            [FilePatch::Update { hunks, .. }] => apply(text, hunks),
            other => panic!("expected one update, got {other:?}"),
        }
    }

    fn updated(text: &str, hunks: &str) -> Result<String, String> {
        patched(text, &format!("*** Begin Patch\n*** Update File: f\n{hunks}\n*** End Patch"))
    }

    #[test]
    fn both_formats_add_delete_and_move() {
        let expected = [
            FilePatch::Add { path: "new".into(), content: "one\n".into() },
            FilePatch::Delete { path: "gone".into() },
            FilePatch::Update { path: "a".into(), move_to: Some("b".into()), hunks: vec![] },
        ];
        let envelope = "*** Begin Patch\n*** Add File: new\n+one\n\n*** Delete File: gone\n\
                        *** Update File: a\n*** Move to: b\n*** End Patch\n";
        let diff = "--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+one\n\
                    --- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n\
                    diff --git a/a b/b\nsimilarity index 100%\nrename from a\nrename to b\n";
        assert_eq!(parse(envelope).unwrap(), expected);
        assert_eq!(parse(diff).unwrap(), expected);
    }

    #[test]
    fn an_anchor_or_a_line_number_chooses_between_equal_places() {
        let text = "def a():\n  pass\ndef b():\n  pass\n";
        let second = "def a():\n  pass\ndef b():\n  run()\n";
        assert_eq!(updated(text, "@@ def b():\n-  pass\n+  run()").unwrap(), second);
        assert_eq!(updated(text, "@@ -5,1 +5,1 @@\n-  pass\n+  run()").unwrap(), second);
        assert_eq!(updated(text, "-  pass\n+  run()\n*** End of File").unwrap(), second);
        assert!(updated(text, "-  pass\n+  run()").unwrap_err().contains("more than once"));
    }

    #[test]
    fn endings_and_a_missing_final_newline_are_kept() {
        assert_eq!(updated("a\r\nb", " a\n-b\n+c\n+d").unwrap(), "a\r\nc\r\nd");
        assert_eq!(updated("a", "+b").unwrap(), "a\nb");
    }

    #[test]
    fn a_hunk_that_misses_shows_the_nearest_lines() {
        let error = updated("let total = 1;\n", "-let total = 2;\n+x").unwrap_err();
        assert!(error.starts_with("hunk 1:") && error.ends_with("1\tlet total = 1;"), "{error}");
    }
}
