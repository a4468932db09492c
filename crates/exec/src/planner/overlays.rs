//! Overlays: a folder of the user's that shows through a writable one, and is never written to.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::private::{self, Disposable, name_for};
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
        access: overlaid(vec![lower.clone()], folder.path(), number, true),
    }));
    sandbox::try_out(&host.launcher, &plan).is_ok()
}

fn overlaid(layers: Vec<PathBuf>, scratch: &Path, number: usize, is_needed: bool) -> Access {
    let layers = layers.into_iter().map(PathBuf::into_os_string).collect();
    Access::Overlaid { layers, work: scratch.join(number.to_string()), is_needed }
}

impl Draft<'_> {
    /// Unless it `is_needed`, the command runs without an overlay that cannot be mounted.
    pub(super) fn overlay(&mut self, overlay: &Overlay, is_needed: bool) {
        self.overlays.push((overlay.clone(), is_needed));
    }

    /// Turns the overlays into rules. Returns the kernel's work space for them, which serves one
    /// mount only.
    pub(super) fn add_overlays(&mut self) -> io::Result<Option<Disposable>> {
        if self.overlays.is_empty() || self.tier != Tier::Full {
            return Ok(None);
        }
        let scratch = Disposable::new_in(&self.private.root().join("overlays"))?;
        for (number, (Overlay { lower, upper }, is_needed)) in self.overlays.iter().enumerate() {
            let layers = self.mask_for(lower)?.into_iter().chain([lower.clone()]).collect();
            self.rules.mount(upper, overlaid(layers, scratch.path(), number, *is_needed));
        }
        Ok(Some(scratch))
    }

    /// A layer with an empty file for each hidden path in `lower`, if there is any. Unlike a mount
    /// over each, it lets a tool write such a file anew.
    fn mask_for(&self, lower: &Path) -> io::Result<Option<PathBuf>> {
        let mask = self.host.cache.join("sandbox/masks").join(name_for(lower));
        let covers = Vec::from_iter(self.rules.hidden_in(lower).map(|path| mask.join(path)));
        // What lies in a hidden folder is covered with it.
        for cover in covers.iter().filter(|it| !it.ancestors().any(Path::is_file)) {
            cover.parent().map_or(Ok(()), private::create)?;
            fs::write(cover, "")?;
        }
        (!covers.is_empty()).then(|| mask.canonicalize()).transpose()
    }
}
