//! Reading JSON that Python wrote.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::de::DeserializeOwned;

/// An escaped backslash or a whole surrogate pair, or else (group 1) half a pair.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i-u)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})";
    Regex::new(pattern).expect("the pattern is valid")
});

/// The JSON value at the start of `text`. Hermes appends hints to tool results.
///
/// Half a surrogate pair, which Python accepts, becomes U+FFFD.
pub fn leading<T: DeserializeOwned>(text: &str) -> Option<T> {
    let parse = |text: &str| serde_json::Deserializer::from_str(text).into_iter().next()?.ok();
    parse(text).or_else(|| {
        if !text.contains("\\ud") && !text.contains("\\uD") {
            return None;
        }
        parse(&ESCAPE.replace_all(text, |found: &Captures| {
            if found.get(1).is_some() { r"\ufffd".to_owned() } else { found[0].to_owned() }
        }))
    })
}
