//! `async` command gates, which run after `hook` has answered.
//!
//! `hook` hands the payload to a second process and does not wait for it. What those gates say is
//! kept in a file until the session's next call or prompt picks it up.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use xxhash_rust::xxh3::xxh3_64;

use crate::gate::event::verdict::{Effect, Finding, Verdict};
use crate::hermes::home::Home;
use crate::sys::files;

/// How many background gates may run at once in a home.
const MAX_RUNNING: usize = 16;
/// How many messages may wait in a home, and for how long. The oldest go first.
const MAX_WAITING: usize = 256;
const MAX_AGE: Duration = Duration::from_secs(24 * 60 * 60);

/// Starts the process that runs the background gates for a payload.
pub fn start(home: &Home, payload: &[u8]) -> io::Result<()> {
    home.create_dirs()?;
    // A pipe would make us wait until the other process had read a large payload.
    let mut input = tempfile::tempfile_in(home.cache_dir())?;
    input.write_all(payload)?;
    input.rewind()?;
    Command::new(std::env::current_exe()?)
        .args(["hook", "--background"])
        .stdin(input)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
        .map(drop)
}

/// A place among the running background gates: a lock, which ends with its process at the latest.
pub struct Slot {
    _lock: File,
}

impl Slot {
    pub fn take(home: &Home) -> Result<Self, String> {
        let folder = home.cache_dir().join("gate-slots");
        let unusable = |error| format!("cannot use {}: {error}", folder.display());
        files::private_dir(&folder).map_err(unusable)?;
        for number in 0..MAX_RUNNING {
            let file = File::create(folder.join(number.to_string())).map_err(unusable)?;
            if fs2::FileExt::try_lock_exclusive(&file).is_ok() {
                return Ok(Self { _lock: file });
            }
        }
        Err(format!("was skipped, since {MAX_RUNNING} background gates are running already"))
    }
}

fn mailbox(home: &Home) -> PathBuf {
    home.cache_dir().join("gate-messages")
}

/// How the names of a session's messages start. The id itself is not safe in a path.
fn prefix(session: &str) -> String {
    format!("{:016x}-", xxh3_64(session.as_bytes()))
}

/// Keeps what background gates said for the session.
pub fn leave(home: &Home, session: &str, verdict: &Verdict) -> io::Result<()> {
    let said = Vec::from_iter(verdict.with(Effect::Advise).chain(verdict.with(Effect::Note)));
    if said.is_empty() || session.is_empty() {
        return Ok(());
    }
    let (folder, now) = (mailbox(home), SystemTime::now());
    files::private_dir(&folder)?;
    let dated = |entry: fs::DirEntry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()));
    let mut waiting = Vec::from_iter(fs::read_dir(&folder)?.flatten().filter_map(dated));
    waiting.sort();
    for (newer, (time, path)) in waiting.iter().rev().enumerate() {
        if newer + 1 >= MAX_WAITING || now.duration_since(*time).is_ok_and(|age| age > MAX_AGE) {
            let _ = fs::remove_file(path);
        }
    }
    let nanos = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos();
    let name = format!("{}{nanos}-{}", prefix(session), std::process::id());
    files::replace_unsynced(&folder.join(name), &serde_json::to_vec(&said)?, files::PRIVATE)
}

/// Takes the session's messages, oldest first.
pub fn collect(home: &Home, session: &str) -> Vec<Finding> {
    let prefix = prefix(session);
    let entries = fs::read_dir(mailbox(home)).into_iter().flatten().flatten();
    let own = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix));
    let mut paths = Vec::from_iter(own.map(|entry| entry.path()));
    paths.sort();
    let take = |path: &PathBuf| {
        let content = fs::read(path).ok()?;
        // Of two calls that run side by side, the one that removes the file delivers it.
        fs::remove_file(path).ok()?;
        serde_json::from_slice::<Vec<Finding>>(&content).ok()
    };
    paths.iter().filter_map(take).flatten().collect()
}
