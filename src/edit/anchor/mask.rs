//! The masks that Hermes shows in place of secrets, and that a model then copies into an edit.
//!
//! Some can be nothing else. Stars and dots are ordinary text too, so they count only where the
//! file has something that they would stand for.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex, escape};

use crate::edit::lines::boundary;

/// How much text on each side of an edit may show that its stars are a mask.
const CONTEXT_BYTES: usize = 100;

static MASK: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x)
        «redacted[^»\n]{0,40}» | \[REDACTED\ PRIVATE\ KEY\]
        # Stars before a URL's host, and after a bot's number or the name of a credential.
      | (?<user>//|[[:word:].%+-]*:|) \*\*\* @
      | (?<name>
            [0-9]{8}:
          | (?i-u:key|token|secret|pass|pwd|credential|auth|cookie)[[:word:].-]*
            ["']?\]?[\ \t]*[:=][\ \t]*["']?(?:[A-Za-z]+\ )?
        ) \*\*\* (?<next>[^*[:word:]]|$)
        # The two ends of a token, and of a telephone number.
      | (?<head>[[:word:]-]{4}) \.\.\. (?<tail>[[:word:]=-]{4})
      | (?<code>\+[0-9]{1,3}) \*{4} (?<digits>[0-9]{2,4})
    "#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// Whether `find` has a mask where the file has the secret.
pub fn hides_text(file: &str, find: &str) -> bool {
    masks(find).iter().any(|(text, mask)| !file.contains(text) && mask.stands_for_text_in(file))
}

/// Whether writing `new` over `span` adds a mask for a secret.
pub fn is_added(file: &str, span: &Range<usize>, new: &str) -> bool {
    let start = boundary(file, span.start.saturating_sub(CONTEXT_BYTES));
    let end = boundary(file, span.end + CONTEXT_BYTES);
    let new = [&file[start..span.start], new, &file[span.end..end]].concat();
    let added = masks(&new);
    let kept = if added.is_empty() { HashMap::new() } else { masks(&file[start..end]) };
    added.iter().any(|(text, mask)| {
        let before = kept.get(text).map_or(0, |mask| mask.count);
        mask.count > before && mask.stands_for_text_in(file)
    })
}

struct Mask {
    count: usize,
    /// A pattern for the text before it was masked. None if the mask can be nothing else.
    original: Option<String>,
}

impl Mask {
    fn stands_for_text_in(&self, file: &str) -> bool {
        let is_there = |pattern: &String| Regex::new(pattern).map_or(true, |it| it.is_match(file));
        self.original.as_ref().is_none_or(is_there)
    }
}

/// The masks of a text, each under its own text with what stands before it.
fn masks(text: &str) -> HashMap<&str, Mask> {
    let mut masks = HashMap::new();
    // Most edits have none, and are spared compiling the pattern.
    if !["***", "...", "«redacted", "[REDACTED"].iter().any(|sign| text.contains(sign)) {
        return masks;
    }
    for found in MASK.captures_iter(text) {
        let whole = found.get_match();
        let end = found.name("next").map_or(whole.end(), |next| next.start());
        let new = || Mask { count: 0, original: original(&found) };
        masks.entry(&text[whole.start()..end]).or_insert_with(new).count += 1;
    }
    masks
}

fn original(found: &Captures) -> Option<String> {
    let part = |name| found.name(name).map(|part| escape(part.as_str()));
    if let Some(user) = part("user") {
        // Any password will do, since an edit may copy a URL and change its user.
        let user = if user == "//" { "" } else { "[^:@/[:space:]]*:" };
        return Some(format!("//{user}[^*@/[:space:]][^@[:space:]]*@"));
    }
    if let Some(name) = part("name") {
        return Some(name + r#"[^*"'[:space:]]"#);
    }
    match part("head") {
        Some(head) => Some(head + "[[:word:].+/=:-]{4,}" + &part("tail")?),
        None => Some(part("code")? + "[0-9]+" + &part("digits")?),
    }
}
