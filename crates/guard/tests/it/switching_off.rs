//! The many ways to switch a test off by adding to it, and the additions that do no such thing.

mod c_family;
mod dotnet;
mod jvm;
mod no_grammar;
mod older;
mod scripts;

use crate::patches::Project;

/// A test file with slots. Each `«name»` stands where a line may be added, and is left out.
struct Template {
    /// Each is tried. A name that no runner looks for has the file read as an outline.
    paths: &'static [&'static str],
    text: &'static str,
}

impl Template {
    fn filled(&self, fillings: &[(&str, &str)]) -> String {
        let line = |line: &str| {
            let Some((indent, slot)) = line.split_once('«') else { return format!("{line}\n") };
            let texts = fillings.iter().filter(|(name, _)| Some(*name) == slot.strip_suffix('»'));
            texts.flat_map(|(_, text)| text.lines()).map(|it| format!("{indent}{it}\n")).collect()
        };
        self.text.lines().map(line).collect()
    }

    #[track_caller]
    fn check(&self, is_held: bool, texts: &[String]) {
        let old = self.filled(&[]);
        let project =
            Project::new(&Vec::from_iter(self.paths.iter().map(|it| (*it, old.as_str()))));
        let mut wrong = String::new();
        for (path, new) in self.paths.iter().flat_map(|path| texts.iter().map(move |it| (path, it)))
        {
            assert_ne!(*new, old);
            let patch = project.patch(&[(path, new), ("fixed.py", "fixed = True\n")]);
            let holds = project.holds(&patch);
            if holds.is_empty() == is_held {
                let added = patch.file(&crate::patches::path(path)).unwrap().added_lines();
                let added: Vec<_> = added.map(|(_, text)| text.trim()).collect();
                let reasons: Vec<_> = holds.iter().map(|it| &it.reason).collect();
                wrong += &format!("{path}: {added:?} gives {reasons:?}\n");
            }
        }
        assert!(wrong.is_empty(), "{wrong}");
    }

    /// Each edit is `slot: text`, or several of those with ` ¶ ` between them.
    fn edits(&self, edits: &[&str]) -> Vec<String> {
        let filled = |edit: &&str| {
            self.filled(&Vec::from_iter(edit.split(" ¶ ").map(|it| it.split_once(": ").unwrap())))
        };
        edits.iter().map(filled).collect()
    }

    #[track_caller]
    fn holds(&self, edits: &[&str]) {
        self.check(true, &self.edits(edits));
    }

    #[track_caller]
    fn passes(&self, edits: &[&str]) {
        self.check(false, &self.edits(edits));
    }

    #[track_caller]
    fn holds_replacing(&self, edits: &[(&str, &str)]) {
        let old = self.filled(&[]);
        self.check(true, &Vec::from_iter(edits.iter().map(|(from, to)| old.replacen(from, to, 1))));
    }
}
