//! Evaluates a workflow's `${{ }}` expressions, as far as that can be done without a runner.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use shepherd_text::pattern;

pub(super) const START: &str = "${{";
const END: &str = "}}";
/// Bounds the recursion.
const MOST_TOKENS: usize = 200;
/// Bounds what nested calls of `format` can build.
const LONGEST_TEXT: usize = 10_000;

static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"'(?:[^']|'')*'|-?[0-9][0-9.]*|[\w-]+|==|!=|&&|\|\||\S"));
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{\{|\}\}|\{([0-9]+)\}"));

/// `template` with each expression's value. `None` if `contexts` lacks one that it needs.
pub(super) fn filled(template: &str, contexts: &Value) -> Option<String> {
    filled_by(template, contexts, |_, value| Some(value))
}

/// The same, where `spell` is given the text so far and a value, and says what to write for it.
pub(super) fn filled_by(
    template: &str,
    contexts: &Value,
    mut spell: impl FnMut(&str, String) -> Option<String>,
) -> Option<String> {
    let (mut done, mut rest) = (String::new(), template);
    while let Some((before, opened)) = rest.split_once(START) {
        let (source, after) = opened.split_once(END)?;
        done += before;
        let spelled = spell(&done, text(&evaluate(source, contexts)?)?)?;
        done += &spelled;
        rest = after;
    }
    Some(done + rest)
}

/// Whether an `if` holds. Its braces are optional.
pub(super) fn holds(condition: &str, contexts: &Value) -> Option<bool> {
    let inner = condition.trim().strip_prefix(START).and_then(|it| it.strip_suffix(END));
    evaluate(inner.unwrap_or(condition), contexts).map(|value| is_true(&value))
}

/// A scalar as a runner writes it.
pub(super) fn text(value: &Value) -> Option<String> {
    match value {
        Value::Null => Some(String::new()),
        Value::String(text) => Some(text.clone()),
        Value::Number(number) if number.is_f64() => number.as_f64().map(|it| it.to_string()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        Value::Array(_) | Value::Object(_) => None,
    }
}

fn evaluate(source: &str, contexts: &Value) -> Option<Value> {
    let tokens = Vec::from_iter(TOKEN.find_iter(source).map(|token| token.as_str()));
    let mut parser = Parser { tokens: &tokens, contexts };
    let value = (tokens.len() <= MOST_TOKENS).then(|| parser.either())??;
    parser.tokens.is_empty().then_some(value)
}

/// Each method reads one level of precedence, and gives `None` for what it cannot tell.
struct Parser<'a> {
    tokens: &'a [&'a str],
    contexts: &'a Value,
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Option<&'a str> {
        self.tokens.split_off_first().copied()
    }

    fn takes(&mut self, token: &str) -> bool {
        self.tokens.first() == Some(&token) && self.next().is_some()
    }

    fn either(&mut self) -> Option<Value> {
        let mut value = self.both()?;
        while self.takes("||") {
            let other = self.both()?;
            value = if is_true(&value) { value } else { other };
        }
        Some(value)
    }

    fn both(&mut self) -> Option<Value> {
        let mut value = self.comparison()?;
        while self.takes("&&") {
            let other = self.comparison()?;
            value = if is_true(&value) { other } else { value };
        }
        Some(value)
    }

    fn comparison(&mut self) -> Option<Value> {
        let left = self.operand()?;
        let wants_equal = self.takes("==");
        if !wants_equal && !self.takes("!=") {
            return Some(left);
        }
        Some((are_equal(&left, &self.operand()?) == wants_equal).into())
    }

    fn operand(&mut self) -> Option<Value> {
        let token = self.next()?;
        if let Some(quoted) = token.strip_prefix('\'') {
            return Some(quoted.strip_suffix('\'')?.replace("''", "'").into());
        }
        match token {
            "!" => Some((!is_true(&self.operand()?)).into()),
            "(" => self.either().filter(|_| self.takes(")")),
            _ if self.takes("(") => self.call(token),
            // A number, `true`, `false` or `null`.
            _ => serde_json::from_str(token).ok().or_else(|| self.property(token)),
        }
    }

    fn property(&mut self, context: &str) -> Option<Value> {
        let mut value = member(self.contexts, context)?;
        loop {
            let key = if self.takes(".") {
                self.next().filter(|key| *key != "*")?.to_owned()
            } else if self.takes("[") {
                text(&self.either().filter(|_| self.takes("]"))?)?
            } else {
                return Some(value.clone());
            };
            // Only the matrix is known in full. A step may add a variable.
            let absent = context.eq_ignore_ascii_case("matrix").then_some(&Value::Null);
            value = member(value, &key).or(absent)?;
        }
    }

    fn call(&mut self, function: &str) -> Option<Value> {
        let mut arguments = Vec::new();
        while !self.takes(")") {
            arguments.push(text(&self.either()?)?);
            self.takes(",");
        }
        let lower = Vec::from_iter(arguments.iter().map(|it| it.to_lowercase()));
        Some(match (function.to_ascii_lowercase().as_str(), &lower[..]) {
            ("always" | "success", []) => true.into(),
            ("cancelled" | "failure", []) => false.into(),
            ("contains", [whole, part]) => whole.contains(part).into(),
            ("startswith", [whole, part]) => whole.starts_with(part).into(),
            ("endswith", [whole, part]) => whole.ends_with(part).into(),
            ("format", _) => formatted(arguments.first()?, &arguments[1..])?.into(),
            _ => return None,
        })
    }
}

fn formatted(template: &str, values: &[String]) -> Option<String> {
    let (mut done, mut from) = (String::new(), 0);
    for found in PLACEHOLDER.captures_iter(template) {
        let whole = found.get(0)?;
        done += &template[from..whole.start()];
        done += match found.get(1) {
            Some(number) => values.get(number.as_str().parse::<usize>().ok()?)?,
            None => &whole.as_str()[1..],
        };
        from = (done.len() <= LONGEST_TEXT).then_some(whole.end())?;
    }
    Some(done + &template[from..])
}

fn member<'v>(value: &'v Value, key: &str) -> Option<&'v Value> {
    match value {
        Value::Array(items) => items.get(key.parse::<usize>().ok()?),
        _ => value.as_object()?.iter().find(|it| it.0.eq_ignore_ascii_case(key)).map(|it| it.1),
    }
}

fn is_true(value: &Value) -> bool {
    match value {
        Value::String(text) => !text.is_empty(),
        _ => number(value) != Some(0.0),
    }
}

/// Two texts are compared in any case, and anything else as numbers.
fn are_equal(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::String(left), Value::String(right)) => left.eq_ignore_ascii_case(right),
        _ => number(left).is_some_and(|left| Some(left) == number(right)),
    }
}

fn number(value: &Value) -> Option<f64> {
    match value {
        Value::Null => Some(0.0),
        Value::Bool(flag) => Some(f64::from(u8::from(*flag))),
        Value::String(text) if text.is_empty() => Some(0.0),
        Value::String(text) => text.trim().parse().ok(),
        _ => value.as_f64(),
    }
}
