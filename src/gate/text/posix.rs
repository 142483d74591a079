//! The regular expressions of grep and find, in the syntax of the regex crate.

/// In a basic expression these are operators only after a backslash.
pub const BASIC: &str = "(){}|+?";
/// The same for the expressions of Emacs, which are GNU find's.
pub const EMACS: &str = "(){}|";

/// `escaped` are the operators that take a backslash, and that stand for themselves without one.
pub fn translate(expression: &str, escaped: &str) -> String {
    let (mut translated, mut letters) = (String::new(), expression.chars());
    while let Some(letter) = letters.next() {
        match (letter, (letter == '\\').then(|| letters.next()).flatten()) {
            (_, Some(next)) if escaped.contains(next) => translated.push(next),
            (_, Some(next)) => translated.extend(['\\', next]),
            _ if escaped.contains(letter) => translated.extend(['\\', letter]),
            _ => translated.push(letter),
        }
    }
    translated
}
