//! Which names a piece of code uses. It may be an outline, or a grammar's shape.

use std::collections::HashSet;

use shepherd_code::identifiers;
use shepherd_code::syntax::Shape;

use super::forms::lists;

/// The names in `code`, without those in comments and strings.
pub(crate) fn names_of<'s, 'a>(code: &'s Shape<'a>) -> impl Iterator<Item = &'a str> + use<'s, 'a> {
    code.all().filter(|it| is_code_token(it)).flat_map(|it| identifiers(it.text))
}

/// Those of them that a new definition could take over, which `b` in `a.b` is not.
pub(crate) fn free_names<'a>(code: &Shape<'a>) -> impl Iterator<Item = &'a str> + use<'a> {
    let tokens: Vec<_> = code.all().filter(|it| is_code_token(it)).map(|it| it.text).collect();
    let is_member = |at: usize| match tokens[..at] {
        [.., owner, "." | "->" | "?." | "\\"] => !lists("self this $this", owner),
        _ => false,
    };
    let free = (0..tokens.len()).filter(|at| !is_member(*at));
    free.flat_map(|at| identifiers(tokens[at])).collect::<Vec<_>>().into_iter()
}

/// The names that an outline calls or defines as functions, but for members of other objects.
pub(crate) fn called_names<'a>(outline: &Shape<'a>) -> HashSet<&'a str> {
    let mut names = HashSet::new();
    for row in outline.all() {
        for (at, pair) in row.parts.windows(2).enumerate() {
            let is_called = matches!(pair[1].kind, "arguments" | "lines") || pair[1].text == "<";
            let is_member =
                owner(&row.parts[..at]).is_some_and(|it| !lists("self this static", it));
            if pair[0].parts.is_empty() && is_called && !is_member {
                names.extend(identifiers(pair[0].text));
            }
        }
    }
    names
}

/// The name before the `.` that `before` ends with.
pub(super) fn owner<'a>(before: &[Shape<'a>]) -> Option<&'a str> {
    let (sign, rest) = before.split_last()?;
    let owner = rest.iter().rfind(|it| it.kind != "arguments").map_or("", |it| it.text);
    lists(". -> ::", sign.text).then_some(owner)
}

/// The names that `tokens` read before they set them.
pub(super) fn read_names<'a>(tokens: &[&Shape<'a>]) -> HashSet<&'a str> {
    let (mut read, mut set) = (HashSet::new(), HashSet::new());
    for line in tokens.chunk_by(|a, b| a.line == b.line) {
        let sign = line.iter().position(|it| matches!(it.text, "=" | ":="));
        let is_plain = |at: &usize| {
            line[..*at]
                .iter()
                .all(|it| it.text.contains(char::is_alphabetic) || lists("$ , _ *", it.text))
        };
        let (left, right) = line.split_at(sign.filter(is_plain).unwrap_or(0));
        read.extend(
            right.iter().flat_map(|it| identifiers(it.text)).filter(|it| !set.contains(it)),
        );
        set.extend(left.iter().flat_map(|it| identifiers(it.text)));
    }
    read
}

/// A string may name a variable, as `"$a"` does.
pub(super) fn is_code_token(shape: &Shape) -> bool {
    let holds_code = || shape.text.contains('$') || shape.text.contains("#{");
    shape.parts.is_empty() && (!matches!(shape.kind, "string" | "verbatim") || holds_code())
}
