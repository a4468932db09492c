//! Properties of the diff reader, on any bytes and on the true diff of any two texts.

use std::fmt::Write;

use shepherd_fuzz::{Inputs, parts, target};
use similar::{Algorithm, capture_diff_slices, group_diff_ops};

use super::{parse_patches, parse_records};
use crate::{FileChange, Hunk, LineEnding};

const RECORD: &str = ":100644 100644 1111111111111111111111111111111111111111 \
                      2222222222222222222222222222222222222222 M\0file\0";

target!(
    fuzz_diff,
    |input| {
        any_output_is_numbered_in_order_or_refused(input);
        let [old, new] = parts(input);
        a_true_diff_reads_back_exactly(&old, &new);
    },
    Inputs {
        seeds: &[
            &format!(
                "{RECORD}\0diff --git a/f b/f\n@@ -1,2 +1,2 @@\n a\n-b\n+c\r\n\\ No newline\n"
            ),
            &format!("{}new\0\0diff --git a b\nBinary files differ\n", RECORD.replace("M", "R90")),
            "diff --git a b\n@@ -4294967295 +4294967295 @@\n a\n",
            "a\nb\nc\nd\ne\nf\ng\nh\ni\nj\nk\x1fA\nb\nc\nd\ne\nf\ng\nh\ni\nk\n",
            "\x1f@@ -1 +1 @@\ndiff --git a b\n",
            "a\r\x1fa",
        ],
        words: &[
            "\n",
            "\r\n",
            "\0",
            "\x1f",
            "+",
            "-",
            " ",
            "\\",
            "@@ -1,0 +2 @@\n",
            "diff --git ",
            "Binary files ",
            "120000",
            "160000",
            "000000",
            "../",
            "99999",
        ],
    }
);

fn any_output_is_numbered_in_order_or_refused(output: &[u8]) {
    let Ok((_, rest)) = parse_records(output) else { return };
    assert!(output.ends_with(rest));
    for hunk in parse_patches(rest).into_iter().flatten().flatten().flatten() {
        let old = hunk.lines.iter().filter_map(|line| line.old_number);
        let new = hunk.lines.iter().filter_map(|line| line.new_number);
        assert!(old.eq(hunk.old_start..hunk.old_start + hunk.old_count()));
        assert!(new.eq(hunk.new_start..hunk.new_start + hunk.new_count()));
    }
}

fn a_true_diff_reads_back_exactly(old: &str, new: &str) {
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let hunks = read(&as_git_prints(&old, &new));
    let file = FileChange { hunks, ..parse_records(RECORD.as_bytes()).unwrap().0.remove(0) };
    let index = |number: u32| number as usize - 1;

    let mut rebuilt = vec![None; new.len()];
    for (number, line) in (1..).zip(&old) {
        if let Some(now) = file.new_number_of(number) {
            rebuilt[index(now)] = Some(line.to_string());
        }
    }
    for line in file.lines() {
        let ending = match line.ending {
            LineEnding::Lf => "\n",
            LineEnding::CrLf => "\r\n",
            LineEnding::None => "",
        };
        let whole = format!("{}{ending}", line.text);
        match (line.old_number, line.new_number) {
            (Some(number), _) => assert_eq!(old[index(number)], whole),
            (None, number) => rebuilt[index(number.unwrap())] = Some(whole),
        }
    }
    assert_eq!(rebuilt.into_iter().map(Option::unwrap).collect::<Vec<_>>(), new);

    let ranges = file.changed_ranges();
    assert_eq!(ranges.is_empty(), old == new);
    assert!(ranges.iter().all(|range| !range.is_empty() && *range.start() >= 1));
    assert!(ranges.iter().all(|range| *range.end() as usize <= new.len().max(1)));
    assert!(file.added_lines().all(|(line, _)| ranges.iter().any(|range| range.contains(&line))));
    let numbers = |hunks: &[Hunk]| -> Vec<_> {
        hunks.iter().flat_map(|it| &it.lines).map(|it| (it.old_number, it.new_number)).collect()
    };
    assert_eq!(numbers(&read(&file.unified())), numbers(&file.hunks));
}

fn read(diff: &str) -> Vec<Hunk> {
    let [Some(hunks)] = &parse_patches(diff.as_bytes()).unwrap()[..] else {
        panic!("content passed for a header");
    };
    hunks.clone()
}

fn as_git_prints(old: &[&str], new: &[&str]) -> String {
    let mut diff = "diff --git a/file b/file\n--- a/file\n+++ b/file\n".to_owned();
    for group in group_diff_ops(capture_diff_slices(Algorithm::Myers, old, new), 3) {
        let changes: Vec<_> = group.iter().flat_map(|op| op.iter_changes(old, new)).collect();
        let old_start = changes.iter().find_map(|it| it.old_index()).map_or(0, |at| at + 1);
        let new_start = changes.iter().find_map(|it| it.new_index()).map_or(0, |at| at + 1);
        writeln!(diff, "@@ -{old_start} +{new_start} @@").unwrap();
        for change in changes {
            write!(diff, "{}{}", change.tag(), change.value()).unwrap();
            if !change.value().ends_with('\n') {
                diff += "\n\\ No newline at end of file\n";
            }
        }
    }
    diff
}
