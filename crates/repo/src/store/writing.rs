//! Adds objects to a store. Starting git for each would cost far more than writing it.

use std::fs;
use std::io::{self, Write};
use std::sync::Arc;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use sha1::Sha1;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::{Folder, Store};
use crate::error::At;
use crate::object::ObjectFormat;
use crate::{Mode, ObjectId, Result};

impl Store {
    pub(crate) fn write_blob(&self, content: &[u8]) -> Result<ObjectId> {
        self.write("blob", content)
    }

    pub(crate) fn write_tree(&self, folder: Folder) -> Result<ObjectId> {
        let mut entries = Vec::from_iter(&folder);
        // Git orders a folder as if its name ended in a slash.
        entries.sort_by_cached_key(|(name, (mode, _))| {
            [&name[..], if *mode == Mode::Directory { b"/" } else { b"" }].concat()
        });
        let records = entries.into_iter().flat_map(|(name, (mode, id))| {
            let mode = mode.octal().trim_start_matches('0');
            [mode.as_bytes(), b" ", name, b"\0", &id.to_raw()].concat()
        });
        let id = self.write("tree", &Vec::from_iter(records))?;
        self.folders.lock().insert(id.clone(), Arc::new(folder));
        Ok(id)
    }

    pub(crate) fn write(&self, kind: &str, content: &[u8]) -> Result<ObjectId> {
        let header = format!("{kind} {}\0", content.len());
        let id = ObjectId::from_raw(&match self.lender.format {
            ObjectFormat::Sha1 => digest::<Sha1>(&header, content),
            ObjectFormat::Sha256 => digest::<Sha256>(&header, content),
        })?;
        let (start, rest) = id.as_str().split_at(2);
        let folder = self.path().join("objects").join(start);
        let file = folder.join(rest);
        let save = || -> io::Result<()> {
            fs::create_dir_all(&folder)?;
            let mut staged = ZlibEncoder::new(NamedTempFile::new_in(&folder)?, Compression::fast());
            staged.write_all(header.as_bytes())?;
            staged.write_all(content)?;
            staged.finish()?.persist(&file)?;
            Ok(())
        };
        if !file.exists() {
            save().at(&file)?;
        }
        Ok(id)
    }
}

fn digest<Hash: Digest>(header: &str, content: &[u8]) -> Vec<u8> {
    Hash::new().chain_update(header).chain_update(content).finalize().to_vec()
}
