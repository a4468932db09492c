//! Reads git's config files, just far enough to pick out settings and take out credentials.
//! Asking git would cost more than the rest of a sandboxed command.

use crate::credentials;

/// One line, joined with those that continue it.
struct Line {
    /// The section that the line is in, in lower case and without its subsection.
    section: String,
    /// The `[...]` that starts the line, if any.
    header: String,
    /// In lower case; empty if the line sets nothing.
    key: String,
    /// As written, with its quotes and any comment.
    value: String,
    /// Everything after the header.
    body: String,
}

fn lines(text: &str) -> Vec<Line> {
    let joined = text.trim_start_matches('\u{feff}').replace("\\\r\n", "").replace("\\\n", "");
    let mut section = String::new();
    let parse = |line: &str| {
        let line = line.trim();
        let header_end =
            line.find("\"]").map(|at| at + 2).or_else(|| line.find(']').map(|at| at + 1));
        let (header, body) =
            line.split_at(header_end.filter(|_| line.starts_with('[')).unwrap_or(0));
        if let Some(name) =
            header.strip_prefix('[').and_then(|rest| rest.split([' ', '.', ']']).next())
        {
            section = name.to_ascii_lowercase();
        }
        let body = body.trim();
        let setting = body.split_once('=').filter(|_| !body.starts_with(['#', ';']));
        let (key, value) = setting.unwrap_or_default();
        Line {
            section: section.clone(),
            header: header.to_owned(),
            key: key.trim().to_ascii_lowercase(),
            value: value.trim().to_owned(),
            body: body.to_owned(),
        }
    };
    joined.lines().map(parse).collect()
}

/// Each value of `section.key`, without quotes or comment. Both names are in lower case.
pub(super) fn values(text: &str, section: &str, key: &str) -> Vec<String> {
    let matching =
        lines(text).into_iter().filter(|line| line.section == section && line.key == key);
    matching.map(|line| unquote(&line.value)).collect()
}

/// A line of config that sets `section.key`.
pub(super) fn setting(section: &str, key: &str, value: &str) -> String {
    let escaped = value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    format!("[{section}]\n\t{key} = \"{escaped}\"\n")
}

fn unquote(value: &str) -> String {
    let mut plain = String::new();
    let mut is_quoted = false;
    let mut characters = value.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => is_quoted = !is_quoted,
            '\\' => plain.extend(characters.next()),
            '#' | ';' if !is_quoted => break,
            _ => plain.push(character),
        }
    }
    plain.trim_end().to_owned()
}

/// The config without its credentials, or `None` if it has none.
pub(super) fn without_credentials(text: &str) -> Option<String> {
    let mut cleaned = String::new();
    let mut found = false;
    for line in lines(text) {
        // A helper's script may spell out a password; one that names a variable does not.
        let is_inline_helper = line.section == "credential"
            && line.value.contains("password=")
            && !line.value.contains('$');
        let is_secret =
            credentials::is_name(&line.key) && !is_switch(&line.value) && line.key != "askpass";
        let drop_body = is_inline_helper || is_secret || credentials::is_in_comment(&line.body);
        let kept = format!("{}\t{}\n", line.header, if drop_body { "" } else { &line.body });
        found |= drop_body || credentials::is_in_url(&kept);
        cleaned.push_str(&credentials::remove_from_urls(&kept));
    }
    found.then_some(cleaned)
}

fn is_switch(value: &str) -> bool {
    ["", "true", "false", "warn", "die", "allow"].contains(&value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_credential_is_taken_out() {
        for secret in [
            "[remote \"origin\"]\n\turl = https://me:hunter2@host/r.git",
            "[remote \"origin\"]\r\n\turl = https://me:\\\r\nhunter2@host/r.git",
            "[url \"https://me:hunter2@host/\"]\n\tinsteadOf = https://host/",
            "[http \"https://host/\"] extraHeader = AUTHORIZATION: basic hunter2",
            "[credential]\n\thelper = \"!f() { echo password=hunter2; }; f\"",
            "[github]\n\ttoken = hunter2",
            "[sendemail]\n\tsmtpPass = hunter2",
            "# url = https://me:hunter2@host/r.git",
        ] {
            let cleaned =
                without_credentials(&format!("[core]\n\tbare = false\n{secret}\n")).unwrap();
            assert!(!cleaned.contains("hunter2"), "{cleaned}");
            assert_eq!(values(&cleaned, "core", "bare"), ["false"]);
        }
    }

    #[test]
    fn an_ordinary_config_has_none() {
        let config = "[remote \"origin\"]\nurl = https://me@host/token.git\n[branch \"fix-token\"]\n\
            merge = refs/heads/fix-token\n[credential]\nhelper = store\n[user]\nsigningKey = ABC\n\
            [transfer]\ncredentialsInUrl = die\n";
        assert_eq!(without_credentials(config), None);
    }

    #[test]
    fn values_survive_quotes_comments_and_a_byte_order_mark() {
        let config = "\u{feff}[User]\r\n\tName = \"A \\\"B\\\" #1\" ; me\r\n";
        assert_eq!(values(config, "user", "name"), ["A \"B\" #1"]);
        assert_eq!(values(&setting("user", "name", "A \"B\" #1"), "user", "name"), ["A \"B\" #1"]);
    }
}
