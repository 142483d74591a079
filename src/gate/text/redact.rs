//! Takes what may be secret out of text that is going to be logged.
//!
//! Hooks quote the calls that they judge, and a secret in a call need not look like one.
//! So a word that also occurs in the call is dropped, whatever it looks like.

use std::collections::HashSet;

use serde_json::Value;

const HIDDEN: &str = "[redacted]";
/// A name that holds one of these is followed by a secret.
const SECRET_NAMES: [&str; 9] =
    ["secret", "token", "passw", "passphrase", "key", "auth", "bearer", "credential", "cookie"];
/// Shorter words are kept even if the call has them, or no sentence would survive.
const MIN_QUOTED_CHARS: usize = 5;
const MIN_RANDOM_CHARS: usize = 16;

fn separates(c: char) -> bool {
    c.is_whitespace() || "\"'`=:,;&|()[]{}<>@?\\".contains(c)
}

pub fn names_secret(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    SECRET_NAMES.iter().any(|name| word.contains(name))
}

fn looks_random(word: &str) -> bool {
    let mixed = |piece: &str| {
        piece.len() >= MIN_RANDOM_CHARS
            && piece.contains(|c: char| c.is_ascii_alphabetic())
            && (piece.contains(|c: char| c.is_ascii_digit())
                || piece.chars().filter(char::is_ascii_uppercase).count() > 4)
    };
    if word.starts_with('/') { word.split('/').any(mixed) } else { mixed(word) }
}

/// Returns `text` without secrets. `sources` hold the user's text that a gate may have quoted.
pub fn redact(text: &str, sources: &[&Value]) -> String {
    let bare = |word| str::trim_end_matches(word, ['.', '!']);
    let mut unseen: HashSet<&str> =
        text.split(separates).map(bare).filter(|word| word.len() >= MIN_QUOTED_CHARS).collect();
    let mut quoted = HashSet::new();
    let variables = std::env::vars_os().filter(|(name, _)| names_secret(&name.to_string_lossy()));
    let variables =
        Value::from_iter(variables.map(|(_, value)| value.to_string_lossy().into_owned()));
    let mut pending = [sources, &[&variables]].concat();
    while let Some(value) = pending.pop() {
        match value {
            Value::Array(items) => pending.extend(items),
            Value::Object(fields) => pending.extend(fields.values()),
            Value::String(source) => quoted.extend(
                source
                    .split(separates)
                    .filter_map(|word| unseen.take(word.trim_end_matches(['.', '!']))),
            ),
            _ => {}
        }
    }

    let (mut clean, mut is_value) = (String::new(), false);
    for piece in text.split_inclusive(separates) {
        let word = piece.trim_end_matches(separates);
        let separator = &piece[word.len()..];
        let hidden =
            is_value || separator == "@" || looks_random(word) || quoted.contains(bare(word));
        clean.extend([if hidden && !word.is_empty() { HIDDEN } else { word }, separator]);
        if !word.is_empty() {
            let labels =
                separator != " " || word.starts_with('-') || word.eq_ignore_ascii_case("bearer");
            is_value = separator == "=" || (labels && names_secret(word));
        }
    }
    clean
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn secrets_go_and_the_sentence_stays() {
        let call = json!({"command": "mysql -u root swordfish"});
        for (text, expected) in [
            ("Blocked: mysql -u root swordfish.", "Blocked: [redacted] -u root [redacted]"),
            ("set PIN=1234 first", "set PIN=[redacted] first"),
            ("Authorization: Bearer abc", "Authorization: [redacted] [redacted]"),
            ("{\"password\": \"abc\"}", "{\"password\": \"[redacted]\"}"),
            ("https://me:pw@host/x", "https://me:[redacted]@host/x"),
            ("found ghp_a1B2c3D4e5F6g7H8 there", "found [redacted] there"),
            ("timed out after 2.0 s", "timed out after 2.0 s"),
        ] {
            assert_eq!(redact(text, &[&call]), expected);
        }
    }
}
