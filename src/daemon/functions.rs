//! Asks a client for the result of one of its SQL functions, in the middle of its query.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, poll};
use rusqlite::types::ValueRef;

use crate::state::{Control, Evaluator, Value};
use crate::wire::frame::{self, FrameKind, garbled};
use crate::wire::sql;

/// The query pins the WAL meanwhile, so a client that has been suspended is not waited for.
const LONGEST_CALL: Duration = Duration::from_secs(30);
const LOOK_INTERVAL_MS: u8 = 50;

/// The client of one request.
pub struct ClientFunctions {
    stream: UnixStream,
    number: u32,
    control: Arc<Control>,
}

impl ClientFunctions {
    pub fn new(stream: &UnixStream, number: u32, control: Arc<Control>) -> io::Result<Self> {
        Ok(Self { stream: stream.try_clone()?, number, control })
    }

    fn ask(&self, question: &[u8]) -> io::Result<Result<Value, String>> {
        self.limit_waits(Some(LONGEST_CALL))?;
        frame::write(&self.stream, FrameKind::Function, self.number, question)?;
        self.wait_for_answer()?;
        let answer = frame::read(&mut &self.stream, frame::BODY_LIMIT)?
            .filter(|frame| frame.kind == FrameKind::Function && frame.number == self.number)
            .ok_or_else(|| garbled("no answer to a function call"))?;
        self.limit_waits(None)?;
        sql::decode_function_result(&answer.body)
    }

    fn limit_waits(&self, limit: Option<Duration>) -> io::Result<()> {
        self.stream.set_read_timeout(limit).and_then(|()| self.stream.set_write_timeout(limit))
    }

    fn wait_for_answer(&self) -> io::Result<()> {
        let began = Instant::now();
        let mut fds = [PollFd::new(self.stream.as_fd(), PollFlags::POLLIN)];
        while poll(&mut fds, LOOK_INTERVAL_MS) != Ok(1) {
            if self.control.is_stale() || self.control.must_stop() || began.elapsed() > LONGEST_CALL
            {
                return Err(io::ErrorKind::TimedOut.into());
            }
        }
        Ok(())
    }
}

impl Evaluator for ClientFunctions {
    fn evaluate(&self, index: usize, arguments: &[ValueRef<'_>]) -> Result<Value, String> {
        self.ask(&sql::encode_function_call(index, arguments)).unwrap_or_else(|error| {
            // A late answer would be taken for the next request.
            let _ = self.stream.shutdown(std::net::Shutdown::Both);
            Err(format!("cannot call the client's function: {error}"))
        })
    }
}
