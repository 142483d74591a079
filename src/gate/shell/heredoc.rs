//! Heredocs, whose text follows the line that opens them.

use std::cell::OnceCell;
use std::rc::Rc;

use super::syntax::Parser;
use super::words::{Part, Word, ends_word};

/// A heredoc whose text has not been reached yet.
pub struct Heredoc {
    delimiter: String,
    literal: bool,
    strips_tabs: bool,
    text: Rc<OnceCell<Word>>,
}

impl Parser<'_> {
    pub fn open_heredoc(&mut self, strips_tabs: bool) -> Rc<OnceCell<Word>> {
        let (mut delimiter, mut literal) = (String::new(), false);
        loop {
            delimiter.push_str(self.take_until(|c| ends_word(c) || "'\"\\".contains(c)));
            if self.eat("\\") {
                delimiter.push_str(self.next_char());
            } else if self.rest.starts_with(['\'', '"']) {
                let quote = self.next_char();
                delimiter.push_str(self.take_until(|c| quote.starts_with(c)));
                self.eat(quote);
            } else {
                break;
            }
            literal = true;
        }
        let text = Rc::new(OnceCell::new());
        self.heredocs.push(Heredoc { delimiter, literal, strips_tabs, text: text.clone() });
        text
    }

    /// Reads the text of the heredocs that the line just ended has opened.
    pub fn read_heredocs(&mut self) {
        for heredoc in std::mem::take(&mut self.heredocs) {
            let mut text = String::new();
            while !self.rest.is_empty() {
                if heredoc.strips_tabs {
                    self.take_until(|c| c != '\t');
                }
                let after = self.rest.strip_prefix(&heredoc.delimiter);
                let after = after.map(|rest| rest.strip_prefix('\r').unwrap_or(rest));
                let continued =
                    !heredoc.literal && text.ends_with("\\\n") && !text.ends_with("\\\\\n");
                // Bash lets the parenthesis of a substitution follow the delimiter at once.
                let closes = |rest: &&str| {
                    rest.is_empty()
                        || rest.starts_with('\n')
                        || (self.depth > 1 && rest.starts_with(')'))
                };
                if let Some(rest) = after.filter(closes).filter(|_| !continued) {
                    self.rest = rest.strip_prefix('\n').unwrap_or(rest);
                    break;
                }
                text.push_str(self.take_until(|c| c == '\n'));
                text.push_str(self.next_char());
            }
            let word = match heredoc.literal {
                true => Word(vec![Part::Text(text)]),
                false => self.expanded(&text),
            };
            heredoc.text.get_or_init(|| word);
        }
    }
}
