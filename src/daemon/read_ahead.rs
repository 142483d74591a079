//! Running the lookups that a client sends with its BEGIN (`shim/read_ahead.py`).

use rusqlite::types::ValueRef;

use crate::state::{Error, Job, Outcome, Proxy, Request, RowSink};
use crate::wire::frame::HEADER_BYTES;
use crate::wire::sql::ResultEncoder;

/// Adds a row to the result of `begin` for each lookup: the body of its `Done` frame, or NULL if it
/// failed or needs more frames. Returns the outcome that the client is to get.
pub fn run(
    proxy: &mut Proxy,
    begin: Outcome,
    lookups: Vec<Job>,
    rows: &mut dyn RowSink,
) -> Outcome {
    if begin.error.is_some() || !begin.in_transaction {
        return begin;
    }
    for lookup in lookups {
        let mut result = ShortResult::default();
        let outcome = proxy.serve(Request::new(lookup), &mut result);
        // Some errors roll the transaction back.
        if !outcome.in_transaction {
            return outcome;
        }
        let body = result.body(&outcome);
        let value = body.as_deref().map_or(ValueRef::Null, ValueRef::Blob);
        if let Err(error) = rows.row(&mut [value].into_iter()) {
            return Outcome { error: Some(error), ..begin };
        }
    }
    begin
}

#[derive(Default)]
struct ShortResult {
    encoder: ResultEncoder,
    is_too_long: bool,
}

impl ShortResult {
    fn body(mut self, outcome: &Outcome) -> Option<Vec<u8>> {
        let mut frame = Vec::new();
        self.encoder.finish(0, outcome, |part| std::io::Write::write_all(&mut frame, part)).ok()?;
        let is_usable = !self.is_too_long && outcome.error.is_none() && outcome.misuse.is_none();
        is_usable.then(|| frame.split_off(HEADER_BYTES))
    }
}

impl RowSink for ShortResult {
    fn row(
        &mut self,
        values: &mut dyn ExactSizeIterator<Item = ValueRef<'_>>,
    ) -> Result<(), Error> {
        let encoded = self.encoder.row(0, values, |_| Err(std::io::ErrorKind::FileTooLarge.into()));
        self.is_too_long |= encoded.is_err();
        Ok(())
    }
}
