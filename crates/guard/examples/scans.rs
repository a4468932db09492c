//! Shows what the credential and lockfile scans report on a clone's newest commits, and each added
//! line that a model would see masked.
//!
//!     cargo run -p shepherd-guard --example scans -- CLONE [COUNT]

#![allow(clippy::print_stdout)]

use std::error::Error;
use std::path::Path;
use std::sync::Arc;

use shepherd_code::sources::Sources;
use shepherd_guard::scans::{CREDENTIALS, LOCKFILES, scan};
use shepherd_repo::{LogQuery, Repository};
use shepherd_text::{inert, shorten};

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let clone = arguments.next().ok_or("usage: scans CLONE [COUNT]")?;
    let limit = Some(arguments.next().map_or(Ok(100), |it| it.parse())?);
    let repository =
        Repository::discover(Path::new(&clone), &std::env::vars_os().collect::<Vec<_>>())?;
    let head = repository.head()?.ok_or("the clone has no commit")?;
    let commits =
        repository.log(&head, &LogQuery { limit, first_parent: true, ..LogQuery::default() })?;
    for commit in &commits {
        let id = commit.id.short();
        let Ok((_, mut change)) = repository.show(&commit.id) else {
            println!("unread {id}");
            continue;
        };
        change.head_commit = None;
        let sources = Sources::new(Arc::new(change), Arc::default());
        for claim in scan(&sources, &|_| false)? {
            if let Some(at) =
                claim.place.filter(|_| [CREDENTIALS, LOCKFILES].contains(&&*claim.lens))
            {
                println!(
                    "{} {id} {}:{} {} {}",
                    claim.lens, at.path, at.line, claim.severity, claim.title
                );
            }
        }
        for file in &sources.change.files {
            let shown = sources.head_or_empty(&file.path)?;
            let is_masked = |(line, _): &(u32, &str)| {
                shown.line(*line).is_some_and(shepherd_secrets::contains_mask)
            };
            for (line, text) in file.added_lines().filter(is_masked) {
                println!("masked {id} {}:{line} {}", file.path, inert(&shorten(text.trim(), 160)));
            }
        }
    }
    println!("{} commits from {}", commits.len(), head.short());
    Ok(())
}
