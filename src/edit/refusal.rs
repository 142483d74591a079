//! Why the matcher declines an edit, in words that help the next try.

use std::fmt;

/// The largest file that the editor opens.
pub const MAX_FILE_BYTES: usize = 128 << 20;
pub const NO_CHANGE: &str = "no change: the file already reads as replace does.";

/// Why an edit cannot be placed. Its `Display` form says what to try next.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// `find` is empty.
    EmptyFind,
    /// No reading of `find` is in the file.
    NotFound,
    /// `find` is in the file more than once.
    Ambiguous,
    /// `find` has a place, but `replace` could be meant in more than one way.
    Unclear,
    /// The file would stay as it is.
    NoChange,
    /// The file's encoding has no bytes for this character of `replace`.
    Unencodable(char),
    /// The file seems to be in this encoding, and the edit would add to its letters or split one.
    OtherEncoding(&'static str),
    /// The file is not text.
    Binary,
    /// The file is larger than 128 MiB.
    TooLarge,
    /// The request names this encoding, and the file's bytes or byte-order mark say otherwise.
    NotInEncoding(&'static str),
}

impl std::error::Error for Reason {}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::EmptyFind => f.write_str(
                "find required, and it cannot be empty: give the text to replace. \
                 To insert, put a neighbouring line in both find and replace.",
            ),
            Self::NotFound => f.write_str(
                "find text not located: words, numbers and nesting must be as in the file. \
                 Copy the text from a candidate, or read the file again.",
            ),
            Self::Ambiguous => f.write_str(
                "find text matched MORE THAN ONCE. \
                 Add surrounding lines to find and replace until only one place fits.",
            ),
            Self::Unclear => f.write_str(
                "find differs from the file in indentation, escaping or line numbers, and it is \
                 unclear how that applies to replace. Send both as the file should hold them.",
            ),
            Self::NoChange => f.write_str(NO_CHANGE),
            Self::Unencodable(c) => write!(
                f,
                "the file's encoding, which is taken for Latin-1 (Windows-1252) unless the encoding \
                 argument names another, has no {c:?} (U+{:04X}). Use an escape sequence, or \
                 convert the file to UTF-8 first.",
                u32::from(*c)
            ),
            Self::OtherEncoding(name) => write!(
                f,
                "the file seems to be in {name}, where only ASCII can be added and find must not \
                 start or end inside a character. Name its encoding in the encoding argument."
            ),
            Self::NotInEncoding(name) => write!(
                f,
                "the file is not in {name}: its bytes or its byte-order mark do not fit. \
                 Correct the encoding argument, or leave it out."
            ),
            Self::Binary => f.write_str("this is a binary file; only text is supported."),
            Self::TooLarge => {
                write!(f, "the file is too large: the limit is {} MiB.", MAX_FILE_BYTES >> 20)
            }
        }
    }
}
