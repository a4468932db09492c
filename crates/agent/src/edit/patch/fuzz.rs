//! Properties of the patch reader, on any patch and on the true diff of any two texts.

use shepherd_fuzz::{Inputs, parts, target};
use similar::TextDiff;

use super::{FilePatch, Mark, apply, parse};

target!(
    fuzz_patch,
    |input| {
        let [first, second] = parts(input);
        any_patch_changes_only_the_lines_that_it_marks(&first, &second);
        // A patch cannot say how a line ends, and `similar` would take a lone CR for an ending.
        let [old, new] = [first, second].map(|text| text.replace('\r', ""));
        a_true_diff_turns_its_old_text_into_its_new(&old, &new);
        a_new_file_holds_exactly_its_lines(&new);
    },
    Inputs {
        seeds: &[
            "def a():\n  pass\ndef b():\n  pass\n\x1f*** Begin Patch\n*** Update File: f\n\
             *** Move to: g\n@@ def b():\n-  pass\n+  run()\n*** End of File\n*** End Patch\n",
            "a\r\nb\x1f--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n a\n-b\n\\ No newline\n+c\n",
            "\x1fdiff --git a/a b/b\nrename from a\nrename to b\n--- /dev/null\n+++ b/n\n+x\n",
            "a\nb\nc\nd\ne\nf\ng\nh\ni\nj\nk\x1fA\nb\nc\nd\ne\nf\ng\nh\ni\nk\n",
            "\n\x1fa\n\n",
            "-- a\nb\n\x1f++ a\nb\n",
            "a\n\n\n\n\nb\n\x1fa\n\n\n\nx\n\nb\n",
        ],
        words: &[
            "\n",
            "\n\n",
            "\r\n",
            "\x1f",
            "+",
            "-",
            " ",
            "é",
            "\\ No newline\n",
            "@@\n",
            "@@ -2,0 +3 @@\n",
            "--- a/f\n",
            "+++ b/f\n",
            "-- ",
            "++ ",
            "```\n",
            "*** Update File: f\n",
            "*** Add File: n\n",
            "*** Delete File: f\n",
        ],
    }
);

fn any_patch_changes_only_the_lines_that_it_marks(text: &str, patch: &str) {
    for file in parse(patch).unwrap_or_default() {
        let FilePatch::Update { hunks, .. } = file else { continue };
        let Ok(result) = apply(text, &hunks) else { continue };
        let marked = |wanted: Mark| {
            let lines = hunks.iter().flat_map(|hunk| &hunk.lines);
            lines.filter(move |(mark, _)| *mark == wanted).map(|(_, line)| line.as_str())
        };
        assert_eq!(
            sorted(result.lines().chain(marked(Mark::Remove))),
            sorted(text.lines().chain(marked(Mark::Add))),
        );
    }
}

fn sorted<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut lines: Vec<_> = lines.map(str::trim_end).filter(|line| !line.is_empty()).collect();
    lines.sort_unstable();
    lines
}

fn a_true_diff_turns_its_old_text_into_its_new(old: &str, new: &str) {
    if old == new {
        return;
    }
    // With no context, a hunk that ends in `--- a` and `+++ b` is the next file's header to a reader.
    for context in [if new.contains("++ ") { 1 } else { 0 }, 3] {
        let diff = TextDiff::from_lines(old, new);
        let patch = diff.unified_diff().context_radius(context).header("a/f", "b/f").to_string();
        let files = parse(&patch);
        let Ok([FilePatch::Update { hunks, .. }]) = files.as_deref() else {
            panic!("{patch}was read as {files:?}");
        };
        assert_eq!(apply(old, hunks).as_deref(), Ok(new), "{patch}");
    }
}

fn a_new_file_holds_exactly_its_lines(text: &str) {
    let with = |sign: &str| text.lines().map(|line| format!("{sign}{line}\n")).collect::<String>();
    let patch = format!("*** Begin Patch\n*** Add File: new\n{}*** End Patch\n", with("+"));
    assert_eq!(parse(&patch), Ok(vec![FilePatch::Add { path: "new".into(), content: with("") }]));
}
