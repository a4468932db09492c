//! Wording that reports and prompts share.

/// "1 file", "2 files", "2 matches".
pub fn count(number: usize, noun: &str) -> String {
    let ending = match (number, noun.ends_with("ch")) {
        (1, _) => "",
        (_, true) => "es",
        (_, false) => "s",
    };
    format!("{number} {noun}{ending}")
}

/// The words of `text`, with one space for each run of white space and control characters.
pub fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// The first few names, and how many more there are.
pub fn some_of(names: &[String]) -> String {
    const SHOWN: usize = 3;
    match names.split_at_checked(SHOWN) {
        Some((shown, rest)) if rest.len() > 1 => {
            format!("{} and {} more", shown.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}

/// At most `limit` characters, marked if cut.
pub fn shorten(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", text[..end].trim_end()),
        None => text.to_owned(),
    }
}

/// The last `limit` characters, marked if cut.
pub fn ending(text: &str, limit: usize) -> String {
    let text = text.trim_end();
    match text.char_indices().rev().nth(limit) {
        Some((at, last_cut)) => format!("…{}", &text[at + last_cut.len_utf8()..]),
        None => text.to_owned(),
    }
}

/// Outside text for a prompt. With a mark on each line, none can pass for one of our headings.
pub fn quoted(text: &str) -> String {
    text.lines().map(|line| format!("> {line}\n")).collect()
}
