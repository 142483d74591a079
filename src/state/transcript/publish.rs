//! Transcript files for hooks to read.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock, Weak};
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};

use super::TranscriptError;
use crate::sys::files;
use crate::sys::sync::lock;

/// How long a file outlives its last request. A hook may run for ten minutes by default.
const KEPT_FOR: Duration = Duration::from_secs(60 * 60);
/// A half-written file that is younger than this may be another process's, and in use.
const LONGEST_WRITE: Duration = Duration::from_secs(60);
const SWEEP_EVERY: Duration = Duration::from_secs(5 * 60);
const EXTENSION: &str = "jsonl";

/// Keeps one private file per session in a folder that nothing else writes to.
pub struct Publisher {
    dir: PathBuf,
    queues: Mutex<HashMap<String, Weak<Queue>>>,
    /// Shared by writers and exclusive to a sweep, which therefore meets no file in the making.
    folder: RwLock<()>,
    swept: Mutex<Option<Instant>>,
}

/// The requests in flight for one session. Builds are numbered from 1 as they start.
#[derive(Default)]
struct Queue {
    started: AtomicU64,
    /// The build that is in the file. It is held from before the snapshot until after
    /// the rename, so an older snapshot can never replace a newer one.
    published: Mutex<u64>,
}

impl Publisher {
    /// A publisher for `dir`, whose parent must exist.
    pub fn new(dir: PathBuf) -> Self {
        Self { dir, queues: Mutex::default(), folder: RwLock::default(), swept: Mutex::default() }
    }

    /// Returns the path of a whole transcript that is no older than this call.
    ///
    /// `build` must take its snapshot when it is called. Requests that wait together share a build.
    pub fn publish<E: From<TranscriptError>>(
        &self,
        session: &str,
        build: impl FnOnce() -> Result<String, E>,
    ) -> Result<PathBuf, E> {
        if self.sweep_is_due() {
            self.sweep();
        }
        let path = self.path_of(session);
        let queue = self.queue_of(session);
        let started_before_us = queue.started.load(Ordering::SeqCst);
        let mut published = lock(&queue.published);
        if *published <= started_before_us {
            let number = queue.started.fetch_add(1, Ordering::SeqCst) + 1;
            let transcript = build()?;
            let _writing = self.folder.read().unwrap_or_else(PoisonError::into_inner);
            files::private_dir(&self.dir)
                .and_then(|()| {
                    files::replace_short_lived(&path, transcript.as_bytes(), files::PRIVATE)
                })
                .map_err(TranscriptError::Io)?;
            *published = number;
        }
        Ok(path)
    }

    /// Removes a session's file, if it has one.
    pub fn remove(&self, session: &str) -> Result<(), TranscriptError> {
        let queue = self.queue_of(session);
        let _no_build = lock(&queue.published);
        match fs::remove_file(self.path_of(session)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            other => Ok(other?),
        }
    }

    /// Removes old transcripts, and whatever a killed daemon left half written.
    pub fn sweep(&self) {
        let _alone = self.folder.write().unwrap_or_else(PoisonError::into_inner);
        for entry in fs::read_dir(&self.dir).into_iter().flatten().flatten() {
            let path = entry.path();
            let age = entry.metadata().and_then(|file| file.modified()).map(|at| at.elapsed());
            let is_whole = path.extension().is_some_and(|extension| extension == EXTENSION);
            let limit = if is_whole { KEPT_FOR } else { LONGEST_WRITE };
            if matches!(age, Ok(Ok(age)) if age > limit)
                && let Err(error) = fs::remove_file(&path)
            {
                tracing::warn!("cannot remove {}: {error}", path.display());
            }
        }
    }

    fn sweep_is_due(&self) -> bool {
        let mut swept = lock(&self.swept);
        let due = swept.is_none_or(|at| at.elapsed() > SWEEP_EVERY);
        if due {
            *swept = Some(Instant::now());
        }
        due
    }

    /// The name is a hash, because a session id is any text that a client chooses.
    fn path_of(&self, session: &str) -> PathBuf {
        let hash = Sha256::digest(session.as_bytes());
        let name: String = hash[..16].iter().map(|byte| format!("{byte:02x}")).collect();
        self.dir.join(name).with_extension(EXTENSION)
    }

    fn queue_of(&self, session: &str) -> Arc<Queue> {
        let mut queues = lock(&self.queues);
        queues.retain(|_, queue| queue.strong_count() > 0);
        queues.get(session).and_then(Weak::upgrade).unwrap_or_else(|| {
            let queue = Arc::default();
            queues.insert(session.to_owned(), Arc::downgrade(&queue));
            queue
        })
    }
}
