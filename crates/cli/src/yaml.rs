//! Values for the YAML files that shepherd writes from templates.

/// `text` as YAML reads it back. It may hold anything: commands contain folder names.
pub(crate) fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '.')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || " -_./=&".contains(c))
        && !text.ends_with(' ')
        && !text.eq_ignore_ascii_case("null");
    if is_plain { text.to_owned() } else { serde_json::Value::from(text).to_string() }
}
