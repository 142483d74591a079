//! Compressed files of records: bases and closed segments. Each is one zstd stream.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use tempfile::TempPath;

use super::log::{Record, Writer};
use crate::state::db::space::{self, RESERVE_BYTES};
use crate::state::error::{Error, Result};

const LEVEL: i32 = 3;
/// The file is synced, and the free space checked, after this many bytes of records.
/// One large sync at the end would hold up every commit's own.
const STEP_BYTES: u64 = 8 << 20;

pub fn open(path: &Path) -> io::Result<impl Read + use<>> {
    Ok(BufReader::new(zstd::Decoder::new(File::open(path)?)?))
}

/// Writes records to a file that has no name in the history yet.
pub struct Packer {
    path: TempPath,
    file: File,
    writer: Writer<zstd::Encoder<'static, File>>,
    next_step: u64,
}

impl Packer {
    pub fn new(path: TempPath) -> Result<Self> {
        let open = || {
            let file = File::options().write(true).open(&path)?;
            Ok((zstd::Encoder::new(file.try_clone()?, LEVEL)?, file))
        };
        let (encoder, file) = open().map_err(Error::io("open", &path))?;
        Ok(Self { path, file, writer: Writer::new(encoder), next_step: STEP_BYTES })
    }

    /// Fails before a large file takes the last of the disk.
    pub fn write(&mut self, record: &Record) -> Result<()> {
        self.writer.write(record).map_err(|cause| Error::io("write", &self.path)(cause))?;
        if self.writer.bytes() >= self.next_step {
            self.next_step = self.writer.bytes() + STEP_BYTES;
            self.file.sync_data().map_err(Error::io("write", &self.path))?;
            space::require("the history", &self.path, RESERVE_BYTES)?;
        }
        Ok(())
    }

    /// The finished file, on disk.
    pub fn finish(self) -> Result<TempPath> {
        let synced = self.writer.into_inner().finish().and_then(|file| file.sync_all());
        synced.map_err(Error::io("write", &self.path)).map(|()| self.path)
    }
}
