//! Stored text on its way to a terminal, which must show it and not obey it.

/// Control characters become U+FFFD, apart from line ends and tabs.
pub fn printable(text: &str) -> String {
    let is_shown = |c: char| !(c.is_control() || is_direction_mark(c)) || matches!(c, '\n' | '\t');
    text.replace("\r\n", "\n").chars().map(|c| if is_shown(c) { c } else { '\u{fffd}' }).collect()
}

/// These reorder the text after them.
fn is_direction_mark(c: char) -> bool {
    matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn one_line(text: &str) -> String {
    printable(&Vec::from_iter(text.split_whitespace()).join(" "))
}

/// As one word of a command that the user may paste.
pub fn shell_word(text: &str) -> String {
    shlex::try_quote(&printable(text)).map_or_else(|_| String::new(), Into::into)
}
