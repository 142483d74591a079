//! The inside of a word: quotes, escapes and expansions.

use super::syntax::{Parser, Script};

/// How far to look for the `))` that tells arithmetic from two subshells.
const ARITHMETIC_BYTES: usize = 2048;

#[derive(Default)]
pub struct Word(pub Vec<Part>);

pub enum Part {
    Text(String),
    /// An unquoted `{`, `,` or `}`.
    Brace(char),
    Variable {
        name: String,
        default: Option<Word>,
        quoted: bool,
    },
    /// `${name%suffix}`.
    Trimmed {
        name: String,
        suffix: Word,
        quoted: bool,
    },
    /// `$(...)` or backticks.
    Output {
        script: Script,
        quoted: bool,
    },
    /// `<(...)` or `>(...)`.
    Pipe(Script),
    /// An expansion whose value is not worked out, with the text in which commands may hide.
    Opaque(Word),
}

impl Word {
    /// Whether this is a builtin whose arguments are assignments.
    pub fn declares(&self) -> bool {
        let builtins = ["export", "local", "declare", "readonly", "typeset"];
        matches!(&self.0[..], [Part::Text(text)] if builtins.contains(&text.as_str()))
    }

    fn push_text(&mut self, more: &str) {
        match self.0.last_mut() {
            Some(Part::Text(text)) => text.push_str(more),
            _ => self.0.push(Part::Text(more.to_owned())),
        }
    }
}

pub fn ends_word(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\r' | '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>')
}

impl Parser<'_> {
    /// The next word, or `None` at an operator or a blank.
    pub fn word(&mut self) -> Option<Word> {
        let before = self.rest.len();
        let word = self.unquoted(ends_word);
        (self.rest.len() < before).then_some(word)
    }

    fn unquoted(&mut self, stop: fn(char) -> bool) -> Word {
        let mut word = Word::default();
        let mut may_be_home = true;
        while let Some(c) = self.rest.chars().next() {
            let home = std::mem::take(&mut may_be_home) && c == '~';
            if self.eat("<(") || self.eat(">(") {
                word.0.push(Part::Pipe(self.substitution()));
            } else if stop(c) {
                break;
            } else if home {
                let name = self.take_until(|c| !(c.is_alphanumeric() || "~_-.".contains(c)));
                let name = if name == "~" { "HOME" } else { name }.to_owned();
                word.0.push(Part::Variable { name, default: None, quoted: true });
            } else if self.eat("$'") {
                word.push_text(&self.ansi_c());
            } else if self.eat("'") {
                word.push_text(self.take_until(|c| c == '\''));
                self.eat("'");
            } else if self.eat("\"") || self.eat("$\"") {
                if self.rest.starts_with('"') {
                    word.push_text("");
                }
                self.quoted(&mut word, Some('"'));
            } else if self.eat("\\\n") || self.expansion(&mut word, false) {
            } else if self.eat("\\") {
                word.push_text(self.next_char());
            } else if matches!(c, '{' | ',' | '}') {
                self.next_char();
                word.0.push(Part::Brace(c));
            } else if "?*+@!".contains(c) && self.rest[1..].starts_with('(') {
                self.take(2);
                word.0.push(Part::Opaque(self.nested(|parser| parser.unquoted(|c| c == ')'))));
                self.eat(")");
            } else {
                word.push_text(self.next_char());
                word.push_text(self.take_until(|c| !c.is_alphanumeric()));
                may_be_home = c == '='
                    && matches!(word.0.last(), Some(Part::Text(text)) if text.ends_with('='));
                continue;
            }
            self.spend();
        }
        self.spend();
        word
    }

    /// Text in which only `$`, backticks and backslashes are special, up to and including `closer`.
    fn quoted(&mut self, word: &mut Word, closer: Option<char>) {
        while let Some(c) = self.rest.chars().next() {
            if Some(c) == closer {
                self.next_char();
                return;
            } else if self.eat("\\\n") || self.expansion(word, true) {
                self.spend();
            } else if self.eat("\\") {
                if !self.rest.starts_with(|c| "$`\\".contains(c) || Some(c) == closer) {
                    word.push_text("\\");
                }
                word.push_text(self.next_char());
            } else {
                word.push_text(self.next_char());
                word.push_text(self.take_until(|c| "$`\\".contains(c) || Some(c) == closer));
            }
        }
    }

    fn expansion(&mut self, word: &mut Word, quoted: bool) -> bool {
        let before = self.rest;
        let part = if self.eat("`") {
            Part::Output { script: self.backticks(quoted), quoted }
        } else if !self.eat("$") {
            return false;
        } else if let Some(expression) = self.arithmetic() {
            expression.0.into_iter().next().unwrap_or(Part::Opaque(Word::default()))
        } else if self.eat("(") {
            Part::Output { script: self.substitution(), quoted }
        } else if self.eat("{") {
            self.nested(|parser| parser.parameter(quoted))
        } else {
            let name = match self.rest.starts_with(|c| "@*#?$!-0123456789".contains(c)) {
                true => self.next_char(),
                false => self.take_until(|c| !(c.is_ascii_alphanumeric() || c == '_')),
            };
            if name.is_empty() {
                self.rest = before;
                return false;
            }
            Part::Variable { name: name.to_owned(), default: None, quoted }
        };
        word.0.push(part);
        true
    }

    /// The rest of a `${...}`.
    fn parameter(&mut self, quoted: bool) -> Part {
        let name = self.take_until(|c| !(c.is_ascii_alphanumeric() || "_[]@*".contains(c)));
        let name = name.to_owned();
        if self.eat("}") {
            return Part::Variable { name, default: None, quoted };
        }
        let keeps_value = [":-", ":=", ":?", "-", "=", "?"].iter().any(|mark| self.eat(mark));
        let trims = !keeps_value && (self.eat("%%") || self.eat("%"));
        let mut operand = Word::default();
        // Within double quotes, single quotes still pair up but no longer stop expansion.
        while quoted && keeps_value && self.eat("'") {
            self.quoted(&mut operand, Some('\''));
        }
        operand.0.extend(self.unquoted(|c| c == '}').0);
        self.eat("}");
        match keeps_value {
            true => Part::Variable { name, default: Some(operand), quoted },
            false if trims => Part::Trimmed { name, suffix: operand, quoted },
            false => Part::Opaque(operand),
        }
    }

    fn substitution(&mut self) -> Script {
        let outer = std::mem::take(&mut self.heredocs);
        let script = self.nested(|parser| parser.list(")"));
        let inner = std::mem::replace(&mut self.heredocs, outer);
        self.heredocs.extend(inner);
        script
    }

    fn backticks(&mut self, quoted: bool) -> Script {
        let mut text = String::new();
        loop {
            text.push_str(self.take_until(|c| c == '`' || c == '\\'));
            if !self.eat("\\") {
                self.eat("`");
                return self.aside(&text, |parser| parser.list(""));
            }
            if !self.rest.starts_with(|c| "$`\\".contains(c) || (quoted && c == '"')) {
                text.push('\\');
            }
            text.push_str(self.next_char());
        }
    }

    /// `((...))`, if that is what follows.
    pub fn arithmetic(&mut self) -> Option<Word> {
        let inside = self.rest.strip_prefix("((")?;
        let mut open = 1;
        let end = inside.bytes().take(ARITHMETIC_BYTES).position(|byte| {
            open += i32::from(byte == b'(') - i32::from(byte == b')');
            open == 0
        })?;
        self.rest = inside[end..].strip_prefix("))")?;
        Some(Word(vec![Part::Opaque(self.expanded(&inside[..end]))]))
    }

    pub fn expanded(&mut self, text: &str) -> Word {
        let mut word = Word::default();
        self.aside(text, |parser| parser.quoted(&mut word, None));
        word
    }

    /// Parses another text within this parser's limits.
    fn aside<T>(&mut self, text: &str, parse: impl FnOnce(&mut Parser) -> T) -> T {
        let mut parser = Parser { rest: text, heredocs: Vec::new(), ..*self };
        let parsed = parser.nested(parse);
        (self.tokens, self.gave_up) = (parser.tokens, parser.gave_up);
        parsed
    }

    /// The rest of a `$'...'`.
    fn ansi_c(&mut self) -> String {
        let mut text = String::new();
        loop {
            text.push_str(self.take_until(|c| c == '\'' || c == '\\'));
            if !self.eat("\\") {
                self.eat("'");
                return text;
            }
            self.rest = unescape(self.rest, &mut text);
        }
    }
}

/// Decodes the C-style escape whose backslash came just before `rest`, and returns what follows it.
pub fn unescape<'a>(rest: &'a str, text: &mut String) -> &'a str {
    let mut chars = rest.chars();
    let (digits, radix, most) = match chars.next() {
        Some('x') => (chars.as_str(), 16, 2),
        Some('u') => (chars.as_str(), 16, 4),
        Some('0'..='7') => (rest, 8, 3),
        other => {
            match other {
                Some('n') => text.push('\n'),
                Some('t') => text.push('\t'),
                Some('r') => text.push('\r'),
                Some(c @ ('\\' | '\'' | '"')) => text.push(c),
                other => text.extend(std::iter::once('\\').chain(other)),
            }
            return chars.as_str();
        }
    };
    let count = digits.chars().take(most).take_while(|c| c.is_digit(radix)).count();
    text.extend(u32::from_str_radix(&digits[..count], radix).ok().and_then(char::from_u32));
    &digits[count..]
}
