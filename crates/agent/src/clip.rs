//! Bounding text.

/// The start and end of `text` in about `limit` bytes, with a line in place of the rest.
pub(crate) fn middle(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let start = &text[..text.floor_char_boundary(limit / 2)];
    let end = &text[text.ceil_char_boundary(text.len() - limit / 2)..];
    // Whole lines read better, unless that would cost most of what is kept.
    let start = start
        .rsplit_once('\n')
        .map(|(whole, _)| whole)
        .filter(|w| w.len() > limit / 4)
        .unwrap_or(start);
    let end =
        end.split_once('\n').map(|(_, whole)| whole).filter(|w| w.len() > limit / 4).unwrap_or(end);
    format!("{start}\n[... {} bytes omitted ...]\n{end}", text.len() - start.len() - end.len())
}

/// The first line of `text`, in at most `limit` characters and an ellipsis.
pub(crate) fn line(text: &str, limit: usize) -> String {
    let text = text.trim_end();
    let first: String = text.chars().take_while(|char| *char != '\n').take(limit).collect();
    if first.len() < text.len() { format!("{first}…") } else { first }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ends_survive_at_any_limit() {
        assert_eq!(
            middle("one\ntwo\nthree\nfour\nfive", 20),
            "one\ntwo\n[... 7 bytes omitted ...]\nfour\nfive"
        );
        let text = "é".repeat(50);
        for limit in 4..100 {
            let clipped = middle(&text, limit);
            assert!(
                clipped.starts_with('é') && clipped.ends_with('é') && clipped.contains("omitted")
            );
        }
    }
}
