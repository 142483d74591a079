//! Finding a secret in stored bytes, and writing asterisks over it.

use std::io::{self, Read};

use regex::bytes::{Regex, RegexBuilder};

const BLOCK_BYTES: u64 = 1 << 20;

pub struct Mask {
    /// Each spelling of each text, the longest first.
    pattern: Regex,
    longest: usize,
}

impl Mask {
    /// Without any text, it finds nothing.
    pub fn of_all(texts: &[String]) -> Self {
        let mut all = Vec::from_iter(texts.iter().flat_map(|text| spellings(text)));
        all.retain(|spelling| !spelling.is_empty());
        all.sort_by_key(|spelling| std::cmp::Reverse(spelling.len()));
        let escaped = all.iter().map(|spelling| regex::escape(spelling));
        let any = if all.is_empty() { "[a&&b]".into() } else { Vec::from_iter(escaped).join("|") };
        let pattern = RegexBuilder::new(&any).size_limit(usize::MAX).build();
        Self {
            pattern: pattern.expect("it is escaped"),
            longest: all.first().map_or(0, String::len),
        }
    }

    pub fn pattern(&self) -> &Regex {
        &self.pattern
    }

    pub fn finds(&self, bytes: &[u8]) -> bool {
        self.pattern.is_match(bytes)
    }

    pub fn finds_in(&self, mut source: impl Read) -> io::Result<bool> {
        let mut block = Vec::new();
        while source.by_ref().take(BLOCK_BYTES).read_to_end(&mut block)? > 0 {
            if self.finds(&block) {
                return Ok(true);
            }
            block.drain(..block.len().saturating_sub(self.longest));
        }
        Ok(false)
    }

    /// The bytes with the secret masked, and as many as before; `None` if they do not have it.
    pub fn apply(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let mut masked = self.finds(bytes).then(|| bytes.to_vec())?;
        self.pattern.find_iter(bytes).for_each(|found| masked[found.range()].fill(b'*'));
        Some(masked)
    }
}

/// A text as it was typed and as JSON spells it, once and twice over.
pub fn spellings(text: &str) -> Vec<String> {
    let once = json_spellings(text);
    let twice = Vec::from_iter(once.iter().flat_map(|it| json_spellings(it)));
    let mut all = [vec![text.to_owned()], once.into(), twice].concat();
    all.sort();
    all.dedup();
    all
}

/// With characters beyond ASCII as they are, and as Python escapes them.
fn json_spellings(text: &str) -> [String; 2] {
    let quoted = serde_json::Value::from(text).to_string();
    let plain = &quoted[1..quoted.len() - 1];
    let unit = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    [plain.into(), plain.encode_utf16().map(unit).collect()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_secret_is_masked_in_each_spelling_and_json_stays_valid() {
        let mask = Mask::of_all(&["k\"é".into()]);
        for (stored, expected) in [
            ("a k\"é b k\"é", Some("a **** b ****")),
            (r#"{"x": "k\"é"}"#, Some(r#"{"x": "*****"}"#)),
            (r#"{"x": "k\"\u00e9"}"#, Some(r#"{"x": "*********"}"#)),
            (r#""{\"x\": \"k\\\"\\u00e9\"}""#, Some(r#""{\"x\": \"************\"}""#)),
            ("K\"é", None),
        ] {
            assert_eq!(
                mask.apply(stored.as_bytes()).as_deref(),
                expected.map(str::as_bytes),
                "{stored}"
            );
        }
    }
}
