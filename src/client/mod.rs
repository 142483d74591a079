//! Talking to a home's daemon, and starting it if need be.

mod calls;
mod launch;
mod sql;

use std::io::{self, BufReader};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use launch::{READY, Stopped, stop};
pub use sql::SqlClient;

use crate::hermes::home::Home;
use crate::state::Progress;
use crate::sys::files::FileId;
use crate::wire::frame::{self, FrameKind, garbled};
use crate::wire::{self, Answer, Failure, FailureKind, Hello, PROTOCOL, Welcome, address};

/// How long a daemon may take to answer a hello, which involves no disk.
const HELLO_TIMEOUT: Duration = Duration::from_secs(3);
/// How long an ordinary call may take.
const CALL_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The daemon answered, and refused.
    #[error(transparent)]
    Refused(#[from] Failure),
    #[error("the daemon does not answer; if it was suspended, resume it or kill it")]
    Unresponsive,
    #[error(
        "the daemon runs in another container, and its socket cannot be reached from here; \
         run this there, or mount the home at the same path in both"
    )]
    Elsewhere,
    #[error("lost the daemon: {0}")]
    Lost(io::Error),
    #[error("cannot start the daemon: {0}")]
    Start(String),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => Self::Unresponsive,
            _ => Self::Lost(error),
        }
    }
}

impl Error {
    /// Whether the daemon refused for this reason.
    pub fn is(&self, kind: FailureKind) -> bool {
        matches!(self, Self::Refused(failure) if failure.kind == kind)
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Where a daemon runs, for a message: by its process id if it has one here.
pub fn whereabouts(pid: Option<impl std::fmt::Display>) -> String {
    pid.map_or("in another container".into(), |pid| format!("pid {pid}"))
}

/// A connection for calls.
pub struct Client {
    home: Home,
    reader: BufReader<UnixStream>,
    number: u32,
    welcome: Welcome,
    pid: Option<u32>,
}

impl Client {
    /// Says hello to the daemon at the home's address. `None` if none of this home listens there.
    fn greet(home: &Home, stop: bool, sql: Option<serde_json::Value>) -> Result<Option<Self>> {
        let (Some(identity), Ok(path)) = (FileId::of(home.root()), address::socket_path(home))
        else {
            return Ok(None);
        };
        let greeted = address::dial(&path, HELLO_TIMEOUT).map_err(Error::from).and_then(|stream| {
            if !address::is_same_user(&stream) {
                return Err(
                    Failure::new(FailureKind::WrongHome, "the socket is another user's").into()
                );
            }
            let mut client = Self {
                home: home.clone(),
                pid: address::peer_process(&stream),
                reader: BufReader::new(stream),
                number: 0,
                welcome: Welcome::default(),
            };
            let hello =
                Hello { protocol: PROTOCOL, home: (identity.device, identity.inode), stop, sql };
            client.send(FrameKind::Hello, &hello, &[])?;
            client.welcome = client.receive(None)?.0;
            client.set_timeout(CALL_TIMEOUT);
            Ok(client)
        });
        match greeted {
            Err(Error::Lost(_)) => Ok(None),
            Err(error)
                if error.is(FailureKind::WrongHome) || error.is(FailureKind::ShuttingDown) =>
            {
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    /// The daemon's process id, unless it runs in a container that cannot be seen from here.
    pub fn pid(&self) -> Option<u32> {
        self.pid
    }

    /// The daemon's release.
    pub fn version(&self) -> &str {
        &self.welcome.version
    }

    /// Bounds each later call.
    pub fn set_timeout(&mut self, timeout: Duration) {
        let (stream, timeout) =
            (self.reader.get_ref(), Some(timeout.max(Duration::from_millis(1))));
        let _ = stream.set_read_timeout(timeout).and_then(|()| stream.set_write_timeout(timeout));
    }

    fn send(&mut self, kind: FrameKind, message: &impl Serialize, attached: &[u8]) -> Result<()> {
        self.number += 1;
        Ok(frame::write(
            self.reader.get_ref(),
            kind,
            self.number,
            &wire::encode(message, attached)?,
        )?)
    }

    /// Reads the answer to the latest request. With `progress`, the request is a long one,
    /// and is waited for as long as the daemon still answers hellos.
    fn receive<T: DeserializeOwned>(
        &mut self,
        mut progress: Option<&mut dyn FnMut(Progress)>,
    ) -> Result<(T, Vec<u8>)> {
        loop {
            if progress.is_some()
                && let Err(Error::Unresponsive) =
                    io::BufRead::fill_buf(&mut self.reader).map_err(Error::from)
            {
                Self::greet(&self.home, false, None)?;
                continue;
            }
            let frame = frame::read(&mut self.reader, usize::MAX)?;
            let frame = frame.ok_or_else(|| io::Error::other("it ended before it answered"))?;
            match (frame.kind, &mut progress) {
                _ if frame.number != self.number => {}
                (FrameKind::Progress, Some(report)) => report(wire::decode(frame.body)?.0),
                (FrameKind::Answer, _) => {
                    return match wire::decode(frame.body)? {
                        (Answer::Ok(value), attached) => Ok((value, attached)),
                        (Answer::Error(failure), _) => Err(failure.into()),
                    };
                }
                _ => return Err(garbled("an unexpected frame").into()),
            }
        }
    }
}
