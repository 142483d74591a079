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
    /// The file is not known to be UTF-8 or UTF-16, for the reason given, and the edit would add
    /// a character beyond ASCII or could split one.
    OtherEncoding(&'static str),
    /// The file is not text.
    Binary,
    /// The file is larger than 128 MiB.
    TooLarge,
    /// The request names this encoding, and the file's bytes or byte-order mark say otherwise.
    NotInEncoding(&'static str),
    /// `replace` adds to `find`, and the file has that addition there already.
    AlreadyApplied,
    /// `find` has quotes in another shape than the file, and one of `replace` could break a string.
    UnclearQuotes,
    /// `find` has a redaction mask where the file has a secret.
    MaskInFind,
    /// `replace` would write a redaction mask in place of a secret.
    MaskInReplace,
    /// `find` starts or ends inside a number of the file, and `replace` changes that part of it.
    PartOfNumber,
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
                 unclear how that applies to replace. Send both as the file should hold them, in \
                 whole lines with their indentation.",
            ),
            Self::AlreadyApplied => f.write_str(
                "already applied: the file reads as replace does at this place. To add a second \
                 copy on purpose, put the existing copy in find too, and both copies in replace.",
            ),
            Self::UnclearQuotes => f.write_str(
                "find has plain quotes where the file has typographic ones, or the reverse, so it \
                 is unclear which quotes of replace end a string. Copy them as the candidate has \
                 them, or choose a find without them.",
            ),
            Self::MaskInFind => f.write_str(
                "find holds a redaction mask, such as *** or «redacted…». The file has a secret \
                 there, which is hidden from you, so copying the line again cannot match. Edit \
                 only the text before or after the mask, and keep it out of find and replace.",
            ),
            Self::MaskInReplace => f.write_str(
                "replace holds a redaction mask, such as *** or «redacted…», which would be \
                 written in place of the secret that it hides. Edit only the text before or after \
                 the secret. If you mean a placeholder, use another, such as <password>.",
            ),
            Self::PartOfNumber => f.write_str(
                "find matches only part of a number in the file, and replace would change that \
                 part. Put the whole number, as the candidate has it, in find.",
            ),
            Self::NoChange => f.write_str(NO_CHANGE),
            Self::Unencodable(c) => write!(
                f,
                "the encoding that was named has no {c:?} (U+{:04X}). Use an escape sequence, or \
                 convert the file to UTF-8 first.",
                u32::from(*c)
            ),
            Self::OtherEncoding(cause) => write!(
                f,
                "the file {cause}, and this edit would add a character beyond ASCII or could \
                 split one. Name the file's encoding in the encoding argument, or use an escape \
                 sequence."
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
