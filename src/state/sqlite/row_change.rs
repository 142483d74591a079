//! One change to one row: its bytes in the history's log, and the hash of a row.
//!
//! | Bytes | Field (numbers are little-endian) |
//! |---|---|
//! | 1 | `I`, `U` or `D` |
//! | 4 + n | The table's name |
//! | 8, 8 | The rowid before and after |
//! | 8 | What the change adds to the row's hash |
//! | 2 | The number of values |
//! | 2, 1, ... | For each: its column, its type, and 8 bytes or a length and that many |

use rusqlite::types::ValueRef;
use xxhash_rust::xxh3::xxh3_64_with_seed;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Action {
    Insert = b'I',
    Update = b'U',
    Delete = b'D',
}

#[derive(Debug, PartialEq)]
pub struct RowChange<'a> {
    pub action: Action,
    pub table: &'a str,
    pub rowid: i64,
    /// Differs from `rowid` only if an update changes it.
    pub new_rowid: i64,
    /// The new row's hash less the old one's.
    pub delta: u64,
    /// By column: every value of an insert, and those that an update changes.
    pub values: Vec<(u16, ValueRef<'a>)>,
}

/// A row's fingerprint.
pub fn row_hash<'a>(table: &str, rowid: i64, values: impl Iterator<Item = ValueRef<'a>>) -> u64 {
    values.fold(xxh3_64_with_seed(table.as_bytes(), rowid as u64), extend_hash)
}

/// The hash of a row that has one more column, with this value.
pub fn extend_hash(hash: u64, value: ValueRef) -> u64 {
    let mix = |kind: u64, bytes: &[u8]| xxh3_64_with_seed(bytes, hash ^ kind);
    match value {
        ValueRef::Null => mix(0, &[]),
        ValueRef::Integer(number) => mix(1, &number.to_le_bytes()),
        // SQLite stores a whole REAL as an integer, and reports it as either.
        ValueRef::Real(number) if (number as i64) as f64 == number => {
            mix(1, &(number as i64).to_le_bytes())
        }
        ValueRef::Real(number) => mix(2, &number.to_le_bytes()),
        ValueRef::Text(bytes) => mix(3, bytes),
        ValueRef::Blob(bytes) => mix(4, bytes),
    }
}

impl<'a> RowChange<'a> {
    /// A whole row, in place of any that has its rowid.
    pub fn insert(table: &'a str, rowid: i64, values: &[ValueRef<'a>]) -> Self {
        let delta = row_hash(table, rowid, values.iter().copied());
        let values = (0..).zip(values.iter().copied()).collect();
        Self { action: Action::Insert, table, rowid, new_rowid: rowid, delta, values }
    }

    /// The same as this insert, for a log that has the row with `old` values and the hash `old_hash`.
    pub fn into_update_of(mut self, old: &[ValueRef], old_hash: u64) -> Self {
        self.values.retain(|(column, value)| old.get(usize::from(*column)) != Some(value));
        Self { action: Action::Update, delta: self.delta.wrapping_sub(old_hash), ..self }
    }

    pub fn delete(table: &'a str, rowid: i64) -> Self {
        Self {
            action: Action::Delete,
            table,
            rowid,
            new_rowid: rowid,
            delta: 0,
            values: Vec::new(),
        }
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        // SQLite's strings are shorter than 2 GiB, and its rows have under 32,768 columns.
        let sized = |out: &mut Vec<u8>, kind: u8, bytes: &[u8]| {
            out.push(kind);
            out.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
            out.extend_from_slice(bytes);
        };
        let number = |out: &mut Vec<u8>, kind: u8, bytes: [u8; 8]| {
            out.push(kind);
            out.extend_from_slice(&bytes);
        };
        sized(out, self.action as u8, self.table.as_bytes());
        for field in [self.rowid as u64, self.new_rowid as u64, self.delta] {
            out.extend_from_slice(&field.to_le_bytes());
        }
        out.extend_from_slice(&(self.values.len() as u16).to_le_bytes());
        for (column, value) in &self.values {
            out.extend_from_slice(&column.to_le_bytes());
            match value {
                ValueRef::Null => out.push(b'n'),
                ValueRef::Integer(value) => number(out, b'i', value.to_le_bytes()),
                ValueRef::Real(value) => number(out, b'f', value.to_le_bytes()),
                ValueRef::Text(bytes) => sized(out, b't', bytes),
                ValueRef::Blob(bytes) => sized(out, b'b', bytes),
            }
        }
    }

    /// The changes in `bytes`; `None` if any is malformed.
    pub fn decode_all(mut bytes: &'a [u8]) -> Option<Vec<Self>> {
        std::iter::from_fn(|| (!bytes.is_empty()).then(|| Self::decode(&mut bytes))).collect()
    }

    fn decode(rest: &mut &'a [u8]) -> Option<Self> {
        let [letter] = take(rest)?;
        let actions = [Action::Insert, Action::Update, Action::Delete];
        Some(Self {
            action: actions.into_iter().find(|action| *action as u8 == letter)?,
            table: str::from_utf8(take_sized(rest)?).ok()?,
            rowid: i64::from_le_bytes(take(rest)?),
            new_rowid: i64::from_le_bytes(take(rest)?),
            delta: u64::from_le_bytes(take(rest)?),
            values: (0..u16::from_le_bytes(take(rest)?))
                .map(|_| Some((u16::from_le_bytes(take(rest)?), take_value(rest)?)))
                .collect::<Option<_>>()?,
        })
    }

    pub fn value(&self, column: u16) -> Option<ValueRef<'a>> {
        self.values.iter().find(|(index, _)| *index == column).map(|(_, value)| *value)
    }
}

/// Splits the first `N` bytes off.
pub fn take<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    rest.split_off(..N)?.try_into().ok()
}

/// Splits off a four-byte length and that many bytes.
fn take_sized<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_le_bytes(take(rest)?);
    rest.split_off(..length as usize)
}

fn take_value<'a>(rest: &mut &'a [u8]) -> Option<ValueRef<'a>> {
    Some(match &take(rest)? {
        b"n" => ValueRef::Null,
        b"i" => ValueRef::Integer(i64::from_le_bytes(take(rest)?)),
        b"f" => ValueRef::Real(f64::from_le_bytes(take(rest)?)),
        b"t" => ValueRef::Text(take_sized(rest)?),
        b"b" => ValueRef::Blob(take_sized(rest)?),
        _ => return None,
    })
}
