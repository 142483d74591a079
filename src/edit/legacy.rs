//! Keeping edits safe in files that are read as Latin-1 but are in an older encoding of another
//! script, such as Shift-JIS, GBK or Windows-1251.
//!
//! The encoding is only a guess, so it is used to refuse and never to write.

use std::collections::HashSet;
use std::ops::Range;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;

/// How much of a file, from its first byte beyond ASCII, the guess rests on.
const SAMPLE_BYTES: usize = 64 << 10;
/// A few accented letters fit any script by chance.
const FEWEST_BYTES: usize = 3;

/// The encoding that the file seems to be in, unless that is one of the Latin script.
pub fn other_script(file: &[u8]) -> Option<&'static Encoding> {
    use encoding_rs::*;

    let from = Encoding::ascii_valid_up_to(file).saturating_sub(2);
    let sample = &file[from..file.len().min(from + SAMPLE_BYTES)];
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(sample, from + sample.len() == file.len());
    let guess = detector.guess(None, Utf8Detection::Deny);
    let latin = [
        WINDOWS_1250,
        WINDOWS_1252,
        WINDOWS_1254,
        WINDOWS_1257,
        WINDOWS_1258,
        ISO_8859_2,
        ISO_8859_4,
        ISO_8859_13,
    ];
    let is_telling = sample.iter().filter(|byte| !byte.is_ascii()).count() >= FEWEST_BYTES;
    (is_telling && !latin.contains(&guess)).then_some(guess)
}

/// Whether an end of `span` falls inside a character, whose second byte may look like ASCII.
pub fn splits_a_character(file: &[u8], span: &Range<usize>, encoding: &'static Encoding) -> bool {
    [span.start, span.end].into_iter().any(|at| {
        // No character of these encodings has a later byte below this.
        let start = file[..at].iter().rposition(|&byte| byte < b'0').map_or(0, |found| found + 1);
        !encoding.is_single_byte()
            && encoding
                .decode_without_bom_handling_and_without_replacement(&file[start..at])
                .is_none()
    })
}

/// Whether `new` has a run of bytes beyond ASCII that the file does not have.
pub fn adds_letters(file: &[u8], new: &[u8]) -> bool {
    fn runs(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
        bytes.split(u8::is_ascii).filter(|run| !run.is_empty())
    }
    let mut added: HashSet<_> = runs(new).collect();
    !added.is_empty() && !runs(file).any(|run| added.remove(run) && added.is_empty())
}
