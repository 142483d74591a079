//! Tells a command's options from its operands, and so finds its subcommand.

use std::borrow::Cow;

use super::UNKNOWN;

/// The options that take a value, as (program, its subcommand, options).
///
/// An empty subcommand means before any subcommand, and `*` means anywhere.
const VALUE_OPTIONS: &[(&str, &str, &str)] = &[
    ("git", "", "-C -c --git-dir --work-tree --namespace --config-env --attr-source"),
    (
        "git",
        "commit",
        "-m --message -F --file -C --reuse-message -c --reedit-message -t --template --author \
         --date --fixup --squash --cleanup --trailer --pathspec-from-file",
    ),
    ("git", "push", "-o --push-option --repo --receive-pack --exec"),
    ("git", "rebase", "-x --exec --onto -s --strategy -X"),
    (
        "gh",
        "*",
        "-R --repo --hostname -b --body -F --body-file -t --title --subject --label --state",
    ),
    ("gh", "pr merge", "-A --author-email --match-head-commit"),
    ("gh", "pr create", GH_PR_CREATE),
    ("gh", "pr new", GH_PR_CREATE),
    (
        "kubectl",
        "*",
        "-n --namespace --context --cluster --kubeconfig --kuberc --user --username --password -s \
         --server --token --as --as-group --as-uid --cache-dir --certificate-authority \
         --client-certificate --client-key --request-timeout --tls-server-name -v --v --vmodule \
         --profile --profile-output --log-flush-frequency --log-file --as-user-extra -f --filename -k --kustomize -l \
         --selector -o --output",
    ),
];
const GH_PR_CREATE: &str = "-a --assignee -B --base -H --head -l -m --milestone -p --project -r \
    --reviewer -T --template --recover";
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
    /// Each operand, and whether it might instead be an option's value or nothing at all.
    operands: Vec<(&'a str, bool)>,
    /// Whether [`VALUE_OPTIONS`] describes the program.
    known: bool,
}

fn lists(names: &str, name: &str) -> bool {
    names.split(' ').any(|listed| listed == name)
}

impl<'a> Args<'a> {
    pub fn of(program: &str, words: &'a [String]) -> Self {
        let rows = || VALUE_OPTIONS.iter().filter(|row| row.0 == program);
        let mut args = Self { known: rows().next().is_some(), ..Self::default() };
        args.scan(words, false, |args, name| {
            rows().any(|&(_, subcommand, names)| {
                lists(names, name)
                    && match subcommand {
                        "*" => true,
                        "" => args.operands.iter().all(|(word, _)| *word == UNKNOWN),
                        _ => args.starts_with(subcommand.split(' ')),
                    }
            })
        });
        args
    }

    /// Reads the arguments of a program whose `values` options take a value.
    pub fn plain(words: &'a [String], values: &str) -> Self {
        let mut args = Self::default();
        args.scan(words, false, |_, name| lists(values, name));
        args
    }

    /// Reads options up to the first operand, and returns the words from there on.
    pub fn leading(words: &'a [String], values: &str) -> (Self, &'a [String]) {
        let mut args = Self::default();
        let rest = args.scan(words, true, |_, name| lists(values, name));
        (args, rest)
    }

    fn scan(
        &mut self,
        mut words: &'a [String],
        stop_at_operand: bool,
        takes_value: impl Fn(&Self, &str) -> bool,
    ) -> &'a [String] {
        let mut may_be_value = false;
        while let [word, rest @ ..] = words {
            if word == "--" {
                self.operands
                    .extend(rest.iter().filter(|_| !stop_at_operand).map(|w| (&w[..], false)));
                return rest;
            }
            // A shell's options may start with `+`.
            let is_option = word.len() > 1 && word.starts_with('-');
            if is_option || (word.starts_with('+') && takes_value(self, "+o")) {
                let used_next = self.option(word, rest.first().map(String::as_str), &takes_value);
                may_be_value = !self.known && !used_next && !word.contains('=');
                words = rest.get(usize::from(used_next)..).unwrap_or_default();
            } else if stop_at_operand {
                break;
            } else {
                let doubtful = std::mem::take(&mut may_be_value) || word == UNKNOWN;
                if word != UNKNOWN || self.operands.last().is_none_or(|last| last.0 != UNKNOWN) {
                    self.operands.push((word, doubtful));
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
        self.operands.iter().map(|(word, _)| *word)
    }

    /// Whether the first operands are these words.
    pub fn starts_with<'w>(&self, mut wanted: impl Iterator<Item = &'w str>) -> bool {
        let mut operands = self.operands.iter();
        wanted.all(|wanted| {
            let found = operands.find(|(word, doubtful)| *word == wanted || !doubtful);
            found.is_some_and(|(word, _)| *word == wanted)
        })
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
