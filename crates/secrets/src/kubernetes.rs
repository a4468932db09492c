//! The values of a Kubernetes Secret, whatever they are called.

use crate::credential::{Credential, CredentialKind, is_interpolated, is_placeholder};

/// In YAML, and in JSON with a key on each line, as `kubectl` prints both.
pub(crate) fn find(text: &str) -> Vec<Credential> {
    let mut found = Vec::new();
    if !text.contains("Secret") {
        return found;
    }
    let mut offset = 0;
    for document in text.split_inclusive("\n---") {
        let lines = document.split_inclusive('\n');
        // A `roleRef` or a list of resources may name the kind too, but has no data beside it.
        let kinds = lines.clone().filter(|line| entry(line) == Some(("kind", "Secret")));
        let depths: Vec<_> = kinds.map(depth).collect();
        let (mut data, mut block, mut is_in_braces) = (None, None, false);
        for line in lines {
            let is_below = |above: &usize| depth(line) > *above || line.trim().is_empty();
            (data, block) = (data.filter(is_below), block.filter(is_below));
            let value = match entry(line) {
                _ if block.is_some() => line.trim(),
                Some(("data" | "stringData", value)) if depths.contains(&depth(line)) => {
                    (data, is_in_braces) = (Some(depth(line)), value == "{");
                    // YAML's `{key: value}` on one line.
                    value
                        .strip_prefix('{')
                        .and_then(|it| it.strip_suffix('}'))
                        .unwrap_or_default()
                        .trim()
                }
                // In a program, only a string is a value.
                Some((_, value)) if is_in_braces && !is_one_string(line, value) => "",
                Some((_, value)) if data.is_some() && value.starts_with(['|', '>']) => {
                    block = Some(depth(line));
                    ""
                }
                Some((_, value)) if data.is_some() => value,
                _ => "",
            };
            let is_filled_in =
                is_interpolated(value) || is_placeholder(value) || value.starts_with("ENC[");
            if let Some(at) = line.rfind(value).filter(|_| value.len() >= 4 && !is_filled_in) {
                let range = offset + at..offset + at + value.len();
                found.push(Credential { kind: CredentialKind::Possible, range });
            }
            offset += line.len();
        }
    }
    found
}

fn is_one_string(line: &str, value: &str) -> bool {
    let is_quoted =
        |quote: &char| line.contains(&format!("{quote}{value}{quote}")) && !value.contains(*quote);
    ['"', '\''].iter().any(is_quoted)
}

fn depth(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '-', '+']).len()
}

fn entry(line: &str) -> Option<(&str, &str)> {
    let (key, value) =
        line[depth(line)..].split_once(':').filter(|(key, _)| !key.starts_with('#'))?;
    let value =
        value.split_once(" #").filter(|_| !value.contains(['"', '\''])).map_or(value, |it| it.0);
    Some((key.trim_matches('"'), value.trim().trim_end_matches(',').trim_matches(['"', '\''])))
}
