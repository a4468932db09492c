//! Keys that announce their issuer with a prefix.

use crate::credential::{Credential, CredentialKind, is_placeholder, run_length};

#[derive(Clone, Copy)]
enum Body {
    /// Letters and digits.
    Plain,
    /// Exactly the stated number of capitals and digits.
    Capitals,
    /// Exactly the stated number of hexadecimal digits.
    Hex,
    /// Letters, digits, `-` and `_`.
    UrlSafe,
    /// As `UrlSafe`, behind a prefix that ordinary names have too, so it must also hold a long unbroken word.
    Random,
    /// Three `UrlSafe` parts or more, counting the prefix, joined by dots.
    Dotted,
}

struct Shape {
    name: &'static str,
    prefixes: &'static [&'static str],
    body: Body,
    shortest_body: usize,
}

const fn shape(
    name: &'static str,
    prefixes: &'static [&'static str],
    body: Body,
    shortest_body: usize,
) -> Shape {
    Shape { name, prefixes, body, shortest_body }
}

/// The first match wins, so a prefix comes before any prefix of itself.
const SHAPES: &[Shape] = &[
    shape("Anthropic API key", &["sk-ant-"], Body::UrlSafe, 20),
    shape("OpenRouter API key", &["sk-or-v1-"], Body::Plain, 32),
    shape("OpenAI API key", &["sk-proj-", "sk-svcacct-", "sk-admin-"], Body::UrlSafe, 20),
    shape("model provider API key", &["sk-", "xai-"], Body::Random, 24),
    shape("Groq API key", &["gsk_"], Body::Plain, 40),
    shape("Hugging Face token", &["hf_"], Body::Plain, 34),
    shape("Google API key", &["AIza"], Body::UrlSafe, 35),
    shape("Google OAuth secret", &["GOCSPX-", "ya29."], Body::UrlSafe, 28),
    shape("GitHub token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], Body::Plain, 30),
    shape("GitHub token", &["github_pat_"], Body::Random, 40),
    shape("GitLab token", &["glpat-", "glrt-", "gldt-", "glptt-"], Body::UrlSafe, 20),
    shape("AWS access key", &["AKIA", "ASIA"], Body::Capitals, 16),
    shape("DigitalOcean token", &["dop_v1_", "doo_v1_", "dor_v1_"], Body::Plain, 64),
    shape("Slack token", &["xoxb-", "xoxp-", "xoxa-", "xoxs-", "xapp-"], Body::UrlSafe, 20),
    shape("Stripe key", &["sk_live_", "rk_live_", "whsec_"], Body::Plain, 20),
    shape("SendGrid key", &["SG."], Body::Dotted, 60),
    shape("npm token", &["npm_"], Body::Plain, 36),
    shape("PyPI token", &["pypi-AgE"], Body::UrlSafe, 50),
    shape("Docker Hub token", &["dckr_pat_"], Body::UrlSafe, 24),
    shape("Vault token", &["hvs."], Body::Random, 24),
    shape("RubyGems key", &["rubygems_"], Body::Plain, 48),
    shape("Artifactory key", &["AKCp", "cmVmdGtu"], Body::Plain, 56),
    shape("Shopify token", &["shpat_", "shpss_", "shpca_", "shppa_"], Body::Plain, 32),
    shape("Square token", &["sq0atp-", "sq0csp-"], Body::UrlSafe, 22),
    shape("Atlassian token", &["ATATT3", "ATCTT3"], Body::UrlSafe, 100),
    shape("Grafana token", &["glsa_", "glc_eyJ"], Body::UrlSafe, 32),
    shape("Sentry token", &["sntrys_", "sntryu_"], Body::UrlSafe, 40),
    shape("SonarQube token", &["squ_", "sqp_", "sqa_"], Body::Plain, 40),
    shape("Databricks token", &["dapi"], Body::Hex, 32),
    shape("Pulumi token", &["pul-"], Body::Hex, 40),
    shape("Supabase key", &["sbp_", "sb_secret_"], Body::Random, 30),
    shape("Linear key", &["lin_api_"], Body::Plain, 40),
    shape("Postman key", &["PMAK-"], Body::UrlSafe, 56),
    shape("Doppler token", &["dp.pt."], Body::Plain, 40),
    shape("Tailscale key", &["tskey-"], Body::Random, 30),
    shape("New Relic key", &["NRAK-"], Body::Capitals, 27),
    shape("Replicate token", &["r8_"], Body::Plain, 37),
    shape("Perplexity key", &["pplx-"], Body::Plain, 48),
    shape("age secret key", &["AGE-SECRET-KEY-1"], Body::Capitals, 58),
    shape("JSON web token", &["eyJ"], Body::Dotted, 60),
];

/// Every key is at least this long, which spares ordinary words the table.
const SHORTEST_KEY: usize = 20;

pub(crate) fn find(text: &str) -> Vec<Credential> {
    let mut found = Vec::new();
    let bytes = text.as_bytes();
    let mut start = 0;
    while start < bytes.len() {
        let end = start + run_length(&bytes[start..], |byte| is_url_safe(byte) || byte == b'.');
        if end - start >= SHORTEST_KEY {
            find_in_word(text, start, end, &mut found);
        }
        start = end + 1;
    }
    found
}

fn find_in_word(text: &str, mut start: usize, end: usize, found: &mut Vec<Credential>) {
    while start + SHORTEST_KEY <= end {
        let word = &text[start..end];
        let shape = starts_word(&text.as_bytes()[..start]).then(|| shape_of(word)).flatten();
        let Some((shape, prefix)) = shape else {
            start += 1;
            continue;
        };
        let body = shape.body.take(&word[prefix.len()..]);
        let key_end = start + prefix.len() + body.len();
        if shape.accepts(body) {
            found.push(Credential {
                kind: CredentialKind::Issued(shape.name),
                range: start..key_end,
            });
        }
        start = key_end;
    }
}

/// Whether a word can start after `before`: not in the middle of another, unless that is an escape like `\n` or `%3D`.
fn starts_word(before: &[u8]) -> bool {
    match before {
        [] | [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', b'2' | b'3', _] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}

fn shape_of(word: &str) -> Option<(&'static Shape, &'static str)> {
    SHAPES.iter().find_map(|shape| {
        Some((shape, *shape.prefixes.iter().find(|prefix| word.starts_with(**prefix))?))
    })
}

impl Body {
    fn take(self, rest: &str) -> &str {
        let length = match self {
            Self::Plain | Self::Capitals | Self::Hex => {
                run_length(rest.as_bytes(), |byte| byte.is_ascii_alphanumeric())
            }
            Self::UrlSafe | Self::Random => run_length(rest.as_bytes(), is_url_safe),
            Self::Dotted => rest.trim_end_matches('.').len(),
        };
        &rest[..length]
    }
}

impl Shape {
    fn accepts(&self, body: &str) -> bool {
        let fits = match self.body {
            Body::Plain | Body::UrlSafe => true,
            Body::Capitals => {
                body.len() == self.shortest_body
                    && !body.bytes().any(|byte| byte.is_ascii_lowercase())
            }
            Body::Hex => {
                body.len() == self.shortest_body && body.bytes().all(|it| it.is_ascii_hexdigit())
            }
            Body::Random => body.split(['-', '_']).any(|word| word.len() >= 20),
            Body::Dotted => {
                body.matches('.').count()
                    + usize::from(self.prefixes.iter().all(|p| p.ends_with('.')))
                    >= 2
            }
        };
        fits && body.len() >= self.shortest_body && !is_placeholder(body)
    }
}

fn is_url_safe(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')
}
