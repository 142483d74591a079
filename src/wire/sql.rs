//! SQL requests and their results, as marshalled tuples.
//!
//! A request is `(operation, text, parameters, begin, flags)`. A result is any number of
//! `Rows` frames, each `(rows,)`, and then a `Done` frame:
//! `(rows, columns, changes or -1, last rowid, total changes, in transaction, extras or None)`.
//!
//! A query that uses functions of the client's has a sixth field, their `(name, arity)` pairs. Each
//! call is a `Function` frame, `(index, arguments)`, answered by `(succeeded, value or error)`.
//!
//! A BEGIN may have a seventh field, with `(text, parameters)` pairs to read ahead.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use rusqlite::ffi;
use rusqlite::types::ValueRef;

use super::frame::{self, FrameKind, HEADER_BYTES, garbled};
use super::marshal::{self, Node, Writer};
use crate::state::{
    Begin, CheckpointReason, Error, Job, Misuse, Outcome, Parameters, Request, Signature, Value,
};

const TRACE: i64 = 1;
const DEFERRABLE: i64 = 2;
const HOOK_SAYS_PASSIVE: i64 = 4;
const ON_CLOSE: i64 = 8;
const BEFORE_VACUUM: i64 = 16;

/// The request, and the lookups that came with it.
pub fn decode_request(number: u32, body: &[u8]) -> io::Result<(Request, Vec<Job>)> {
    let malformed = || garbled("a malformed SQL request");
    let Node::List(mut fields) = marshal::parse(body)? else { return Err(malformed()) };
    let lookups = if fields.len() == 7 { fields.pop().and_then(lookups) } else { Some(vec![]) };
    let functions =
        if fields.len() == 6 { fields.pop().and_then(signatures) } else { Some(vec![]) };
    use Value::{Blob, Integer, Text};
    let Ok(
        [
            Node::Value(Integer(operation)),
            Node::Value(text),
            values,
            Node::Value(Integer(begin)),
            Node::Value(Integer(flags)),
        ],
    ) = <[Node; 5]>::try_from(fields)
    else {
        return Err(malformed());
    };
    let path = |bytes| PathBuf::from(OsString::from_vec(bytes));
    let job = match (operation, text, values) {
        (0, Text(sql), values) => Job::Execute(sql, parameters(values)),
        (1, Text(sql), Node::List(sets)) => {
            Job::ExecuteMany(sql, sets.into_iter().map(parameters).collect())
        }
        (2, Text(sql), _) => Job::Script(sql),
        (3, Blob(bytes), _) => Job::CopyTo(path(bytes)),
        (4, Blob(bytes), _) => Job::CopyFrom(path(bytes)),
        _ => return Err(malformed()),
    };
    let begins = [None, Some(Begin::Deferred), Some(Begin::Immediate), Some(Begin::Exclusive)];
    let checkpoint_reason = match flags & (ON_CLOSE | BEFORE_VACUUM) {
        ON_CLOSE => CheckpointReason::Close,
        BEFORE_VACUUM => CheckpointReason::BeforeVacuum,
        _ => CheckpointReason::Unstated,
    };
    let request = Request {
        number,
        job,
        begin: *usize::try_from(begin)
            .ok()
            .and_then(|index| begins.get(index))
            .ok_or_else(malformed)?,
        checkpoint_reason,
        hook_says_passive: flags & HOOK_SAYS_PASSIVE != 0,
        deferrable: flags & DEFERRABLE != 0,
        trace: flags & TRACE != 0,
        functions: functions.ok_or_else(malformed)?,
        evaluator: None,
    };
    Ok((request, lookups.ok_or_else(malformed)?))
}

fn lookups(node: Node) -> Option<Vec<Job>> {
    let Node::List(pairs) = node else { return None };
    let lookup = |pair| {
        let Node::List(pair) = pair else { return None };
        let [Node::Value(Value::Text(sql)), values] = <[Node; 2]>::try_from(pair).ok()? else {
            return None;
        };
        Some(Job::Execute(sql, parameters(values)))
    };
    pairs.into_iter().map(lookup).collect()
}

fn signatures(node: Node) -> Option<Vec<Signature>> {
    let Node::List(pairs) = node else { return None };
    let signature = |pair| match <[Value; 2]>::try_from(parameters(pair)?) {
        Ok([Value::Text(name), Value::Integer(arity)]) => Some((name, arity.try_into().ok()?)),
        _ => None,
    };
    pairs.into_iter().map(signature).collect()
}

pub fn encode_function_call(index: usize, arguments: &[ValueRef<'_>]) -> Vec<u8> {
    let mut body = Vec::new();
    let mut out = Writer(&mut body);
    out.tuple(2);
    out.int(index as i64);
    out.tuple(arguments.len());
    arguments.iter().for_each(|value| _ = out.value(*value));
    body
}

pub fn decode_function_result(body: &[u8]) -> io::Result<Result<Value, String>> {
    match parameters(marshal::parse(body)?).map(<[Value; 2]>::try_from) {
        Some(Ok([Value::Integer(1), value])) => Ok(Ok(value)),
        Some(Ok([Value::Integer(0), Value::Text(error)])) => Ok(Err(error)),
        _ => Err(garbled("a malformed result of a function")),
    }
}

/// A request to run one statement, with no implicit transaction.
pub fn encode_execute(sql: &str, parameters: &[Value]) -> Vec<u8> {
    let mut body = Vec::new();
    let mut out = Writer(&mut body);
    out.tuple(5);
    out.int(0);
    out.text(sql);
    out.tuple(parameters.len());
    parameters.iter().for_each(|value| _ = out.value(value.borrowed()));
    out.int(0);
    out.int(0);
    body
}

/// The rows of a `Done` frame; `None` if it has extras, such as an error.
pub fn decode_rows(body: &[u8]) -> Option<Vec<Vec<Value>>> {
    let Node::List(fields) = marshal::parse(body).ok()? else { return None };
    let Node::List(rows) = fields.into_iter().next()? else { return None };
    rows.into_iter().map(parameters).collect()
}

/// Values that SQLite cannot take are left for the shim to refuse, in Python's own words.
fn parameters(node: Node) -> Parameters {
    let Node::List(items) = node else { return None };
    items
        .into_iter()
        .map(|item| if let Node::Value(value) = item { Some(value) } else { None })
        .collect()
}

/// Builds the frames of one result after another.
#[derive(Default)]
pub struct ResultEncoder {
    buffer: Vec<u8>,
    rows: usize,
    has_raw_text: bool,
}

/// The frame header, and the heads of the tuple and of its list of rows.
const PREFIX_BYTES: usize = HEADER_BYTES + 10;

/// Rows are sent once this many bytes are waiting. A value as long as this is not copied.
const CHUNK_BYTES: usize = 48 << 10;

impl ResultEncoder {
    /// Adds a row. When enough are waiting, it passes their frame to `send`, in one or more parts.
    pub fn row(
        &mut self,
        number: u32,
        values: &mut dyn ExactSizeIterator<Item = ValueRef<'_>>,
        send: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        self.reserve_prefix();
        self.rows += 1;
        Writer(&mut self.buffer).tuple(values.len());
        let mut long_values = Vec::new();
        for value in values {
            let (bytes, is_valid) = Writer(&mut self.buffer).start_value(value);
            self.has_raw_text |= !is_valid;
            if bytes.len() < CHUNK_BYTES {
                self.buffer.extend_from_slice(bytes);
            } else {
                long_values.push((self.buffer.len(), bytes));
            }
        }
        if long_values.is_empty() && self.buffer.len() < CHUNK_BYTES {
            return Ok(());
        }
        self.emit(FrameKind::Rows, 1, number, &long_values, send)
    }

    /// Passes the last frame to `send`.
    pub fn finish(
        &mut self,
        number: u32,
        outcome: &Outcome,
        send: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        self.reserve_prefix();
        let mut out = Writer(&mut self.buffer);
        out.bytes(&outcome.columns);
        out.int(outcome.changes.map_or(-1, |count| count as i64));
        out.int(outcome.last_rowid);
        out.int(outcome.total_changes as i64);
        out.bool(outcome.in_transaction);
        extras(&mut out, outcome, std::mem::take(&mut self.has_raw_text));
        self.emit(FrameKind::Done, 7, number, &[], send)
    }

    fn reserve_prefix(&mut self) {
        if self.buffer.is_empty() {
            self.buffer.resize(PREFIX_BYTES, 0);
        }
    }

    /// Sends the buffer as a frame, with each of `long_values` at its offset.
    fn emit(
        &mut self,
        kind: FrameKind,
        fields: usize,
        number: u32,
        long_values: &[(usize, &[u8])],
        mut send: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let long_bytes: usize = long_values.iter().map(|(_, bytes)| bytes.len()).sum();
        let length = self.buffer.len() - HEADER_BYTES + long_bytes;
        let mut prefix = frame::header(kind, number, length)?.to_vec();
        Writer(&mut prefix).tuple(fields);
        Writer(&mut prefix).list(std::mem::take(&mut self.rows));
        self.buffer[..PREFIX_BYTES].copy_from_slice(&prefix);
        let mut send_parts = || {
            let mut done = 0;
            for &(offset, bytes) in long_values {
                send(&self.buffer[done..offset])?;
                send(bytes)?;
                done = offset;
            }
            send(&self.buffer[done..])
        };
        let sent = send_parts();
        self.buffer.clear();
        self.buffer.shrink_to(256 << 10);
        sent
    }
}

fn extras(out: &mut Writer, outcome: &Outcome, has_raw_text: bool) {
    let Outcome { error, misuse, settings, trace, .. } = outcome;
    if error.is_none() && misuse.is_none() && settings.is_none() && trace.is_none() && !has_raw_text
    {
        return out.none();
    }
    out.dict();
    out.text("raw_text");
    out.bool(has_raw_text);
    if let Some(error) = error {
        out.text("error");
        out.tuple(2);
        out.int(
            if let Error::Sqlite { code, .. } = error { *code } else { ffi::SQLITE_IOERR }.into(),
        );
        out.text(&error.to_string());
    }
    match misuse {
        None => {}
        Some(Misuse::Parameters(index, names)) => {
            out.text("parameters");
            out.tuple(2);
            out.int(*index as i64);
            out.list(names.len());
            names.iter().for_each(|name| out.text(name.as_deref().unwrap_or("?")));
        }
        Some(other) => {
            out.text("misuse");
            out.text(if *other == Misuse::SeveralStatements {
                "several_statements"
            } else {
                "repeated_query"
            });
        }
    }
    if let Some(settings) = settings {
        out.text("settings");
        out.list(settings.len());
        for (name, text) in settings {
            out.tuple(2);
            out.text(name);
            out.text(text);
        }
    }
    if let Some(trace) = trace {
        out.text("trace");
        out.list(trace.len());
        trace.iter().for_each(|sql| out.text(sql));
    }
    out.end_dict();
}
