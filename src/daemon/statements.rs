//! Serves one client's SQL, a request at a time.

use std::io;
use std::sync::Arc;

use super::functions::ClientFunctions;
use super::outbox::Outbox;
use super::spin::Spinner;
use super::{Reader, Shared, read_ahead};
use crate::state::{Error, Proxy};
use crate::wire::frame::{self, FrameKind, garbled};
use crate::wire::sql;

pub fn serve(shared: &Shared, mut proxy: Proxy, reader: &mut Reader) -> io::Result<()> {
    let stream = *reader.get_ref();
    let mut outbox = Outbox::new(stream, shared.home.cache_dir());
    let mut spinner = Spinner::default();
    let closed = loop {
        // With a queue of writers, the cores have better things to do.
        if reader.buffer().is_empty() && !proxy.control().are_writers_waiting() {
            spinner.wait(stream);
        }
        let frame = match frame::read(reader, frame::BODY_LIMIT) {
            Ok(Some(frame)) if frame.kind == FrameKind::Sql => frame,
            Ok(Some(frame)) if frame.kind == FrameKind::Close => break Ok(Some(frame.number)),
            Ok(Some(_)) => return Err(garbled("a frame that is not SQL")),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => return Err(error),
            other => break other.map(|_| None),
        };
        let (mut request, lookups) = sql::decode_request(frame.number, &frame.body)?;
        drop(frame.body);
        outbox.begin(frame.number);
        if !request.functions.is_empty() {
            let client = ClientFunctions::new(stream, frame.number, proxy.control().clone())?;
            request.evaluator = Some(Arc::new(client));
            outbox.hold_rows_back();
        }
        let outcome = proxy.serve(request, &mut outbox);
        let outcome = read_ahead::run(&mut proxy, outcome, lookups, &mut outbox);
        if matches!(outcome.error, Some(Error::ShuttingDown)) {
            return Ok(());
        }
        if let Err(error) = outbox.finish(&outcome) {
            break Err(error);
        }
    };
    // Wherever it is we who hang up, the record stays: the client reads it, and removes it.
    proxy.record().inspect(|record| record.remove());
    drop(proxy);
    closed?.map_or(Ok(()), |number| frame::write(stream, FrameKind::Close, number, &[]))
}
