//! The anchor matcher: finds the one place that an edit means, or refuses.
//!
//! [`locate`] is pure: it takes a file's bytes and returns a span with the bytes to put there.
//! It overlooks what a model gets wrong in transit (see [`Tolerance`]) and nothing else.
//!
//! ```
//! use hermes_sidecar::edit::{Reason, Tolerance, locate};
//!
//! let mut file = b"if ready:\r\n\tstart()\r\n".to_vec();
//! let splice = locate(&file, "if ready:\n    start()", "if ready:\n    start()\n    wait()")?;
//! assert_eq!(splice.tolerances, [Tolerance::LineEnds, Tolerance::Indentation]);
//!
//! file.splice(splice.span, splice.bytes);
//! assert_eq!(file, b"if ready:\r\n\tstart()\r\n\twait()\r\n");
//! assert_eq!(locate(&file, "stop()", "halt()"), Err(Reason::NotFound));
//! # Ok::<(), Reason>(())
//! ```

mod anchor;
pub(crate) mod command;
mod compare;
mod disk;
mod encoding;
mod excerpt;
mod index;
pub(crate) mod journal;
mod lines;
mod plan;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod properties;
mod read;
mod refusal;
mod report;
mod request;
mod results;

use std::ops::Range;

pub use anchor::Tolerance;
pub use refusal::Reason;

/// A change to a file: `bytes` take the place of `span`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Splice {
    /// The bytes of the file that `find` matched.
    pub span: Range<usize>,
    /// `replace`, in the file's encoding, indentation and line ends.
    pub bytes: Vec<u8>,
    /// What had to be overlooked. Empty for an exact match.
    pub tolerances: Vec<Tolerance>,
}

/// Finds the one place of `find` in a file, and the bytes that make it read as `replace`.
///
/// The file may have any line ends. Unless it is UTF-8 or UTF-16, only ASCII can be added to it.
/// Time and memory are linear in its size.
pub fn locate(file: &[u8], find: &str, replace: &str) -> Result<Splice, Reason> {
    let decoded = encoding::Decoded::new(file, None)?;
    let anchor =
        anchor::Document::new(&decoded.text).anchor(find, replace).map_err(|miss| miss.reason())?;
    let (span, bytes) = decoded.encode(&anchor.span, &anchor.text)?;
    if file[span.clone()] == bytes {
        return Err(Reason::NoChange);
    }
    Ok(Splice { span, bytes, tolerances: anchor.tolerances })
}
