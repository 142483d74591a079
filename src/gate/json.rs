//! JSON files as editors save them.

use std::borrow::Cow;
use std::fmt;
use std::io::Read;
use std::marker::PhantomData;
use std::path::Path;

use serde::de::{self, Deserialize, DeserializeOwned, Deserializer, IntoDeserializer};

const MAX_FILE_BYTES: u64 = 4 << 20;

/// Reads a JSON file. An error names the file, the place and the cause.
pub fn read_file<T: DeserializeOwned>(path: &Path) -> Result<T, String> {
    let mut bytes = Vec::new();
    // Opening a FIFO would wait for ever.
    let read = std::fs::metadata(path).and_then(|about| match about.len() {
        _ if !about.is_file() => Err(std::io::Error::other("not a regular file")),
        size if size > MAX_FILE_BYTES => Err(std::io::Error::other("larger than 4 MiB")),
        _ => std::fs::File::open(path)?.read_to_end(&mut bytes),
    });
    read.map_err(|cause| format!("{}: cannot be read: {cause}", path.display()))?;
    let text = decode(&bytes).map_err(|line| {
        format!("{}, line {line}: not UTF-8; save the file as UTF-8", path.display())
    })?;
    parse(&text).map_err(|problem| format!("{}, {problem}", path.display()))
}

pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_str(text).map_err(|error| {
        let place = format!("line {} column {}", error.line(), error.column());
        let cause = error.to_string();
        let cause = cause.strip_suffix(&format!(" at {place}")).unwrap_or(&cause);
        format!("line {}, column {}: {cause}", error.line().max(1), error.column().max(1))
    })
}

/// UTF-8, or the UTF-16 that PowerShell writes, without a BOM. The error is a line number.
fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, usize> {
    let wide = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = rest.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16(&units).map(Cow::Owned).map_err(|_| 1)
    };
    match bytes {
        [0xFF, 0xFE, rest @ ..] => wide(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => wide(rest, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => std::str::from_utf8(rest)
            .map(Cow::Borrowed)
            .map_err(|bad| 1 + memchr::memchr_iter(b'\n', &rest[..bad.valid_up_to()]).count()),
    }
}

/// Deserializes a list, of which a single string is the short form.
pub fn one_or_many<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    struct Visitor<T>(PhantomData<T>);
    impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Visitor<T> {
        type Value = Vec<T>;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("a string or a list of strings")
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
            T::deserialize(text.into_deserializer()).map(|item| vec![item])
        }

        fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
            Vec::deserialize(de::value::SeqAccessDeserializer::new(items))
        }
    }
    deserializer.deserialize_any(Visitor(PhantomData))
}
