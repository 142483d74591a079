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
    parse_file(path, &read_bytes(path)?)
}

pub fn read_bytes(path: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    // Opening a FIFO would wait for ever.
    let read = std::fs::metadata(path).and_then(|about| match about.len() {
        _ if !about.is_file() => Err(std::io::Error::other("not a regular file")),
        size if size > MAX_FILE_BYTES => Err(std::io::Error::other("larger than 4 MiB")),
        _ => std::fs::File::open(path)?.read_to_end(&mut bytes),
    });
    read.map_err(|cause| format!("{}: cannot be read: {cause}", path.display()))?;
    Ok(bytes)
}

/// Parses what was read from the file at `path`.
pub fn parse_file<T: DeserializeOwned>(path: &Path, bytes: &[u8]) -> Result<T, String> {
    let text = decode(bytes).map_err(|line| {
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
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, usize> {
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

/// Deserializes a whole number, which a program may have written as `30.0`.
pub fn whole_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    match f64::deserialize(deserializer)? {
        number if number >= 0.0 && number.fract() == 0.0 => Ok(number as u64),
        number => Err(de::Error::custom(format!("{number} is not a whole number"))),
    }
}

/// The keys of a struct that derives `Deserialize`.
pub fn keys_of<T: DeserializeOwned>() -> &'static [&'static str] {
    struct Probe<'a>(&'a mut &'static [&'static str]);
    impl<'de> Deserializer<'de> for Probe<'_> {
        type Error = de::value::Error;

        fn deserialize_any<V: de::Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
            Err(de::Error::custom("only the keys are wanted"))
        }

        fn deserialize_struct<V: de::Visitor<'de>>(
            self,
            _: &'static str,
            keys: &'static [&'static str],
            visitor: V,
        ) -> Result<V::Value, Self::Error> {
            *self.0 = keys;
            self.deserialize_any(visitor)
        }

        serde::forward_to_deserialize_any! {
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
            unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
        }
    }
    let mut keys = &[][..];
    let _ = T::deserialize(Probe(&mut keys));
    keys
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
