//! Credentials that one commit of a change adds and a later one takes out. A push still sends them.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use shepherd_code::sources::Sources;
use shepherd_code::{credentials, text_of};
use shepherd_ledger::Claim;
use shepherd_repo::{Change, PastVersion, Result, Snapshot};
use shepherd_secrets::{find_credentials, is_secret_file};

use super::{claims, leak};

/// Each is the claim that a review of its commit would have made, so that a finding stays open, or
/// dismissed, when a later commit takes its line out.
pub fn in_history(sources: &Sources) -> Result<Vec<Claim>> {
    let change = &sources.change;
    let versions = change.past_versions()?;
    let paths =
        versions.iter().map(|it| &it.path).chain(change.files.iter().flat_map(|it| it.paths()));
    let paths: BTreeSet<_> = paths.collect();
    // What the base has was there before, and what the head has is reported where it stands.
    let elsewhere = LazyCell::new(|| {
        let text = |files: &Snapshot, path| text_of(files, &files.entry(path).ok()??.id).ok();
        let sides =
            paths.iter().flat_map(|path| [&change.base, &change.head].map(|it| text(it, path)));
        String::from_iter(sides.flatten())
    });
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    for version in &versions {
        let text = text_of(&version.files, &version.blob)?;
        let is_gone_secret_file =
            is_secret_file(&version.path) && change.head.entry(&version.path)?.is_none();
        let mut lines = Vec::new();
        let spans = find_credentials(&text).into_iter().map(|it| it.range);
        for span in spans.chain(sources.masker().known_in(&text)) {
            let value = text[span.clone()].trim().lines().next().unwrap_or_default();
            if !seen.contains(value) && !elsewhere.contains(value) {
                let line_of = |end: usize| text[..end].matches('\n').count() + 1;
                lines.push((line_of(span.start)..=line_of(span.end), value));
            }
        }
        if lines.is_empty() && !is_gone_secret_file {
            continue;
        }
        let holds = |line: u32| lines.iter().any(|(span, _)| span.contains(&(line as usize)));
        let made =
            claims_about(version, sources, |line| is_secret_file(&version.path) || holds(line))?;
        let is_first = !is_gone_secret_file || seen.insert(version.path.to_string());
        if is_first && !made.is_empty() {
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
