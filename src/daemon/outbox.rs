//! Streams a result to its client without ever waiting long for it.
//!
//! A statement pins the WAL while it runs. If the client does not keep up, the rest of the
//! result goes to a nameless temporary file, and is sent once the statement has ended.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{MsgFlags, send};
use rusqlite::types::ValueRef;

use crate::state::{Error, Outcome, RowSink};
use crate::wire::sql::ResultEncoder;

/// How long one statement may wait for its client, in all.
const LONGEST_WAIT: Duration = Duration::from_millis(500);

pub struct Outbox<'a> {
    encoder: ResultEncoder,
    number: u32,
    pipe: Pipe<'a>,
}

struct Pipe<'a> {
    stream: &'a UnixStream,
    folder: PathBuf,
    wait_left: Duration,
    spool: Option<File>,
    /// Whether the socket must stay free until the statement has ended.
    holds_back: bool,
    /// Part of a frame was lost, so nothing more can be sent.
    broken: bool,
}

impl<'a> Outbox<'a> {
    pub fn new(stream: &'a UnixStream, folder: PathBuf) -> Self {
        Self {
            encoder: ResultEncoder::default(),
            number: 0,
            pipe: Pipe {
                stream,
                folder,
                wait_left: LONGEST_WAIT,
                spool: None,
                holds_back: false,
                broken: false,
            },
        }
    }

    pub fn begin(&mut self, number: u32) {
        (self.number, self.pipe.wait_left) = (number, LONGEST_WAIT);
        self.pipe.holds_back = false;
    }

    /// Keeps this result's rows until the statement has ended, so that it can call the client.
    pub fn hold_rows_back(&mut self) {
        self.pipe.holds_back = true;
    }

    /// Sends the rest. The statement is over, so this may block.
    pub fn finish(&mut self, outcome: &Outcome) -> io::Result<()> {
        let mut stream = self.pipe.stream;
        if self.pipe.broken {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        if let Some(mut spool) = self.pipe.spool.take() {
            spool.rewind()?;
            io::copy(&mut spool, &mut stream)?;
        }
        self.encoder.finish(self.number, outcome, |frame| stream.write_all(frame))
    }
}

impl RowSink for Outbox<'_> {
    fn row(
        &mut self,
        values: &mut dyn ExactSizeIterator<Item = ValueRef<'_>>,
    ) -> Result<(), Error> {
        let sent = self.encoder.row(self.number, values, |part| self.pipe.send(part));
        self.pipe.broken |= sent.is_err();
        sent.map_err(|cause| Error::Io { action: "cannot send a result".into(), cause })
    }
}

/// Sends as much as the socket has room for. The inner error is the one of `send`.
fn send_without_waiting(stream: &UnixStream, bytes: &[u8]) -> io::Result<nix::Result<usize>> {
    let attempt = || send(stream.as_raw_fd(), bytes, MsgFlags::MSG_DONTWAIT);
    if cfg!(target_os = "linux") {
        return Ok(attempt());
    }
    // macOS heeds that flag only when receiving.
    stream.set_nonblocking(true)?;
    let sent = attempt();
    stream.set_nonblocking(false).map(|()| sent)
}

impl Pipe<'_> {
    fn start_spool(&mut self) -> io::Result<()> {
        self.spool = Some(tempfile::tempfile_in(&self.folder).or_else(|_| tempfile::tempfile())?);
        Ok(())
    }

    fn send(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        if self.holds_back && self.spool.is_none() {
            self.start_spool()?;
        }
        while self.spool.is_none() && !bytes.is_empty() {
            match send_without_waiting(self.stream, bytes)? {
                Ok(sent) => bytes = &bytes[sent..],
                Err(Errno::EAGAIN) if self.wait_left.is_zero() => self.start_spool()?,
                Err(Errno::EAGAIN | Errno::EINTR) => {
                    let began = Instant::now();
                    let timeout = PollTimeout::try_from(self.wait_left + Duration::from_millis(1))
                        .unwrap_or(PollTimeout::ZERO);
                    let _ =
                        poll(&mut [PollFd::new(self.stream.as_fd(), PollFlags::POLLOUT)], timeout);
                    self.wait_left = self.wait_left.saturating_sub(began.elapsed());
                }
                Err(errno) => return Err(errno.into()),
            }
        }
        self.spool.as_mut().map_or(Ok(()), |spool| spool.write_all(bytes))
    }
}
