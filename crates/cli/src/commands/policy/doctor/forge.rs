//! Asks the forge whether the token works. Local runs need neither, so their absence only warns.

use std::sync::Arc;

use shepherd_forge::{Access, Forge};
use shepherd_model::Cancel;
use shepherd_repo::Repository;

use super::report::Item;
use crate::commands::pull::{Connection, sites};
use crate::failure::Failure;
use crate::invocation::Invocation;

pub(super) fn examine(invocation: &Invocation, repository: &Repository, cancel: &Cancel) -> Item {
    let sites = match sites(invocation) {
        Ok(sites) => sites,
        Err(failure) => return Item::fault(failure.message, failure.hint),
    };
    let local_only = |reason: &dyn std::fmt::Display, hint| {
        Item::warning(format!("{reason}, so only local runs work"), hint)
    };
    let repo = match repository
        .remote()
        .map(|remote| sites.repo(&crate::commands::pull::forge_url(invocation, &sites, &remote)))
    {
        Some(Ok(repo)) => repo,
        None => return local_only(&"there is no remote", None),
        Some(Err(error @ shepherd_forge::LocateError::UnknownHost(_))) => {
            return local_only(&error, error.hint());
        }
        Some(Err(error)) => return local_only(&error, None),
    };
    match Connection::open(invocation, repo, cancel, Arc::new(|_| {})) {
        Ok(connection) => signed_in(&connection.forge)
            .unwrap_or_else(|failure| Item::fault(failure.message, failure.hint)),
        Err(failure) => local_only(&failure.message, failure.hint),
    }
}

fn signed_in(forge: &Forge) -> Result<Item, Failure> {
    let login = forge.me()?;
    forge.repository()?;
    let who = format!("{} as {login}", forge.repo().web_url());
    Ok(match forge.access(&login)? {
        Access::Write => Item::fine(format!("{who}, with write access")),
        Access::Unknown => Item::fine(format!("{who}; the token may not ask what access that is")),
        Access::NoWrite => Item::warning(
            format!("{who}, who cannot write there"),
            Some("statuses and pushed fixes need write access; --dry-run needs none".into()),
        ),
    })
}
