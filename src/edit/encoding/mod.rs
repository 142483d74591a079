//! Reading a file's bytes as text, and turning a change of that text back into bytes.
//!
//! A file is never encoded anew as a whole. Only new characters are encoded, so bytes that
//! no encoding explains survive an edit.

mod declared;
mod unknown;

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Range;

use similar::DiffTag;

use super::compare;
use super::lines::BOM;
use super::refusal::{MAX_FILE_BYTES, Reason};

/// How much of a file's start decides whether it is text.
const SAMPLE_BYTES: usize = 8192;
const CHARS_PER_MARK: usize = 4096;
/// Windows-1252's characters for the bytes 0x80 to 0x9F, where it differs from Latin-1.
const WINDOWS: [char; 32] = [
    '€', '\u{81}', '‚', 'ƒ', '„', '…', '†', '‡', 'ˆ', '‰', 'Š', '‹', 'Œ', '\u{8d}', 'Ž', '\u{8f}',
    '\u{90}', '‘', '’', '“', '”', '•', '–', '—', '˜', '™', 'š', '›', 'œ', '\u{9d}', 'ž', 'Ÿ',
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Encoding {
    Utf8,
    /// Not UTF-8, and not named. It is read as Windows-1252, and only ASCII is added.
    Unknown,
    Utf16 {
        big_endian: bool,
    },
    /// Any other that a request names. ASCII is itself there, and each character stands alone.
    Named(Named),
}

/// An encoding that a request names.
pub type Named = &'static encoding_rs::Encoding;

/// The encoding with this label in the WHATWG Encoding Standard.
pub fn named(label: &str) -> Result<Named, String> {
    let known = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
    // What a byte means in ISO-2022-JP depends on those before it, so it cannot be spliced.
    known.filter(|&encoding| encoding != encoding_rs::ISO_2022_JP).ok_or_else(|| {
        format!(
            "encoding {label:?} is not supported. Use a name such as utf-8, utf-16le, latin1, \
             windows-1250, iso-8859-2, koi8-r, shift_jis, gbk, big5 or euc-kr."
        )
    })
}

/// A file as text.
pub struct Decoded<'a> {
    pub text: Cow<'a, str>,
    bytes: &'a [u8],
    encoding: Encoding,
    /// Offsets of the same characters in `text` and in `bytes`; none if the two are equal.
    marks: Vec<(usize, usize)>,
    /// Whether bytes that are valid UTF-8 declare another encoding, which the request left open.
    declares_another: OnceCell<bool>,
}

impl<'a> Decoded<'a> {
    /// Reads a file in the encoding that is named, or else as UTF-8, UTF-16 or Windows-1252.
    pub fn new(bytes: &'a [u8], named: Option<Named>) -> Result<Self, Reason> {
        if bytes.len() > MAX_FILE_BYTES {
            return Err(Reason::TooLarge);
        }
        let mut file = Self {
            text: Cow::Borrowed(""),
            bytes,
            encoding: Encoding::Utf8,
            marks: Vec::new(),
            declares_another: named.map_or_else(OnceCell::new, |_| false.into()),
        };
        match (named.map(|named| check(bytes, named)).transpose()?, utf16_order(bytes)) {
            (Some(Encoding::Utf8), _) | (None, None) => match std::str::from_utf8(bytes) {
                Ok(text) => file.text = Cow::Borrowed(text),
                Err(_) => file.decode(Encoding::Unknown),
            },
            (Some(encoding), _) => file.decode(encoding),
            (None, Some(big_endian)) => file.decode(Encoding::Utf16 { big_endian }),
        }
        if file.looks_binary() { Err(Reason::Binary) } else { Ok(file) }
    }

    fn decode(&mut self, encoding: Encoding) {
        let (mut text, mut at) = (String::with_capacity(self.bytes.len()), 0);
        for (count, (c, width)) in characters(self.bytes, encoding).enumerate() {
            if count % CHARS_PER_MARK == 0 {
                self.marks.push((text.len(), at));
            }
            text.push(c);
            at += width;
        }
        (self.text, self.encoding) = (Cow::Owned(text), encoding);
    }

    /// Whether some of the file was read as Windows-1252 only because it is not UTF-8.
    pub fn is_assumed(&self) -> bool {
        self.encoding == Encoding::Unknown
    }

    fn looks_binary(&self) -> bool {
        let sample = &self.text.as_bytes()[..self.text.len().min(SAMPLE_BYTES)];
        let controls = sample.iter().filter(|byte| matches!(byte, 1..=6 | 14..=26 | 28..=31));
        // Valid UTF-8 is rarely an accident, so it takes more to call it binary.
        let one_in = if self.marks.is_empty() { 3 } else { 32 };
        memchr::memchr(0, self.text.as_bytes()).is_some()
            || controls.count() * one_in > sample.len()
    }

    /// The offset in the file of the character at `at` in the text.
    fn offset(&self, at: usize) -> usize {
        let passed = self.marks.partition_point(|&(in_text, _)| in_text <= at);
        let Some(&(in_text, in_file)) = self.marks[..passed].last() else { return at };
        let between = self.text[in_text..at].chars().count();
        let rest = characters(&self.bytes[in_file..], self.encoding);
        in_file + rest.take(between).map(|(_, width)| width).sum::<usize>()
    }

    /// The bytes to replace, and what with, so that `span` of the text reads `new`.
    pub fn encode(
        &self,
        span: &Range<usize>,
        new: &str,
    ) -> Result<(Range<usize>, Vec<u8>), Reason> {
        let range = self.offset(span.start)..self.offset(span.end);
        let (old, old_bytes) = (&self.text[span.clone()], &self.bytes[range.clone()]);
        let declares_another = || !self.text.starts_with(BOM) && declared::is_not_utf8(self.bytes);
        let cause = match self.encoding {
            Encoding::Unknown => "is not UTF-8",
            Encoding::Utf8
                if !new.is_ascii() && *self.declares_another.get_or_init(declares_another) =>
            {
                "declares an encoding other than UTF-8"
            }
            _ => return Ok((range, self.rewrite(old, old_bytes, new)?)),
        };
        let widths = characters(old_bytes, self.encoding).map(|(_, width)| width);
        let bytes = unknown::rewrite(self.bytes, &range, [old, new], widths);
        Ok((range, bytes.ok_or(Reason::OtherEncoding(cause))?))
    }

    /// The bytes of `new`, to take the place of `old_bytes`, which read as `old_text`.
    fn rewrite(&self, old_text: &str, old_bytes: &[u8], new: &str) -> Result<Vec<u8>, Reason> {
        let encoding = self.encoding;
        if encode(old_text.chars(), encoding).is_ok_and(|bytes| bytes == old_bytes) {
            return encode(new.chars(), encoding);
        }
        // A character of the span has two codes or none, so those that stay are copied.
        let (old, new): (Vec<_>, Vec<_>) = (old_text.chars().collect(), new.chars().collect());
        let mut widths = characters(old_bytes, self.encoding).map(|(_, width)| width);
        let (mut bytes, mut at) = (Vec::new(), 0);
        for (tag, from, to) in compare::steps(&old, &new) {
            let end = at + widths.by_ref().take(from.len()).sum::<usize>();
            match tag {
                DiffTag::Equal => bytes.extend(&old_bytes[at..end]),
                _ => bytes.extend(encode(new[to].iter().copied(), encoding)?),
            }
            at = end;
        }
        Ok(bytes)
    }
}

/// Refuses a file that cannot be in the encoding that was named.
fn check(bytes: &[u8], named: Named) -> Result<Encoding, Reason> {
    let encoding = match named {
        _ if named == encoding_rs::UTF_8 => Encoding::Utf8,
        _ if named == encoding_rs::UTF_16LE => Encoding::Utf16 { big_endian: false },
        _ if named == encoding_rs::UTF_16BE => Encoding::Utf16 { big_endian: true },
        _ => Encoding::Named(named),
    };
    let fits = match encoding_rs::Encoding::for_bom(bytes) {
        Some((marked, _)) => marked == named,
        // Any ASCII is valid UTF-16, and read so, its secrets would pass redaction.
        None => !matches!(encoding, Encoding::Utf16 { .. }) || bytes.contains(&0),
    };
    let is_valid = fits && strictly(bytes, named).is_some();
    if is_valid { Ok(encoding) } else { Err(Reason::NotInEncoding(named.name())) }
}

fn strictly(bytes: &[u8], named: Named) -> Option<Cow<'_, str>> {
    named.decode_without_bom_handling_and_without_replacement(bytes)
}

/// Whether UTF-16 is big-endian, by its BOM or by where its zero bytes are.
fn utf16_order(bytes: &[u8]) -> Option<bool> {
    let sample = &bytes[..bytes.len().min(SAMPLE_BYTES)];
    let zeros = |side| sample.iter().skip(side).step_by(2).filter(|&&byte| byte == 0).count();
    let lopsided = |many: usize, few: usize| many >= 4 && many * 8 > sample.len() && few * 4 < many;
    match sample {
        _ if bytes.len() % 2 == 1 => None,
        [0xff, 0xfe, ..] => Some(false),
        [0xfe, 0xff, ..] => Some(true),
        _ if lopsided(zeros(1), zeros(0)) => Some(false),
        _ => lopsided(zeros(0), zeros(1)).then_some(true),
    }
}

/// Each character with its width in bytes. In 8-bit text, what is not UTF-8 is Windows-1252.
fn characters(mut bytes: &[u8], encoding: Encoding) -> impl Iterator<Item = (char, usize)> {
    std::iter::from_fn(move || {
        let first = *bytes.first()?;
        let head = &bytes[..bytes.len().min(4)];
        let (c, width) = match encoding {
            Encoding::Utf16 { big_endian } => {
                let unit = if big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
                let units = head.as_chunks().0.iter().map(|&pair| unit(pair));
                let c = char::decode_utf16(units).next()?.unwrap_or(char::REPLACEMENT_CHARACTER);
                (c, c.len_utf16() * 2)
            }
            _ if first.is_ascii() => (first.into(), 1),
            Encoding::Named(named) => (1..=head.len()).find_map(|width| {
                Some((strictly(&head[..width], named)?.chars().next()?, width))
            })?,
            _ => match head.utf8_chunks().next()?.valid().chars().next() {
                Some(c) => (c, c.len_utf8()),
                None => {
                    (WINDOWS.get(usize::from(first) - 0x80).copied().unwrap_or(first.into()), 1)
                }
            },
        };
        bytes = &bytes[width..];
        Some((c, width))
    })
}

fn encode(text: impl Iterator<Item = char>, encoding: Encoding) -> Result<Vec<u8>, Reason> {
    let mut bytes = Vec::new();
    for c in text {
        match encoding {
            Encoding::Utf8 => bytes.extend(c.encode_utf8(&mut [0; 4]).as_bytes()),
            Encoding::Utf16 { big_endian } => {
                let pair = if big_endian { u16::to_be_bytes } else { u16::to_le_bytes };
                bytes.extend(c.encode_utf16(&mut [0; 2]).iter().flat_map(|&unit| pair(unit)));
            }
            Encoding::Named(named) => {
                let mut buffer = [0; 4];
                let letter = &*c.encode_utf8(&mut buffer);
                let (encoded, ..) = named.encode(letter);
                // For a character that an encoding lacks, the library writes a stand-in.
                if strictly(&encoded, named).as_deref() != Some(letter) {
                    return Err(Reason::Unencodable(c));
                }
                bytes.extend(&*encoded);
            }
            Encoding::Unknown => return Err(Reason::Unencodable(c)),
        }
    }
    Ok(bytes)
}
