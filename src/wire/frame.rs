//! Frames: a 12-byte header (`HS`, a kind, a zero, the request's number, the body's length;
//! little-endian) and a body.

use std::io::{self, Read};

pub const HEADER_BYTES: usize = 12;
/// The largest body of a hello.
pub const HELLO_LIMIT: usize = 64 << 10;
/// The largest body of any other frame. SQLite stores no row above 1,000,000,000 bytes.
pub const BODY_LIMIT: usize = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum FrameKind {
    Hello = 1,
    Call = 2,
    /// The reply to a hello or a call.
    Answer = 3,
    /// News of a call that is still running.
    Progress = 4,
    Sql = 5,
    /// Some rows of a result; more follows.
    Rows = 6,
    /// The last rows of a result, and its outcome.
    Done = 7,
    /// Closes a SQL connection, and comes back once that is done.
    Close = 8,
    /// The daemon's call of a client's SQL function, and the client's answer.
    Function = 9,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Frame {
    pub kind: FrameKind,
    pub number: u32,
    pub body: Vec<u8>,
}

pub fn garbled(what: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what.into())
}

pub fn header(kind: FrameKind, number: u32, length: usize) -> io::Result<[u8; HEADER_BYTES]> {
    let length = u32::try_from(length).map_err(|_| garbled("a frame may have 4 GiB"))?;
    let mut header = [b'H', b'S', kind as u8, 0, 0, 0, 0, 0, 0, 0, 0, 0];
    header[4..8].copy_from_slice(&number.to_le_bytes());
    header[8..].copy_from_slice(&length.to_le_bytes());
    Ok(header)
}

pub fn write(
    mut stream: impl io::Write,
    kind: FrameKind,
    number: u32,
    body: &[u8],
) -> io::Result<()> {
    stream.write_all(&[&header(kind, number, body.len())?[..], body].concat())
}

/// Reads one frame; `None` if the stream ends before it.
pub fn read(stream: &mut impl Read, limit: usize) -> io::Result<Option<Frame>> {
    let mut header = [0; HEADER_BYTES];
    match stream.read_exact(&mut header[..1]) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(None),
        other => other?,
    }
    // Checked on its own, so that a stray write shorter than a header is noticed at once.
    if header[0] != b'H' {
        return Err(garbled("not a frame"));
    }
    stream.read_exact(&mut header[1..])?;
    let [_, b'S', kind, 0, n0, n1, n2, n3, l0, l1, l2, l3] = header else {
        return Err(garbled("not a frame"));
    };
    use FrameKind::*;
    let kind = [Hello, Call, Answer, Progress, Sql, Rows, Done, Close, Function]
        .into_iter()
        .find(|known| *known as u8 == kind);
    let kind = kind.ok_or_else(|| garbled("a frame of an unknown kind"))?;
    let length = u32::from_le_bytes([l0, l1, l2, l3]) as usize;
    if length > limit {
        return Err(garbled(format!("a frame of {length} bytes, above the limit of {limit}")));
    }
    // Memory grows with the bytes that arrive, not with the length that is claimed.
    let mut body = Vec::with_capacity(length.min(1 << 20));
    if stream.take(length as u64).read_to_end(&mut body)? < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(Some(Frame { kind, number: u32::from_le_bytes([n0, n1, n2, n3]), body }))
}
