//! Where the security lens runs, whatever the router says.

use crate::quote::is_comment;

/// Whole words of a path.
const RISKY_WORDS: [&str; 36] = [
    "acl",
    "admin",
    "auth",
    "authn",
    "authz",
    "billing",
    "cert",
    "certs",
    "cookie",
    "cookies",
    "cors",
    "crypto",
    "csrf",
    "dockerfile",
    "iam",
    "jwt",
    "login",
    "middleware",
    "oauth",
    "oidc",
    "payment",
    "payments",
    "rbac",
    "saml",
    "sandbox",
    "secret",
    "secrets",
    "security",
    "session",
    "sessions",
    "ssl",
    "sudoers",
    "tf",
    "tls",
    "upload",
    "webhook",
];
const RISKY_PATH_PARTS: [&str; 12] = [
    "authentic",
    "authoriz",
    "authoris",
    "credential",
    "encrypt",
    "password",
    "permission",
    "sanitiz",
    ".github/workflows/",
    ".gitea/workflows/",
    ".gitlab-ci",
    ".shepherd/",
];

/// Calls, matched from the start of a name: `eval(` but not `retrieval(`.
const RISKY_CALLS: [&str; 13] = [
    "eval(",
    "exec(",
    "execsync(",
    "execute(",
    "system(",
    "popen(",
    "spawn(",
    "chmod(",
    "md5(",
    "sha1(",
    "redirect(",
    "extractall(",
    "unserialize(",
];
const RISKY_TEXT: [&str; 52] = [
    // Commands and code built at run time.
    "subprocess",
    "shell=true",
    "child_process",
    "command::new",
    "exec.command",
    "new function(",
    "| sh",
    "| bash",
    // Queries and markup.
    "select * ",
    "insert into ",
    "delete from ",
    "drop table",
    " where ",
    ".raw(",
    "innerhtml",
    "mark_safe",
    "template.html(",
    "document.write(",
    // Deserialising, and memory.
    "pickle.load",
    "yaml.load(",
    "marshal.load",
    "objectinputstream",
    "unsafe {",
    "unsafe fn",
    "unsafe.pointer",
    "strcpy(",
    "memcpy(",
    // Transport and cryptography.
    "verify=false",
    "insecure",
    "rejectunauthorized",
    "danger_accept",
    "encrypt",
    "decrypt",
    "hmac",
    "cipher",
    // Identity and access.
    "password",
    "secret",
    "api_key",
    "apikey",
    "access_token",
    "bearer",
    "jwt",
    "csrf",
    "cookie",
    "authenticat",
    "authoriz",
    "permission",
    "is_admin",
    "isadmin",
    "login_required",
    "allow-origin",
    "sanitiz",
];
const PROSE_ENDINGS: [&str; 4] = [".md", ".rst", ".txt", ".adoc"];

/// `changed_lines` are those added and those removed: taking a check away is as risky as adding a sink.
pub fn is_risky<'a>(path: &str, changed_lines: impl Iterator<Item = &'a str>) -> bool {
    let lower_path = path.to_ascii_lowercase();
    if PROSE_ENDINGS.iter().any(|ending| lower_path.ends_with(ending)) {
        return false;
    }
    if RISKY_PATH_PARTS.iter().any(|part| lower_path.contains(part))
        || words(path).iter().any(|word| RISKY_WORDS.contains(&word.as_str()))
    {
        return true;
    }
    let code = changed_lines
        .filter(|line| !is_comment(line))
        .collect::<Vec<_>>()
        .join("\n")
        .to_ascii_lowercase();
    let starts_a_name =
        |(at, _): (usize, &str)| !code[..at].ends_with(|c: char| c.is_alphanumeric());
    RISKY_TEXT.iter().any(|text| code.contains(text))
        || RISKY_CALLS.iter().any(|call| code.match_indices(call).any(starts_a_name))
}

/// Splits at punctuation and at camel-case humps, in lower case.
pub fn words(name: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut after_lower = false;
    for c in name.chars() {
        if !c.is_alphabetic() || (after_lower && c.is_uppercase()) {
            words.push(String::new());
        }
        if let Some(word) = words.last_mut().filter(|_| c.is_alphabetic()) {
            word.extend(c.to_lowercase());
        }
        after_lower = c.is_lowercase();
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn risk_is_told_from_whole_words_of_a_path() {
        for path in [
            "src/auth/user.rs",
            "web/LoginForm.tsx",
            "oauth2.go",
            ".github/workflows/ci.yml",
            "infra/db.tf",
        ] {
            assert!(is_risky(path, [].into_iter()), "{path}");
        }
        for path in ["src/author.rs", "src/oracle.py", "docs/auth.md"] {
            assert!(!is_risky(path, [].into_iter()), "{path}");
        }
    }

    #[test]
    fn risk_is_told_from_changed_code() {
        let risky = |line| is_risky("app.py", [line].into_iter());
        assert!(risky("os.system(name)"));
        assert!(risky(r#"q = f"SELECT id FROM users WHERE name = '{name}'""#));
        assert!(risky("if not user.is_admin: abort(403)"));
        assert!(!risky("docs = retrieval(query)"));
        assert!(!risky("# this is where the password goes"));
    }
}
