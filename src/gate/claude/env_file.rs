//! `CLAUDE_ENV_FILE`, in which a SessionStart hook sets variables for the session's terminal.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use xxhash_rust::xxh3::xxh3_128;

use crate::hermes::home::Home;
use crate::sys::files;

pub const VARIABLE: &str = "CLAUDE_ENV_FILE";
/// How long a file stays after its session last started.
const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub fn path(home: &Home, session: &str) -> PathBuf {
    folder(home).join(format!("{:032x}.sh", xxh3_128(session.as_bytes())))
}

fn folder(home: &Home) -> PathBuf {
    home.cache_dir().join("session-env")
}

/// Makes sure that the session's file exists, and removes those of old sessions.
pub fn create(home: &Home, session: &str) -> io::Result<PathBuf> {
    let path = path(home, session);
    home.create_dirs()?;
    files::private_dir(&folder(home))?;
    let file = File::options().append(true).create(true).mode(files::PRIVATE).open(&path)?;
    file.set_modified(SystemTime::now())?;
    for other in fs::read_dir(folder(home))?.flatten() {
        let age = other.metadata().and_then(|about| about.modified()).map(|time| time.elapsed());
        if matches!(age, Ok(Ok(age)) if age > MAX_AGE) {
            let _ = fs::remove_file(other.path());
        }
    }
    Ok(path)
}
