//! Tells a command's options from its operands, and so finds its subcommand.

use std::borrow::Cow;

use super::UNKNOWN;
use super::options::{self, VALUE_OPTIONS};

/// A word of more letters than this is not read as a bundle of short options.
const MAX_BUNDLE: usize = 16;

struct Flag<'a> {
    name: Cow<'a, str>,
    value: Option<&'a str>,
    /// The next word, which is the value if the option takes one without our knowing.
    next: Option<&'a str>,
}

/// A command's arguments. Lists of option names are separated by spaces.
#[derive(Default)]
pub struct Args<'a> {
    flags: Vec<Flag<'a>>,
    operands: Vec<Operand<'a>>,
    /// Whether we know each of the program's options that takes a value.
    known: bool,
}

struct Operand<'a> {
    word: &'a str,
    /// Its index among the arguments.
    place: usize,
    /// Whether it might instead be an option's value, or nothing at all.
    is_doubtful: bool,
}

fn lists(names: &str, name: &str) -> bool {
    names.split(' ').any(|listed| listed == name)
}

impl<'a> Args<'a> {
    pub fn of(program: &str, words: &'a [String]) -> Self {
        let rows = || VALUE_OPTIONS.iter().filter(|row| row.0 == program);
        let mut args = Self { known: options::FULLY_LISTED.contains(&program), ..Self::default() };
        args.scan(program, words, false, |args, name| {
            rows().any(|&(_, subcommand, names)| {
                lists(names, name)
                    && match subcommand {
                        "*" => true,
                        "" => args.operands().all(|word| word == UNKNOWN),
                        _ => args.starts_with(subcommand.split(' ')),
                    }
            })
        });
        args
    }

    /// Reads the arguments of a program whose `values` options take a value.
    pub fn plain(words: &'a [String], values: &str) -> Self {
        let mut args = Self::default();
        args.scan("", words, false, |_, name| lists(values, name));
        args
    }

    /// Reads options up to the first operand, and returns the words from there on.
    pub fn leading(words: &'a [String], values: &str) -> (Self, &'a [String]) {
        let mut args = Self::default();
        let rest = args.scan("", words, true, |_, name| lists(values, name));
        (args, rest)
    }

    fn scan(
        &mut self,
        program: &str,
        mut words: &'a [String],
        stop_at_operand: bool,
        takes_value: impl Fn(&Self, &str) -> bool,
    ) -> &'a [String] {
        let (mut may_be_value, count) = (false, words.len());
        while let [word, rest @ ..] = words {
            let place = count - words.len();
            if word == "--" {
                let operand =
                    |(word, place): (&'a String, _)| Operand { word, place, is_doubtful: false };
                let after = rest.iter().zip(place + 1..).filter(|_| !stop_at_operand);
                self.operands.extend(after.map(operand));
                return rest;
            }
            // A shell's options may start with `+`.
            let is_option = word.len() > 1 && word.starts_with('-');
            if is_option || (word.starts_with('+') && takes_value(self, "+o")) {
                let used_next = self.option(word, rest.first().map(String::as_str), &takes_value);
                may_be_value = !(self.known
                    || used_next
                    || word.contains('=')
                    || options::is_switch(program, word));
                words = rest.get(usize::from(used_next)..).unwrap_or_default();
            } else if stop_at_operand {
                break;
            } else {
                let is_toolchain = program == "cargo" && word.starts_with('+');
                let is_doubtful =
                    std::mem::take(&mut may_be_value) || word == UNKNOWN || is_toolchain;
                if word != UNKNOWN || self.operands.last().is_none_or(|last| last.word != UNKNOWN) {
                    self.operands.push(Operand { word, place, is_doubtful });
                }
                words = rest;
            }
        }
        words
    }

    /// Records one word of options, and says whether the next word was its value.
    fn option(
        &mut self,
        word: &'a str,
        next: Option<&'a str>,
        takes_value: &impl Fn(&Self, &str) -> bool,
    ) -> bool {
        if let Some(letters) = word.strip_prefix('-').filter(|l| l.len() > 1 && !l.starts_with('-'))
        {
            let letters = letters.char_indices().take(MAX_BUNDLE);
            for (at, letter) in letters.take_while(|(_, letter)| letter.is_ascii_alphanumeric()) {
                let name = format!("-{letter}");
                if takes_value(self, &name) {
                    let attached = &word[at + 2..];
                    let value = attached.strip_prefix('=').unwrap_or(attached);
                    let value = if attached.is_empty() { next } else { Some(value) };
                    self.flags.push(Flag { name: name.into(), value, next: None });
                    return attached.is_empty();
                }
                // In a bundle, `h` is more likely part of an attached value than a call for help.
                if !(self.known && letter == 'h') {
                    self.flags.push(Flag { name: name.into(), value: None, next: None });
                }
            }
        }
        let (name, attached) = word.split_once('=').map_or((word, None), |(n, v)| (n, Some(v)));
        let uses_next = attached.is_none() && takes_value(self, name);
        self.flags.push(Flag {
            name: name.into(),
            value: attached.or(next.filter(|_| uses_next)),
            next,
        });
        uses_next
    }

    pub fn operands(&self) -> impl DoubleEndedIterator<Item = &'a str> + '_ {
        self.operands.iter().map(|operand| operand.word)
    }

    /// Whether the first operands are these words.
    pub fn starts_with<'w>(&self, wanted: impl Iterator<Item = &'w str>) -> bool {
        self.places(wanted, str::eq).is_some()
    }

    /// Where the first operands are among the arguments, if they fit these words.
    pub(super) fn places<'w>(
        &self,
        wanted: impl Iterator<Item = &'w str>,
        fits: fn(&str, &str) -> bool,
    ) -> Option<Vec<usize>> {
        let mut operands = self.operands.iter();
        let place = |wanted| {
            let found = operands.find(|next| fits(wanted, next.word) || !next.is_doubtful)?;
            fits(wanted, found.word).then_some(found.place)
        };
        wanted.map(place).collect()
    }

    /// Each of these options that is given, in order, with its value.
    pub fn given<'s>(&'s self, names: &'s str) -> impl Iterator<Item = (&'s str, Option<&'a str>)> {
        self.flags
            .iter()
            .filter(|flag| lists(names, &flag.name))
            .map(|flag| (&*flag.name, flag.value))
    }

    pub fn has(&self, names: &str) -> bool {
        self.flags.iter().any(|flag| lists(names, &flag.name))
    }

    pub fn values<'s>(&'s self, names: &'s str) -> impl Iterator<Item = &'a str> + 's {
        self.flags.iter().filter(|flag| lists(names, &flag.name)).filter_map(|flag| flag.value)
    }

    /// Whether an option is given as `--name`, or as `--name=value` in either spelling.
    pub fn gives(&self, option: &str) -> bool {
        let Some((name, value)) = option.split_once('=') else { return self.has(option) };
        self.flags.iter().any(|flag| flag.name == name && flag.value.or(flag.next) == Some(value))
    }

    /// `-h` counts only for the programs that we know, since `df -h` and `psql -h` do real work.
    pub fn asks_for_help(&self) -> bool {
        self.has(if self.known { "--help -h" } else { "--help" })
    }
}
