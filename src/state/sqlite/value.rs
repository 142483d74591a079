//! SQL values.

use rusqlite::types::ValueRef;

/// A parameter or a column value.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// SQL's NULL.
    Null,
    /// A 64-bit integer.
    Integer(i64),
    /// A floating-point number.
    Real(f64),
    /// Text, which may contain NULs.
    Text(String),
    /// Bytes. Stored text that is not UTF-8 is also returned as this.
    Blob(Vec<u8>),
}

impl Value {
    pub(crate) fn borrowed(&self) -> ValueRef<'_> {
        match self {
            Self::Null => ValueRef::Null,
            Self::Integer(number) => ValueRef::Integer(*number),
            Self::Real(number) => ValueRef::Real(*number),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
            Self::Blob(bytes) => ValueRef::Blob(bytes),
        }
    }

    pub(crate) fn copy_of(value: ValueRef<'_>) -> Self {
        match value {
            ValueRef::Null => Self::Null,
            ValueRef::Integer(number) => Self::Integer(number),
            ValueRef::Real(number) => Self::Real(number),
            ValueRef::Text(bytes) => String::from_utf8(bytes.to_vec())
                .map_or_else(|error| Self::Blob(error.into_bytes()), Self::Text),
            ValueRef::Blob(bytes) => Self::Blob(bytes.to_vec()),
        }
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Integer(number)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

/// A value exactly as SQLite stores it, even text that is not UTF-8.
#[derive(Clone, Debug, PartialEq)]
pub enum StoredValue {
    Null,
    Integer(i64),
    Real(f64),
    Text(Vec<u8>),
    Blob(Vec<u8>),
}

impl From<ValueRef<'_>> for StoredValue {
    fn from(value: ValueRef<'_>) -> Self {
        match value {
            ValueRef::Null => Self::Null,
            ValueRef::Integer(number) => Self::Integer(number),
            ValueRef::Real(number) => Self::Real(number),
            ValueRef::Text(bytes) => Self::Text(bytes.into()),
            ValueRef::Blob(bytes) => Self::Blob(bytes.into()),
        }
    }
}

impl StoredValue {
    pub fn borrowed(&self) -> ValueRef<'_> {
        match self {
            Self::Null => ValueRef::Null,
            Self::Integer(number) => ValueRef::Integer(*number),
            Self::Real(number) => ValueRef::Real(*number),
            Self::Text(bytes) => ValueRef::Text(bytes),
            Self::Blob(bytes) => ValueRef::Blob(bytes),
        }
    }

    pub fn map_bytes(&self, map: impl FnOnce(&[u8]) -> Vec<u8>) -> Self {
        match self {
            Self::Text(bytes) => Self::Text(map(bytes)),
            Self::Blob(bytes) => Self::Blob(map(bytes)),
            other => other.clone(),
        }
    }
}

/// Whether this is text that damage has reached: Python writes only UTF-8, and a lost sector
/// reads as a run of NULs. A tool's output can have such a run too.
pub fn looks_overwritten(value: &ValueRef) -> bool {
    matches!(value, ValueRef::Text(bytes)
        if str::from_utf8(bytes).is_err() || memchr::memmem::find(bytes, &[0; 8]).is_some())
}
