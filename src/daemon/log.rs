//! The log: `sidecar/.cache/sidecar.log`, bounded in size. The shim adds its warnings too.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use tracing::level_filters::LevelFilter;

use crate::hermes::home::Home;
use crate::sys::files::{self, with_suffix};

/// At this size the file becomes `sidecar.log.1`, in place of the one before.
const MAX_BYTES: u64 = 2 << 20;

/// Opens the file for each line, so that it may be rotated or deleted at any time.
#[derive(Clone)]
struct Log {
    path: PathBuf,
    echo: bool,
}

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.echo {
            let _ = io::stderr().write_all(line);
        }
        if fs::metadata(&self.path).is_ok_and(|about| about.len() + line.len() as u64 > MAX_BYTES) {
            let _ = fs::rename(&self.path, with_suffix(&self.path, ".1"));
        }
        // A log that cannot be written is no reason to fail, or to print.
        let file = File::options().append(true).create(true).mode(files::PRIVATE).open(&self.path);
        let _ = file.and_then(|mut file| file.write_all(line));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Sends `tracing` events to the home's log at the level in `HERMES_SIDECAR_LOG`, and with
/// `echo` to stderr too.
pub fn start_log(home: &Home, echo: bool) {
    let named = std::env::var("HERMES_SIDECAR_LOG").ok().filter(|name| !name.is_empty());
    let level = named.and_then(|name| name.parse().ok()).unwrap_or(LevelFilter::INFO);
    let log = Log { path: home.log_file(), echo };
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(level)
        .with_target(false)
        .with_writer(move || log.clone());
    let _ = tracing::subscriber::set_global_default(subscriber.finish());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_stays_within_two_files_of_bounded_size() {
        let folder = tempfile::tempdir().unwrap();
        let mut log = Log { path: folder.path().join("log"), echo: false };
        (0..70).for_each(|_| log.write_all(&[b'x'; 100_000]).unwrap());
        let sizes: Vec<_> = fs::read_dir(&folder)
            .unwrap()
            .map(|entry| entry.unwrap().metadata().unwrap().len())
            .collect();
        assert!(sizes.len() == 2 && sizes.iter().all(|size| *size <= MAX_BYTES), "{sizes:?}");
    }
}
