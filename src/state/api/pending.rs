//! The two ends of a reply: the caller's, which can cancel, and the worker's.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded};
use rusqlite::ffi;

use crate::state::db::Cancel;
use crate::state::error::{Error, Result};
use crate::sys::sync::lock;

/// The reply to one request. Dropping it does not cancel the request.
#[must_use = "a request's error is seen only in its reply"]
pub struct Pending<T> {
    receiver: Receiver<Result<T>>,
    shared: Arc<Shared<T>>,
}

/// Where the answer to a request goes.
pub struct Reply<T>(Arc<Shared<T>>);

struct Shared<T> {
    /// Whoever takes this answers: the worker as it starts, or the caller who gives up sooner.
    sender: Mutex<Option<Sender<Result<T>>>>,
    limits: Arc<Limits>,
}

struct Limits {
    cancelled: AtomicBool,
    deadline: Option<Instant>,
}

impl Limits {
    /// Why the request is no longer wanted, if so.
    fn exceeded(&self) -> Option<Error> {
        if self.cancelled.load(SeqCst) {
            return Some(Error::Cancelled);
        }
        self.deadline.is_some_and(|at| Instant::now() >= at).then_some(Error::TimedOut)
    }
}

impl<T> Pending<T> {
    pub(super) fn new(timeout: Option<Duration>) -> (Reply<T>, Self) {
        let (sender, receiver) = bounded(1);
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let limits = Arc::new(Limits { cancelled: AtomicBool::new(false), deadline });
        let shared = Arc::new(Shared { sender: Mutex::new(Some(sender)), limits });
        (Reply(shared.clone()), Self { receiver, shared })
    }

    /// Blocks until the reply is there.
    pub fn wait(self) -> Result<T> {
        if let Some(deadline) = self.shared.limits.deadline {
            match self.receiver.recv_deadline(deadline) {
                Ok(reply) => return reply,
                Err(_) => self.refuse_unless_started(Error::TimedOut),
            }
        }
        let panicked = |_| Err(Error::Unavailable("the request ended in a panic".into()));
        self.receiver.recv().unwrap_or_else(panicked)
    }

    /// The channel on which the one reply arrives, for `select!` and timeouts.
    ///
    /// Unlike [`wait`](Self::wait), it tells of a deadline that passed in the queue only when
    /// a worker gets to the request.
    pub fn receiver(&self) -> &Receiver<Result<T>> {
        &self.receiver
    }

    /// Withdraws the request, or interrupts it if it has started.
    ///
    /// The reply says what happened: [`Error::Cancelled`] if the request did not take effect,
    /// and its result if it was too far along to stop.
    pub fn cancel(&self) {
        self.shared.limits.cancelled.store(true, SeqCst);
        self.refuse_unless_started(Error::Cancelled);
    }

    pub(super) fn refuse_unless_started(&self, error: Error) {
        if let Some(sender) = lock(&self.shared.sender).take() {
            let _ = sender.send(Err(error));
        }
    }
}

impl<T> Reply<T> {
    /// Answers with the result of `work`, which runs only if the request is still wanted.
    /// False if a cancellation or the deadline kept it from taking effect.
    pub fn answer(self, work: impl FnOnce(&Cancel) -> Result<T>) -> bool {
        let Some(sender) = lock(&self.0.sender).take() else { return false };
        let limits = self.0.limits.clone();
        let cancel = Cancel::when(move || limits.exceeded().is_some());
        let result = match self.0.limits.exceeded() {
            Some(error) => Err(error),
            // Work that is told to stop ends as an interrupted statement, or as a wait given up.
            None => work(&cancel).map_err(|error| {
                let stopped = error.is(ffi::SQLITE_INTERRUPT) || error.is(ffi::SQLITE_BUSY);
                self.0.limits.exceeded().filter(|_| stopped).unwrap_or(error)
            }),
        };
        let was_wanted = !matches!(result, Err(Error::Cancelled | Error::TimedOut));
        let _ = sender.send(result);
        was_wanted
    }
}

impl<T> Drop for Reply<T> {
    /// Closes the channel of a request that will never be served, so that nobody waits for ever.
    fn drop(&mut self) {
        lock(&self.0.sender).take();
    }
}
