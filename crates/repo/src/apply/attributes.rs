//! Carries extended attributes, and so Linux's ACLs, to a file's replacement. Not every file system
//! has them and some need privileges, so no failure here stops a fix.

use std::path::Path;

use rustix::fs::{
    XattrFlags, lgetxattr, lgetxattr_query, llistxattr, llistxattr_query, lremovexattr, lsetxattr,
};
use serde::{Deserialize, Serialize};

use crate::RepoPath;
use crate::bytes::Bytes;
use crate::index::inspect;

const ACLS: [&[u8]; 2] = [b"system.posix_acl_access", b"system.posix_acl_default"];
/// These vouch for the old content, and would not outlast an edit in place either.
const OF_CONTENT: [&[u8]; 3] = [b"security.capability", b"security.ima", b"security.evm"];

/// Each name with its value.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Attributes(Vec<(Bytes, Bytes)>);

impl Attributes {
    /// Of the regular file at `path`, if there is one.
    pub(super) fn of(root: &Path, path: &RepoPath) -> Option<Self> {
        inspect(root, path).ok()?.filter(|found| found.is_file())?;
        Self::read(&root.join(path))
    }

    pub(super) fn read(path: &Path) -> Option<Self> {
        let names = fetched(llistxattr_query(path).ok()?, |buffer| llistxattr(path, buffer))?;
        let names = names.split(|byte| *byte == 0);
        let names = names.filter(|name| !name.is_empty() && !OF_CONTENT.contains(name));
        let pairs = names.filter_map(|name| {
            let size = lgetxattr_query(path, name).ok()?;
            let value = fetched(size, |buffer| lgetxattr(path, name, buffer))?;
            Some((Bytes(name.to_vec()), Bytes(value)))
        });
        let mut pairs: Vec<_> = pairs.collect();
        // An ACL can take away the right to write the others.
        pairs.sort_by_key(|(name, _)| ACLS.contains(&name.0.as_slice()));
        Some(Self(pairs))
    }

    pub(super) fn write(&self, path: &Path) {
        for acl in ACLS {
            // What is newly made takes its folder's default, which the original may not have had.
            let _ = lremovexattr(path, acl);
        }
        for (name, value) in &self.0 {
            let _ = lsetxattr(path, name.0.as_slice(), &value.0, XattrFlags::empty());
        }
    }
}

fn fetched(size: usize, call: impl Fn(&mut [u8]) -> rustix::io::Result<usize>) -> Option<Vec<u8>> {
    let mut buffer = vec![0; size];
    let length = call(&mut buffer).ok()?;
    buffer.truncate(length);
    Some(buffer)
}
