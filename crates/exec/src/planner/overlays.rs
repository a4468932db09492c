//! Overlays: a folder of the user's that shows through a writable one, and is never written to.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::private::Disposable;
use super::{Draft, Planner, probe};
use crate::plan::{Access, Method, Rule};
use crate::{Host, Overlay, Tier, sandbox};

impl Planner {
    /// Whether all of `lowers` can show through folders in the cache. Only a trial tells, since
    /// it depends on the kernel, on both file systems and on what is mounted where.
    pub(crate) fn can_overlay(&self, host: &Host, tier: Tier, lowers: &[PathBuf]) -> bool {
        // Another user's files could be read there, and not changed.
        let user = rustix::process::geteuid().as_raw();
        let is_own =
            |lower: &PathBuf| fs::metadata(lower).is_ok_and(|it| it.is_dir() && it.uid() == user);
        tier == Tier::Full
            && lowers.iter().all(is_own)
            && *self.overlays.lock().entry(lowers.to_vec()).or_insert_with(|| works(host, lowers))
    }
}

fn works(host: &Host, lowers: &[PathBuf]) -> bool {
    let Ok(folder) = Disposable::new_in(&host.cache.join("sandbox/trials")) else { return false };
    let mut plan = probe(Method::Namespaces);
    plan.rules.push(Rule { path: folder.path().to_owned(), access: Access::Write });
    plan.rules.extend(lowers.iter().enumerate().map(|(number, lower)| Rule {
        path: folder.path().join(format!("upper{number}")),
        access: overlaid(lower, folder.path(), number, true),
    }));
    sandbox::try_out(&host.launcher, &plan).is_ok()
}

fn overlaid(lower: &Path, scratch: &Path, number: usize, is_needed: bool) -> Access {
    Access::Overlaid { lower: lower.to_owned(), work: scratch.join(number.to_string()), is_needed }
}

impl Draft<'_> {
    /// Unless it `is_needed`, the command runs without an overlay that cannot be mounted.
    pub(super) fn overlay(&mut self, overlay: &Overlay, is_needed: bool) {
        self.overlays.push((overlay.clone(), is_needed));
    }

    /// Turns the overlays into rules. Returns the kernel's work space for them, which serves one
    /// mount only.
    pub(super) fn add_overlays(&mut self) -> std::io::Result<Option<Disposable>> {
        if self.overlays.is_empty() || self.tier != Tier::Full {
            return Ok(None);
        }
        let scratch = Disposable::new_in(&self.private.root().join("overlays"))?;
        for (number, (Overlay { lower, upper }, is_needed)) in self.overlays.iter().enumerate() {
            self.rules.mount(upper, overlaid(lower, scratch.path(), number, *is_needed));
        }
        Ok(Some(scratch))
    }
}
