//! A reply that is on its way.

use crossbeam_channel::{Receiver, Sender, bounded};

use super::error::{Error, Result};

/// The reply to one request. Dropping it does not cancel the request.
#[must_use = "a request's error is seen only in its reply"]
pub struct Pending<T>(Receiver<Result<T>>);

impl<T> Pending<T> {
    pub(super) fn new() -> (Sender<Result<T>>, Self) {
        let (sender, receiver) = bounded(1);
        (sender, Self(receiver))
    }

    /// Blocks until the reply is there.
    pub fn wait(self) -> Result<T> {
        self.0
            .recv()
            .unwrap_or_else(|_| Err(Error::Unavailable("the request ended in a panic".into())))
    }

    /// The channel on which the one reply arrives, for `select!` and timeouts.
    pub fn receiver(&self) -> &Receiver<Result<T>> {
        &self.0
    }
}
