//! Credentials that one commit of a change adds and a later one takes out. A push still sends them.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use shepherd_code::sources::Sources;
use shepherd_code::{credentials, text_of};
use shepherd_ledger::{Claim, Origin, Severity};
use shepherd_repo::{Change, ObjectId, Past, PastVersion, Result, Snapshot};
use shepherd_secrets::{CredentialKind, find_credentials, is_secret_file};

use super::{CREDENTIALS, claims, leak};

/// Each is the claim that a review of its commit would have made, so that a finding stays open, or
/// dismissed, when a later commit takes its line out.
pub fn in_history(sources: &Sources) -> Result<Vec<Claim>> {
    let change = &sources.change;
    let Past { versions, messages } = change.past()?;
    let reported = LazyCell::new(|| {
        BTreeSet::from_iter(
            credentials::added(change, sources.masker()).into_iter().map(|it| it.path),
        )
    });
    // What the base has was there before, and what the head is reported for needs no second finding.
    let elsewhere = LazyCell::new(|| {
        let text = |files: &Snapshot, path| text_of(files, &files.entry(path).ok()??.id).ok();
        let paths =
            versions.iter().map(|it| &it.path).chain(change.files.iter().flat_map(|it| it.paths()));
        let before =
            BTreeSet::from_iter(paths).into_iter().filter_map(|path| text(&change.base, path));
        String::from_iter(before.chain(reported.iter().filter_map(|path| text(&change.head, path))))
    });
    let mut found =
        Vec::from_iter(messages.iter().filter_map(|(commit, it)| in_message(commit, it)));
    let mut seen = HashSet::new();
    for version in &versions {
        let text = text_of(&version.files, &version.blob)?;
        let is_secret = is_secret_file(&version.path) && !reported.contains(&version.path);
        let mut lines = Vec::new();
        let spans = find_credentials(&text).into_iter().map(|it| it.range);
        for span in spans.chain(sources.masker().known_in(&text)) {
            let value = text[span.clone()].trim().lines().next().unwrap_or_default();
            if !seen.contains(value) && !elsewhere.contains(value) {
                let line_of = |end: usize| text[..end].matches('\n').count() + 1;
                lines.push((line_of(span.start)..=line_of(span.end), value));
            }
        }
        if lines.is_empty() && !is_secret {
            continue;
        }
        let holds = |line: u32| lines.iter().any(|(span, _)| span.contains(&(line as usize)));
        let made =
            claims_about(version, sources, |line| is_secret_file(&version.path) || holds(line))?;
        if !made.is_empty() && (!is_secret || seen.insert(version.path.to_string())) {
            seen.extend(lines.iter().map(|(_, value)| (*value).to_owned()));
            found.extend(made);
        }
    }
    Ok(found)
}

fn claims_about(
    version: &PastVersion,
    now: &Sources,
    on_line: impl Fn(u32) -> bool,
) -> Result<Vec<Claim>> {
    let base = &now.change.base;
    let then = Change::between(base, &base.with_paths_from(&version.files, [&version.path])?)?;
    let then = Sources::new(Arc::new(then), Arc::new(now.masker().clone()));
    let leaks = credentials::added(&then.change, now.masker());
    let mut made = claims(leaks.iter().filter(|it| on_line(it.line)).map(leak).collect(), &then)?;
    for claim in &mut made {
        claim.body = format!(
            "It is no longer in the files, but commit {} holds it, and a push sends every commit. \
             Take it out of the history, as with `git rebase -i`, and revoke it if it was ever \
             pushed. If it is not real, dismiss this.",
            version.commit.short()
        );
    }
    Ok(made)
}

fn in_message(commit: &ObjectId, message: &str) -> Option<Claim> {
    let kinds = find_credentials(message).into_iter().map(|it| it.kind);
    let kind = kinds
        .into_iter()
        .find(|it| matches!(it, CredentialKind::Issued(_) | CredentialKind::PrivateKey))?;
    let title = format!("Credential in the message of commit {}: {kind}", commit.short());
    let body = "Reword that commit, and revoke the credential if it was ever pushed.".to_owned();
    Some(Claim::new(Origin::Scan, CREDENTIALS, Severity::Critical, title, body))
}
