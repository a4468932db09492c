//! Reads what a model plainly meant by its JSON, and refuses to guess the rest.
//!
//! Tool arguments and the submissions of the engine's roles are both read through this module.

use serde_json::{Map, Value};

/// Undoes the quoting of a value that was sent as JSON text: `"12"` for 12, or a whole array as a
/// string. Any other value is returned as it is.
pub fn unquoted(value: &Value) -> Value {
    value.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_else(|| value.clone())
}

/// An object whose fields may be in any letter case, and `null` where they are absent.
#[derive(Clone, Copy)]
pub struct Fields<'a>(&'a Map<String, Value>);

impl<'a> Fields<'a> {
    pub fn of(value: &'a Value) -> Result<Self, String> {
        value.as_object().map(Self).ok_or_else(|| "expected a JSON object".to_owned())
    }

    /// The fields that are not `null`, under their names as written.
    pub fn given(self) -> impl Iterator<Item = (&'a str, &'a Value)> {
        self.0
            .iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key.as_str(), value))
    }

    pub fn get(self, name: &str) -> Option<&'a Value> {
        self.given().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    /// The field as written, which may be empty.
    pub fn raw_text(self, name: &str) -> Option<&'a str> {
        self.get(name)?.as_str()
    }

    /// The trimmed field, unless it is blank.
    pub fn text(self, name: &str) -> Option<&'a str> {
        self.raw_text(name).map(str::trim).filter(|text| !text.is_empty())
    }

    pub fn required_text(self, name: &str) -> Result<&'a str, String> {
        self.text(name).ok_or_else(|| format!("`{name}` must be text, and not empty"))
    }

    /// `12`, `12.0`, `"12"`, `"L12"` and `"12-14"` all mean line 12.
    pub fn line(self, name: &str) -> Option<u32> {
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
    pub fn choice<T: Copy>(self, name: &str, choices: &[(&str, T)]) -> Result<T, String> {
        let given = self.text(name).unwrap_or_default();
        let chosen = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(given));
        chosen.map(|(_, value)| *value).ok_or_else(|| {
            let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
            format!("`{name}` must be one of: {}", words.join(", "))
        })
    }

    /// A list, also when it was sent as JSON text or as its only item.
    pub fn list(self, name: &str) -> Option<Vec<Value>> {
        let value = self.get(name)?;
        Some(match unquoted(value) {
            Value::Array(items) => items,
            _ => vec![value.clone()],
        })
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
