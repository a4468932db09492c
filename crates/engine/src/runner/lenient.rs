//! Reads what a model plainly meant, and refuses to guess the rest.

use serde_json::{Map, Value};

/// An object whose fields may be in any letter case, and `null` where they are absent.
#[derive(Clone, Copy)]
pub(crate) struct Fields<'a>(&'a Map<String, Value>);

impl<'a> Fields<'a> {
    pub(crate) fn of(value: &'a Value) -> Result<Self, String> {
        value.as_object().map(Self).ok_or_else(|| "expected a JSON object".to_owned())
    }

    pub(crate) fn get(self, name: &str) -> Option<&'a Value> {
        self.0
            .iter()
            .find(|(key, value)| key.eq_ignore_ascii_case(name) && !value.is_null())
            .map(|(_, value)| value)
    }

    /// The field as written, which may be empty.
    pub(crate) fn raw_text(self, name: &str) -> Option<&'a str> {
        self.get(name)?.as_str()
    }

    /// The trimmed field, unless it is blank.
    pub(crate) fn text(self, name: &str) -> Option<&'a str> {
        self.raw_text(name).map(str::trim).filter(|text| !text.is_empty())
    }

    pub(crate) fn required_text(self, name: &str) -> Result<&'a str, String> {
        self.text(name).ok_or_else(|| format!("`{name}` must be text, and not empty"))
    }

    /// `12`, `12.0`, `"12"`, `"L12"` and `"12-14"` all mean line 12.
    pub(crate) fn line(self, name: &str) -> Option<u32> {
        let value = self.get(name)?;
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let digits = text
            .trim()
            .trim_start_matches(['L', 'l'])
            .split(|c: char| !c.is_ascii_digit())
            .next()?;
        digits.parse().ok().filter(|line| *line > 0)
    }

    /// One of `choices`, in any letter case.
    pub(crate) fn choice<T: Copy>(self, name: &str, choices: &[(&str, T)]) -> Result<T, String> {
        let given = self.text(name).unwrap_or_default();
        let chosen = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(given));
        chosen.map(|(_, value)| *value).ok_or_else(|| {
            let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
            format!("`{name}` must be one of: {}", words.join(", "))
        })
    }

    /// A list, also when it was sent as JSON text or as its only item.
    pub(crate) fn list(self, name: &str) -> Option<Vec<Value>> {
        match self.get(name)? {
            Value::Array(items) => Some(items.clone()),
            Value::String(text) => {
                serde_json::from_str(text).ok().or_else(|| Some(vec![Value::from(text.as_str())]))
            }
            item => Some(vec![item.clone()]),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_line_is_read_however_it_is_written() {
        let line = |value: Value| Fields::of(&json!({ "Line": value })).unwrap().line("line");
        for twelve in [json!(12), json!(12.0), json!("12"), json!(" L12"), json!("12-14")] {
            assert_eq!(line(twelve), Some(12));
        }
        for none in [json!(null), json!(0), json!(-3), json!("top"), json!(99_999_999_999_u64)] {
            assert_eq!(line(none), None);
        }
    }
}
