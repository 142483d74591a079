//! One client's thread: its hello, and whether it is let in.

use std::io::{self, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::{Shared, calls, process, statements};
use crate::config::Config;
use crate::state::{Cancel, Error, Proxy, Setup};
use crate::sys::files::FileId;
use crate::sys::namespaces;
use crate::sys::sync::lock;
use crate::wire::frame::{self, FrameKind, garbled};
use crate::wire::{
    self, Answer, Failure, FailureKind, Hello, PROTOCOL, SqlOptions, Welcome, address,
};

/// A client that says nothing for this long does not get to keep its thread.
const HELLO_TIMEOUT: Duration = Duration::from_secs(30);

/// A connection's entries in [`Shared`], removed however its thread ends.
struct Peer {
    shared: Arc<Shared>,
    id: u64,
}

impl Drop for Peer {
    fn drop(&mut self) {
        if lock(&self.shared.controls).remove(&self.id).is_some() {
            *lock(&self.shared.last_used) = Instant::now();
        }
    }
}

pub fn start(shared: &Arc<Shared>, stream: UnixStream) {
    static NEXT_ID: AtomicU64 = AtomicU64::new(1);
    if !address::is_same_user(&stream) {
        return tracing::warn!("refused a client of another user");
    }
    let peer = Peer { shared: shared.clone(), id: NEXT_ID.fetch_add(1, SeqCst) };
    let started = std::thread::Builder::new().name("client".into()).spawn(move || {
        match peer.serve(&Arc::new(stream)) {
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                tracing::warn!("dropped a client that sent {error}")
            }
            Err(error) => tracing::debug!(%error, "lost a client"),
            Ok(()) => {}
        }
    });
    if let Err(error) = started {
        tracing::error!(%error, "cannot start a thread for a client");
    }
}

impl Peer {
    fn serve(&self, stream: &Arc<UnixStream>) -> io::Result<()> {
        stream.set_nonblocking(false)?;
        stream.set_read_timeout(Some(HELLO_TIMEOUT))?;
        let mut reader = BufReader::with_capacity(32 << 10, &**stream);
        let Some(first) = frame::read(&mut reader, frame::HELLO_LIMIT)? else { return Ok(()) };
        if first.kind != FrameKind::Hello {
            return Err(garbled("no hello"));
        }
        stream.set_read_timeout(None)?;
        let answer = |answer: Answer<Welcome>| {
            frame::write(&**stream, FrameKind::Answer, first.number, &wire::encode(&answer, &[])?)
        };
        let hello: Hello = wire::decode(first.body)?.0;
        let stop = hello.stop;
        let proxy = match self.admit(hello, stream) {
            Ok(proxy) => proxy,
            Err(failure) => return answer(Answer::Error(failure)),
        };
        let welcomed = answer(Answer::Ok(self.welcome(proxy.as_ref())));
        if stop {
            self.shared.stop();
        }
        match proxy {
            Some(proxy) => statements::serve(&self.shared, proxy, &mut reader),
            None => welcomed.and_then(|()| calls::serve(&self.shared, &mut reader)),
        }
    }

    fn admit(&self, hello: Hello, stream: &Arc<UnixStream>) -> Result<Option<Proxy>, Failure> {
        let shared = &self.shared;
        if (FileId { device: hello.home.0, inode: hello.home.1 }) != shared.identity {
            return Err(Failure::new(FailureKind::WrongHome, "this daemon serves another home"));
        }
        if hello.stop {
            return Ok(None);
        }
        if hello.protocol != PROTOCOL {
            let version = env!("CARGO_PKG_VERSION");
            let message = format!(
                "the daemon ({version}) speaks protocol {PROTOCOL}, not {}",
                hello.protocol
            );
            return Err(Failure {
                code: PROTOCOL.into(),
                ..Failure::new(FailureKind::Protocol, message)
            });
        }
        if shared.home_is_gone() {
            // The client knows the home's new name, and can start a daemon there.
            shared.stop();
            return Err(Error::ShuttingDown.into());
        }
        let Some(options) = hello.sql else { return Ok(None) };
        if shared.stopping.load(SeqCst) {
            return Err(Error::ShuttingDown.into());
        }
        let options: SqlOptions = serde_json::from_value(options)
            .map_err(|error| Failure::new(FailureKind::Invalid, error))?;
        if shared.state.clients() >= process::connection_limit() {
            return Err(Failure::new(
                FailureKind::Unavailable,
                "the daemon has run out of file descriptors",
            ));
        }
        let process = address::peer_process(stream);
        let stream = Arc::downgrade(stream);
        let proxy = shared.state.proxy(Setup {
            access: options.access,
            busy_timeout: Duration::from_millis(options.timeout_ms.into()),
            settings: options.settings,
            nul_ends_trigrams: options.nul_ends_trigrams,
            remote: true,
            cancel: Cancel::when(move || {
                stream.upgrade().is_none_or(|stream| has_hung_up(&stream))
            }),
        })?;
        lock(&shared.controls).insert(self.id, (proxy.control().clone(), process));
        Ok(Some(proxy))
    }

    fn welcome(&self, proxy: Option<&Proxy>) -> Welcome {
        let record = proxy.and_then(Proxy::record).and_then(|record| record.path().file_name());
        let state = &self.shared.state;
        // Only those who scan for holders need these two, and they bring no SQL.
        let writer = || {
            let controls = lock(&self.shared.controls);
            controls.values().find(|(control, _)| state.has_the_write_turn(control))?.1
        };
        Welcome {
            has_the_file: proxy.is_some() || state.has_the_file(),
            writer: proxy.is_none().then(writer).flatten(),
            version: env!("CARGO_PKG_VERSION").into(),
            pid: std::process::id(),
            files: namespaces::of_files(),
            home: self.shared.home.root().to_string_lossy().into(),
            clients: state.clients(),
            connection: self.id,
            record: record.map(|name| name.to_string_lossy().into()),
            stopping: self.shared.stopping.load(SeqCst),
            warning: proxy.and_then(|_| Config::warning(&self.shared.home)),
        }
    }
}

fn has_hung_up(stream: &UnixStream) -> bool {
    // macOS reports a hang-up only to those who ask for some event.
    let mut fds = [PollFd::new(stream.as_fd(), PollFlags::POLLIN)];
    poll(&mut fds, PollTimeout::ZERO).is_ok()
        && fds[0].revents().is_some_and(|events| events.contains(PollFlags::POLLHUP))
}
