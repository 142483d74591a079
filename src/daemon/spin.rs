//! Staying awake a moment for a client's next request.
//!
//! Statements come in bursts, and waking an idle core costs more than most of them do. But on a
//! busy machine a thread that yields loses its core for milliseconds, while one that sleeps gets it
//! back at once. `python/hermes_sidecar/spin.py` does the same for the reply.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

const LONGEST_SPIN: Duration = Duration::from_micros(150);
/// A spin that takes this long has lost its core.
const LATE: Duration = Duration::from_millis(1);
/// How many waits go without a spin after a late one.
const BACKOFF: std::ops::RangeInclusive<u32> = 4..=1024;

#[derive(Default)]
pub struct Spinner {
    backoff: u32,
    waits_to_skip: u32,
}

impl Spinner {
    pub fn wait(&mut self, stream: &UnixStream) {
        if self.waits_to_skip > 0 {
            self.waits_to_skip -= 1;
            return;
        }
        let (began, mut fds) = (Instant::now(), [PollFd::new(stream.as_fd(), PollFlags::POLLIN)]);
        while poll(&mut fds, PollTimeout::ZERO) == Ok(0) && began.elapsed() < LONGEST_SPIN {
            std::thread::yield_now();
        }
        self.note(began.elapsed());
    }

    fn note(&mut self, spin: Duration) {
        if spin < LATE {
            self.backoff = self.backoff * 15 / 16;
        } else {
            self.backoff = (self.backoff * 4).clamp(*BACKOFF.start(), *BACKOFF.end());
            self.waits_to_skip = self.backoff;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_backs_off_while_the_cores_are_busy_and_recovers_afterwards() {
        let mut spinner = Spinner::default();
        for skipped in [4, 16, 64, 256, 1024, 1024] {
            spinner.note(4 * LATE);
            assert_eq!(spinner.waits_to_skip, skipped);
        }
        (0..100).for_each(|_| spinner.note(LONGEST_SPIN));
        spinner.note(4 * LATE);
        assert_eq!(spinner.waits_to_skip, 4);
    }
}
