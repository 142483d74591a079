//! The threads that serve requests: a few for each lane, started as they are first needed.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use crossbeam_channel::{Receiver, Sender, unbounded};

use super::parts::Parts;
use super::request::{Lane, Request};
use crate::state::error::{Error, Result};
use crate::sys::sync::lock;

/// Dropping this closes the queues. Each worker ends once its queue is empty.
pub struct Workers {
    parts: Arc<Parts>,
    queues: [Queue; Lane::ALL.len()],
}

struct Queue {
    sender: Sender<Request>,
    receiver: Receiver<Request>,
    /// Requests that wait or are being served.
    in_flight: Arc<AtomicUsize>,
    threads: Mutex<usize>,
}

impl Workers {
    pub fn new(parts: Arc<Parts>) -> Self {
        let queues = Lane::ALL.map(|_| {
            let (sender, receiver) = unbounded();
            Queue { sender, receiver, in_flight: Arc::default(), threads: Mutex::new(0) }
        });
        Self { parts, queues }
    }

    pub fn parts(&self) -> &Parts {
        &self.parts
    }

    /// Queues a request, and never blocks. `refuse` is called if no thread can serve it.
    pub fn submit(&self, request: Request, refuse: impl FnOnce(Error)) {
        let lane = request.lane();
        let queue = &self.queues[lane as usize];
        let mut threads = lock(&queue.threads);
        if queue.in_flight.load(SeqCst) >= *threads && *threads < lane.workers() {
            match self.start_thread(queue) {
                Ok(()) => *threads += 1,
                Err(error) if *threads == 0 => return refuse(error),
                Err(error) => tracing::warn!(%error, "a request waits for a busy worker"),
            }
        }
        queue.in_flight.fetch_add(1, SeqCst);
        // This cannot fail, since the queue holds a receiver.
        let _ = queue.sender.send(request);
    }

    fn start_thread(&self, queue: &Queue) -> Result<()> {
        let (parts, requests) = (self.parts.clone(), queue.receiver.clone());
        let in_flight = queue.in_flight.clone();
        let work = move || {
            for request in requests {
                // A panic costs its own request, whose reply says so, and no other.
                let _ = catch_unwind(AssertUnwindSafe(|| parts.serve(request)));
                in_flight.fetch_sub(1, SeqCst);
            }
        };
        let thread = std::thread::Builder::new().name("request".into());
        thread.spawn(work).map(drop).map_err(Error::no_thread)
    }
}
