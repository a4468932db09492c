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
        let (mut data, mut block) = (None, None);
        for line in lines {
            let is_below = |above: &usize| depth(line) > *above || line.trim().is_empty();
            (data, block) = (data.filter(is_below), block.filter(is_below));
            let value = match entry(line) {
                _ if block.is_some() => line.trim(),
                Some(("data" | "stringData", "" | "{")) if depths.contains(&depth(line)) => {
                    data = Some(depth(line));
                    ""
                }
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

fn depth(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '-', '+']).len()
}

fn entry(line: &str) -> Option<(&str, &str)> {
    let (key, value) =
        line[depth(line)..].split_once(':').filter(|(key, _)| !key.starts_with('#'))?;
    Some((key.trim_matches('"'), value.trim().trim_end_matches(',').trim_matches(['"', '\''])))
}
