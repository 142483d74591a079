//! Asking whether work is still wanted.

use std::sync::{Arc, Mutex};

use crate::sys::sync::lock;

/// Tells whether whoever asked for some work has hung up, cancelled it or run out of time.
/// The default never does.
#[derive(Clone, Default)]
pub struct Cancel(Option<Arc<dyn Fn() -> bool + Send + Sync>>);

impl Cancel {
    pub fn when(is_requested: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(is_requested)))
    }

    pub fn is_requested(&self) -> bool {
        self.0.as_ref().is_some_and(|is_requested| is_requested())
    }
}

/// The [`Cancel`] of the request in hand, for a connection that serves one after another.
#[derive(Clone, Default)]
pub struct CurrentCancel(Arc<Mutex<Cancel>>);

impl CurrentCancel {
    /// A `Cancel` that follows whichever request is in hand.
    pub fn follow(&self) -> Cancel {
        let current = self.0.clone();
        Cancel::when(move || lock(&current).is_requested())
    }

    /// Runs one request's `work`.
    pub fn during<T>(&self, cancel: &Cancel, work: impl FnOnce() -> T) -> T {
        *lock(&self.0) = cancel.clone();
        let result = work();
        *lock(&self.0) = Cancel::default();
        result
    }
}
