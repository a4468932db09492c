//! No server runs in these tests: signing must need no call.

use serde_json::json;
use shepherd_forge::Forge;

use crate::fixture::{connect_to, impatient};

const HOST: &str = "127.0.0.1";

/// Of pull 1 and payload "23", computed with Python's `hmac`. Later releases must accept it.
const SIGNATURE: &str = "958628fe9bbe0a76a9fffc8f4e43caec8abf58a5de52f3f7e1cdacc5f0066028";

fn forge(kind: &str, host: &str, repository: &str, token: &str) -> Forge {
    let config = json!({ host: { "kind": kind, "tokenEnv": "TOKEN" } });
    connect_to(config, &format!("https://{host}/{repository}.git"), token, impatient())
}

fn gitea() -> Forge {
    forge("gitea", HOST, "acme/app", "token")
}

#[test]
fn a_later_run_accepts_the_signature_however_it_spells_the_repository() {
    assert_eq!(gitea().sign(1, "23").as_deref(), Some(SIGNATURE));
    assert!(gitea().is_authentic(1, "23", Some(SIGNATURE)));
    assert!(forge("gitea", HOST, "Acme/App", "token").is_authentic(1, "23", Some(SIGNATURE)));
}

#[test]
fn a_signature_holds_for_one_payload_pull_repository_host_and_token() {
    for (pull, payload) in [(1, "24"), (1, ""), (2, "23"), (12, "3")] {
        assert!(!gitea().is_authentic(pull, payload, Some(SIGNATURE)), "{pull} {payload}");
    }
    for (host, repository, token) in [
        ("127.0.0.2", "acme/app", "token"),
        (HOST, "other/app", "token"),
        (HOST, "acme/other", "token"),
        (HOST, "acme/app", "other"),
    ] {
        let other = forge("gitea", host, repository, token);
        assert!(!other.is_authentic(1, "23", Some(SIGNATURE)), "{host} {repository} {token}");
    }
}

#[test]
fn a_missing_cut_or_malformed_signature_is_not_authentic() {
    assert!(!gitea().is_authentic(1, "23", None));
    for signature in ["", &SIGNATURE[..62], &SIGNATURE[..63], &format!("{SIGNATURE}00"), "é"] {
        assert!(!gitea().is_authentic(1, "23", Some(signature)), "{signature}");
    }
}

#[test]
fn github_needs_no_signature() {
    let github = forge("github", HOST, "acme/app", "token");
    assert_eq!(github.sign(1, "23"), None);
    assert!(github.is_authentic(1, "23", None));
    assert!(github.is_authentic(1, "23", Some("wrong")));
}
