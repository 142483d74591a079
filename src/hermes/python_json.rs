//! JSON as Python's `json.dumps` writes it, with what strict JSON forbids: NaN and Infinity,
//! which become null, and half a surrogate pair, which becomes U+FFFD.

use serde::de::DeserializeOwned;
use serde_json::Value;

/// The value at the start of `text`. Hermes appends hints to tool results.
pub fn leading<T: DeserializeOwned>(text: &str) -> Option<T> {
    let first = |text: &str| serde_json::Deserializer::from_str(text).into_iter().next()?.ok();
    // Most text that fails is no JSON at all, and is not worth a copy.
    let may_be_mended =
        || ["\\ud", "\\uD", "NaN", "Infinity"].iter().any(|sign| text.contains(sign));
    first(text).or_else(|| may_be_mended().then(|| first(&repaired(text)))?)
}

/// A whole document. To call a payload of Python's malformed would let its call through ungated.
pub fn parse(bytes: &[u8]) -> serde_json::Result<Value> {
    serde_json::from_slice(bytes).or_else(|_| {
        let text = String::from_utf8_lossy(bytes);
        serde_json::from_str(&repaired(text.trim_start_matches('\u{feff}')))
    })
}

fn repaired(mut rest: &str) -> String {
    let escape = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut text, mut in_string) = (String::with_capacity(rest.len()), false);
    while let Some(c) = rest.chars().next() {
        let constant =
            || ["NaN", "Infinity", "-Infinity"].into_iter().find(|w| rest.starts_with(w));
        let (length, replacement) = match (c, escape(rest)) {
            (_, Some(0xD800..0xDC00)) if matches!(escape(&rest[6..]), Some(0xDC00..0xE000)) => {
                (12, None)
            }
            (_, Some(0xD800..0xE000)) => (6, Some("\u{fffd}")),
            ('\\', _) if rest[1..].starts_with(['"', '\\']) => (2, None),
            _ => match (!in_string).then(constant).flatten() {
                Some(word) => (word.len(), Some("null")),
                None => (c.len_utf8(), None),
            },
        };
        in_string ^= c == '"';
        text.push_str(replacement.unwrap_or(&rest[..length]));
        rest = &rest[length..];
    }
    text
}
