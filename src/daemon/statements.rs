//! Serves one client's SQL, a request at a time.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::functions::ClientFunctions;
use super::outbox::Outbox;
use super::{Reader, Shared};
use crate::state::{Error, Session};
use crate::wire::frame::{self, Kind, garbled};
use crate::wire::sql;

const LINGER: Duration = Duration::from_micros(150);

pub fn serve(shared: &Shared, mut session: Session, reader: &mut Reader) -> io::Result<()> {
    let stream = *reader.get_ref();
    let mut outbox = Outbox::new(stream, shared.home.cache_dir());
    let closed = loop {
        if reader.buffer().is_empty() {
            linger(stream);
        }
        let frame = match frame::read(reader, frame::BODY_LIMIT) {
            Ok(Some(frame)) if frame.kind == Kind::Sql => frame,
            Ok(Some(frame)) if frame.kind == Kind::Close => break Ok(Some(frame.number)),
            Ok(Some(_)) => return Err(garbled("a frame that is not SQL")),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => return Err(error),
            other => break other.map(|_| None),
        };
        let mut request = sql::decode_request(frame.number, &frame.body)?;
        drop(frame.body);
        outbox.begin(frame.number);
        if !request.functions.is_empty() {
            let client = ClientFunctions::new(stream, frame.number, session.control().clone())?;
            request.evaluator = Some(Arc::new(client));
            outbox.hold_rows_back();
        }
        let outcome = session.serve(request, &mut outbox);
        if matches!(outcome.error, Some(Error::ShuttingDown)) {
            return Ok(());
        }
        if let Err(error) = outbox.finish(&outcome) {
            break Err(error);
        }
    };
    // Wherever it is we who hang up, the record stays: the client reads it, and removes it.
    session.record().inspect(|record| record.remove());
    drop(session);
    closed?.map_or(Ok(()), |number| frame::write(stream, Kind::Close, number, &[]))
}

/// Stays awake a moment for the next request. Statements come in bursts, and waking an idle
/// processor costs more than most of them do.
fn linger(stream: &UnixStream) {
    let (began, mut fds) = (Instant::now(), [PollFd::new(stream.as_fd(), PollFlags::POLLIN)]);
    while poll(&mut fds, PollTimeout::ZERO) == Ok(0) && began.elapsed() < LINGER {
        std::thread::yield_now();
    }
}
