//! Properties of masking: no secret survives it, whatever text stands around the secret.

use shepherd_fuzz::{Inputs, parts, target};

use crate::{Masker, find_credentials, mask_secret_file};

const KNOWN: &str = "sword-fish-7";
// In two parts, so that this file holds no credential.
const TOKEN: &str = concat!("ghp", "_aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6");
const KEY_HEADER: &str = concat!("-----BEGIN ", "PRIVATE KEY-----\n");
const KEY_LINE: &str = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7\n";

target!(
    fuzz_secrets,
    |input| {
        let [before, after] = parts(input);
        credentials_are_in_order_and_apart(&before);
        no_secret_survives_between(&before, &after);
    },
    Inputs {
        seeds: &[
            &format!("{KEY_HEADER}{KEY_LINE}\x1f{KEY_LINE}-----END PRIVATE KEY-----\n"),
            "api_key = \"\x1f\"\r\nurl: https://me:\x1f@host/é",
            "[section]\nexport A='one\ntwo'\n# \x1f",
        ],
        words: &[
            "\n",
            "\r\n",
            " ",
            "\x1f",
            "=",
            ": ",
            "\"",
            "'",
            "\\n",
            "é",
            "://",
            "@",
            ".",
            "sk-",
            "eyJ",
            "AKIA",
            "password",
            "token",
            "Bearer ",
            "example",
            "q7Zx91Lm",
            "--END",
            "<password>",
            "</",
            "kind: Secret\ndata:\n  ",
            "mysql -p",
            "_KEY",
            "', '",
            "value=",
            KEY_HEADER,
            KEY_LINE,
        ],
    }
);

fn credentials_are_in_order_and_apart(text: &str) {
    let mut read_up_to = 0;
    for credential in find_credentials(text) {
        assert!(read_up_to <= credential.range.start);
        read_up_to = credential.range.end;
        assert!(text.get(credential.range).is_some_and(|secret| !secret.is_empty()));
    }
}

fn no_secret_survives_between(before: &str, after: &str) {
    let newlines = |text: &str| text.matches('\n').count();
    for secret in [KNOWN, TOKEN] {
        if before.contains(secret) || after.contains(secret) {
            continue;
        }
        let text = format!("{before} {secret} {after}");
        let masked = Masker::new([KNOWN]).mask(&text);
        assert!(!masked.contains(secret), "{masked}");
        assert_eq!(newlines(&masked), newlines(&text));

        let file = format!("{before}\nNAME={secret}\n{after}");
        let masked = mask_secret_file(&file);
        assert!(!masked.contains(secret), "{masked}");
        assert_eq!(newlines(&masked), newlines(&file));
    }
}
