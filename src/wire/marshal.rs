//! The part of Python's `marshal` format that SQL needs.
//!
//! Python decodes it in C, several times faster than JSON, and it keeps integers, floats,
//! text and bytes apart. We read version 2, which has no back-references.

use std::io;

use rusqlite::types::ValueRef;

use super::frame::garbled;
use crate::state::Value;

const MAX_DEPTH: usize = 4;
const LONG_DIGIT_BITS: u32 = 15;

#[derive(Debug, PartialEq)]
pub enum Node {
    Value(Value),
    List(Vec<Node>),
    /// An integer beyond 64 bits, or text with a lone surrogate.
    Unbindable,
}

pub fn parse(mut bytes: &[u8]) -> io::Result<Node> {
    let node = node(&mut bytes, 0).filter(|_| bytes.is_empty());
    node.ok_or_else(|| garbled("a malformed SQL request"))
}

fn take<'a>(bytes: &mut &'a [u8], count: usize) -> Option<&'a [u8]> {
    bytes.split_off(..count)
}

fn int(bytes: &mut &[u8]) -> Option<i32> {
    Some(i32::from_le_bytes(take(bytes, 4)?.try_into().ok()?))
}

fn counted<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = int(bytes)?.try_into().ok()?;
    take(bytes, length)
}

fn node(bytes: &mut &[u8], depth: usize) -> Option<Node> {
    Some(Node::Value(match take(bytes, 1)?[0] {
        b'N' => Value::Null,
        b'F' => Value::Integer(0),
        b'T' => Value::Integer(1),
        b'i' => Value::Integer(int(bytes)?.into()),
        b'g' => Value::Real(f64::from_le_bytes(take(bytes, 8)?.try_into().ok()?)),
        b's' => Value::Blob(counted(bytes)?.to_vec()),
        b'u' => match str::from_utf8(counted(bytes)?) {
            Ok(text) => Value::Text(text.to_owned()),
            Err(_) => return Some(Node::Unbindable),
        },
        b'l' => {
            let size = int(bytes)?;
            let digits =
                take(bytes, (size.unsigned_abs() as usize).checked_mul(2)?)?.chunks_exact(2);
            let magnitude = digits.rev().try_fold(0_i128, |sum, digit| {
                sum.checked_mul(1 << LONG_DIGIT_BITS)?
                    .checked_add(u16::from_le_bytes([digit[0], digit[1]]).into())
            });
            match magnitude
                .and_then(|number| i64::try_from(number * i128::from(size.signum())).ok())
            {
                Some(number) => Value::Integer(number),
                None => return Some(Node::Unbindable),
            }
        }
        b'(' | b'[' if depth < MAX_DEPTH => {
            let items = (0..int(bytes)?).map(|_| node(bytes, depth + 1));
            return items.collect::<Option<_>>().map(Node::List);
        }
        _ => return None,
    }))
}

/// Appends marshalled values to a buffer.
pub struct Writer<'a>(pub &'a mut Vec<u8>);

impl Writer<'_> {
    fn head(&mut self, tag: u8, count: usize) {
        self.0.push(tag);
        // SQLite's own limits keep every length below 2^31.
        self.0.extend((count as u32).to_le_bytes());
    }

    pub fn tuple(&mut self, items: usize) {
        self.head(b'(', items);
    }

    pub fn list(&mut self, items: usize) {
        self.head(b'[', items);
    }

    pub fn none(&mut self) {
        self.0.push(b'N');
    }

    pub fn bool(&mut self, value: bool) {
        self.0.push(if value { b'T' } else { b'F' });
    }

    pub fn int(&mut self, number: i64) {
        if let Ok(small) = i32::try_from(number) {
            self.0.push(b'i');
            return self.0.extend(small.to_le_bytes());
        }
        let magnitude = number.unsigned_abs();
        let digits = (u64::BITS - magnitude.leading_zeros()).div_ceil(LONG_DIGIT_BITS);
        self.0.push(b'l');
        self.0.extend((digits as i32 * number.signum() as i32).to_le_bytes());
        for place in 0..digits {
            self.0.extend(((magnitude >> (place * LONG_DIGIT_BITS)) as u16 & 0x7fff).to_le_bytes());
        }
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.head(b's', bytes.len());
        self.0.extend_from_slice(bytes);
    }

    pub fn text(&mut self, text: &str) {
        self.value(ValueRef::Text(text.as_bytes()));
    }

    /// Writes a column value. Text that is not UTF-8 becomes `[bytes]`, and the result is false.
    pub fn value(&mut self, value: ValueRef<'_>) -> bool {
        let (rest, is_valid) = self.start_value(value);
        self.0.extend_from_slice(rest);
        is_valid
    }

    /// Like [`Self::value`], but returns the bytes of a text or blob, for the caller to put next.
    pub fn start_value<'v>(&mut self, value: ValueRef<'v>) -> (&'v [u8], bool) {
        let mut is_valid = true;
        match value {
            ValueRef::Null => self.none(),
            ValueRef::Integer(number) => self.int(number),
            ValueRef::Real(number) => {
                self.0.push(b'g');
                self.0.extend(number.to_le_bytes());
            }
            ValueRef::Blob(bytes) => self.head(b's', bytes.len()),
            ValueRef::Text(bytes) if bytes.is_ascii() || str::from_utf8(bytes).is_ok() => {
                self.head(b'u', bytes.len());
            }
            ValueRef::Text(bytes) => {
                self.list(1);
                self.head(b's', bytes.len());
                is_valid = false;
            }
        }
        match value {
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => (bytes, is_valid),
            _ => (&[], is_valid),
        }
    }

    /// Starts a dictionary, whose keys and values follow in turn.
    pub fn dict(&mut self) {
        self.0.push(b'{');
    }

    pub fn end_dict(&mut self) {
        self.0.push(b'0');
    }
}
