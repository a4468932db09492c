//! Keeps a file's line endings through a fix.
//!
//! Git's settings would not do: they allow either ending on disk, even both in one file, and a
//! checkout would flip lines that the fix never touched.

use bstr::ByteSlice;
use similar::{Algorithm, DiffOp, capture_diff_slices};

/// `new` with the line endings that `old` has on disk, if nothing else differs there. A changed
/// line ends as the one in its place did.
pub(super) fn in_same_style(old: &[u8], on_disk: &[u8], new: Vec<u8>) -> Option<Vec<u8>> {
    if on_disk == old {
        return Some(new);
    }
    if !on_disk.lines().eq(old.lines()) {
        return None;
    }
    let [old, on_disk, new] =
        [old, on_disk, &new].map(|text| text.lines_with_terminator().collect::<Vec<_>>());
    let mut styled = Vec::new();
    for step in capture_diff_slices(Algorithm::Myers, &old, &new) {
        if let DiffOp::Equal { .. } = step {
            styled.extend(on_disk[step.old_range()].concat());
            continue;
        }
        for (offset, line) in new[step.new_range()].iter().enumerate() {
            let up_to = (step.old_range().start + offset + 1).min(step.old_range().end.max(1));
            let model = on_disk.iter().take(up_to).rfind(|line| line.ends_with(b"\n"));
            let wants_crlf = model.is_some_and(|line| line.ends_with(b"\r\n"));
            match line.strip_suffix(b"\n").filter(|text| wants_crlf && !text.ends_with(b"\r")) {
                Some(text) => styled.extend([text, b"\r\n"].concat()),
                None => styled.extend(*line),
            }
        }
    }
    Some(styled)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn untouched_lines_keep_their_bytes_and_changed_ones_follow_their_place() {
        for (on_disk, new, expected) in [
            ("a\r\nb\r\nc\n", "a\nB\nc\n", "a\r\nB\r\nc\n"),
            ("a\nb\r\nc\n", "A\nB\nC\nd\n", "A\nB\r\nC\nd\n"),
            ("a\r\nb\nc\r\n", "top\na\nc\nend\n", "top\r\na\r\nc\r\nend\r\n"),
            ("a\r\nb", "a\nb\nc", "a\r\nb\r\nc"),
        ] {
            let old = on_disk.replace('\r', "");
            let styled = in_same_style(old.as_bytes(), on_disk.as_bytes(), new.into());
            assert_eq!(styled.unwrap().as_bstr(), expected);
        }
        assert_eq!(in_same_style(b"$Id$\n", b"$Id: 1 $\r\n", b"x\n".into()), None);
    }
}
