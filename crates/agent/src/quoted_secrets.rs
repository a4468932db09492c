//! Masking a secret or denied file where other text quotes it: in a diff, or in `grep`'s output.
//!
//! The sandbox hides such a file, but not the copy that git holds, and its values need not look
//! like keys.

use std::path::Path;

use shepherd_secrets::{is_secret_file, mask_secret_file};

/// `is_denied` names further files, by their path from the root.
pub(crate) fn withhold(text: &str, is_denied: impl Fn(&Path) -> bool) -> String {
    let is_withheld =
        |path: &str| is_secret_file(path) || is_denied(Path::new(path.trim_start_matches("./")));
    let mut shown = String::with_capacity(text.len());
    let (mut is_secret, mut in_hunk) = (false, false);
    for line in text.split_inclusive('\n') {
        in_hunk &= line.starts_with([' ', '+', '-', '@', '\\', '\r', '\n']);
        if let Some(paths) = line.strip_prefix("diff ") {
            is_secret = paths.split_whitespace().map(|path| path.trim_matches('"')).any(|path| {
                is_withheld(path) || path.split_once('/').is_some_and(|(_, path)| is_withheld(path))
            });
        }
        let kept = if is_secret && line.starts_with("@@") {
            in_hunk = true;
            // Git ends a hunk's header with a line of the file.
            line.find(" @@").map(|at| at + " @@".len())
        } else if in_hunk {
            line.starts_with([' ', '+', '-']).then_some(1)
        } else {
            after_secret_path(line, &is_withheld).or_else(|| {
                // `git grep` puts the revision first.
                let (revision, rest) = line.split_once(':').filter(|(r, _)| !r.contains(' '))?;
                Some(revision.len() + 1 + after_secret_path(rest, &is_withheld)?)
            })
        };
        let (kept, quoted) = line.split_at(kept.unwrap_or(line.len()));
        shown.extend([kept, &mask_secret_file(quoted)]);
    }
    shown
}

/// Where the text starts in `.env:text` or `.env:3:text`. A message has a space after its colon.
fn after_secret_path(line: &str, is_withheld: &dyn Fn(&str) -> bool) -> Option<usize> {
    let (path, rest) = line.split_once(':')?;
    if path.contains(' ') || rest.starts_with(' ') || !is_withheld(path) {
        return None;
    }
    let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let text = rest.split_once(':').filter(|(number, _)| is_number(number));
    Some(line.len() - text.map_or(rest, |(_, text)| text).len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_files_lines_are_masked_and_the_rest_stay() {
        let text = "diff --git a/.env b/.env\n--- a/.env\n+++ b/.env\n@@ -5 +5 @@ A=hidden\n \
                    B=hidden\n-C=hidden\n+C=hidden\ndiff --git a/a.sh b/a.sh\n@@ -1 +1 @@\n+D=shown\n\
                    ./.env:3:E=hidden\n.env:F=hidden\nHEAD~2:.env:H=hidden\n\
                    .env.example:G=shown\n.env: shown is missing";
        let shown = withhold(text, |_| false);
        assert!(!shown.contains("hidden"), "{shown}");
        assert_eq!(shown.matches("shown").count(), 3, "{shown}");
        assert!(shown.contains("+++ b/.env\n") && shown.contains("./.env:3:E="), "{shown}");
    }
}
