//! `Bash(pattern)`: a wildcard pattern over each command that a script runs.

use std::borrow::Cow;
use std::ops::Range;

use crate::gate::event::subject::Subject;
use crate::gate::shell::Command;
use crate::gate::text::wildcard;

/// What the shell reads differently from how it is written.
const EXPANDED: [char; 5] = ['~', '$', '"', '\'', '\\'];
const OPERATORS: [char; 5] = ['|', '&', ';', '<', '>'];
/// How many of a command's assignments are each tried alone in front of it.
const MAX_ASSIGNMENTS: usize = 16;

/// A Bash call's commands, in each spelling that a pattern is tried on.
pub struct Lines<'s, 'a> {
    subject: &'s Subject<'a>,
    /// The lines of each command of the subject's reading.
    lines: Vec<Vec<String>>,
    /// The first byte of each line and text, which rules out most patterns at once.
    initials: [bool; 256],
}

impl<'s, 'a> Lines<'s, 'a> {
    pub fn of(subject: &'s Subject<'a>) -> Self {
        let lines = Vec::from_iter(subject.reading().commands.iter().map(spellings));
        let texts = subject.reading().texts.iter().map(|text| &**text);
        let mut initials = [false; 256];
        for text in lines.iter().flatten().map(String::as_str).chain(texts) {
            initials[usize::from(text.bytes().next().unwrap_or_default())] = true;
        }
        Self { subject, lines, initials }
    }

    pub fn are_covered_by(&self, pattern: &str) -> bool {
        let initial = pattern.bytes().next().filter(u8::is_ascii_alphanumeric);
        if initial.is_some_and(|initial| !self.initials[usize::from(initial)]) {
            return false;
        }
        let plain = as_meant(pattern);
        self.match_text(&plain) || (plain != pattern && self.match_text(pattern))
    }

    fn match_text(&self, pattern: &str) -> bool {
        let reading = self.subject.reading();
        if self.match_among(pattern, 0..self.lines.len())
            || reading.texts.iter().any(|text| fits(pattern, text))
        {
            return true;
        }
        // Commands have lost their operators, so a rule such as `cd * && rm *` needs the script.
        let script = self.subject.call.input["command"].as_str().unwrap_or_default().trim();
        if !pattern.matches(OPERATORS).next().is_some_and(|operator| script.contains(operator)) {
            return false;
        }
        // A heredoc is text, and may well speak of commands.
        let script = script.split_once("<<").map_or(script, |(before, _)| before);
        let (wanted, whole) = (spaced(pattern), spaced(script));
        let is_list = pattern.contains("&&") || pattern.contains("||");
        let statements = whole.split(['\n', ';']).filter(|_| is_list);
        let mut parts = whole.split(" | ").chain(statements).chain([&*whole]);
        fits(pattern, script)
            || parts.any(|part| fits(&wanted, part.trim()))
            || reading
                .texts
                .iter()
                .any(|text| text.contains(OPERATORS) && fits(&wanted, &spaced(text)))
            || self.match_pipeline(&wanted)
    }

    /// Whether a pipeline has stages that match those of a pattern such as `curl * | sh`, in order.
    fn match_pipeline(&self, pattern: &str) -> bool {
        let has_all = |stages: &Vec<Range<usize>>| {
            let mut stages = stages.iter().cloned();
            pattern.split(" | ").all(|wanted| stages.any(|stage| self.match_among(wanted, stage)))
        };
        pattern.contains(" | ") && self.subject.reading().pipelines.iter().any(has_all)
    }

    fn match_among(&self, pattern: &str, range: Range<usize>) -> bool {
        let commands = &self.subject.reading().commands[range.clone()];
        let lines = || self.lines[range.clone()].iter().flatten();
        let matches = |pattern: &str| {
            lines().any(|line| fits(pattern, line))
                || commands.iter().any(|command| fits_past_options(pattern, command))
        };
        if matches(pattern) {
            return true;
        }
        // Commands have lost their quotes, and `~` is filled in. So the pattern is read the same way.
        let Some((start, _)) = pattern.split_once(EXPANDED) else { return false };
        let program = format!("{}*", start.split(' ').next().unwrap_or_default());
        !pattern.contains(OPERATORS) && lines().any(|line| wildcard::fits(&program, line)) && {
            let (head, tail) =
                pattern.strip_suffix(":*").map_or((pattern, ""), |head| (head, " *"));
            let reading = self.subject.read_script(head);
            let as_run = reading.commands.first().and_then(|command| spellings(command).pop());
            as_run.is_some_and(|head| matches(&format!("{head}{tail}")))
        }
    }
}

/// A command with and without its program's folder and what stands in front. The fullest is last.
fn spellings(command: &Command) -> Vec<String> {
    let line = command.words.join(" ");
    let folder = command.words.first().map_or(0, String::len) - command.program().len();
    let behind = |front: &str| format!("{front} {line}").trim_end().to_owned();
    let mut lines = Vec::from_iter((folder > 0).then(|| line[folder..].to_owned()));
    lines.extend(command.is_timed.then(|| behind("time")));
    if command.program() == "export" {
        lines.extend(command.words[1..].iter().filter(|word| word.contains('=')).cloned());
    }
    if command.assignments.len() > 1 {
        lines.extend(command.assignments.iter().take(MAX_ASSIGNMENTS).map(|one| behind(one)));
    }
    let fullest = (!command.assignments.is_empty()).then(|| behind(&command.assignments.join(" ")));
    lines.extend((!line.is_empty()).then_some(line));
    lines.extend(fullest);
    lines
}

/// The pattern without a final ` *` or `:*`, which stands for any arguments or none.
fn before_any_arguments(pattern: &str) -> Option<&str> {
    pattern.strip_suffix(":*").or_else(|| pattern.strip_suffix(" *"))
}

fn fits(pattern: &str, line: &str) -> bool {
    match before_any_arguments(pattern) {
        Some(head) if head.contains('*') => {
            wildcard::fits(head, line) || wildcard::fits(&format!("{head} *"), line)
        }
        Some(head) => {
            line.strip_prefix(head).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
        }
        None => wildcard::fits(pattern, line),
    }
}

/// Whether the command fits once options are out of the way: `git -C . push` for `git push *`, and
/// `git push origin --force` for `git push --force *`.
fn fits_past_options(pattern: &str, command: &Command) -> bool {
    let open = before_any_arguments(pattern);
    let mut words = open.unwrap_or(pattern).split(' ');
    let program = words.next().unwrap_or_default();
    // A rule that gives a folder means that one file.
    if command.words.first().is_none_or(|word| program.contains('/') && word != program) {
        return false;
    }
    let mut is_past_star = false;
    let subcommands = words.clone().take_while(|word| {
        !word.starts_with(['-', '*']) && !std::mem::replace(&mut is_past_star, word.contains('*'))
    });
    let phrase = std::iter::once(program).chain(subcommands);
    let Some(places) = command.find_phrase(phrase, wildcard::fits) else { return false };
    let rest = &command.words[places.last().map_or(1, |last| last + 1)..];
    let found = places.iter().map(|&place| &command.words[place]);
    let line = Vec::from_iter([program].into_iter().chain(found.chain(rest).map(String::as_str)));
    // After a program alone, or after `run` or `exec`, later options may be another program's.
    let owns_options = !places.is_empty() && !matches!(line[places.len()], "run" | "exec");
    let is_given = |option: &str| {
        option.starts_with('-')
            && rest.iter().take_while(|word| *word != "--").any(|word| word == option)
    };
    fits(pattern, &line.join(" "))
        || (open.is_some() && owns_options && words.skip(places.len()).all(is_given))
}

/// The pattern without what a web page or a word processor made of its spaces, dashes and quotes.
fn as_meant(pattern: &str) -> Cow<'_, str> {
    if pattern.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && !pattern.contains("  ") {
        return pattern.into();
    }
    let text = pattern.replace(['\u{200b}', '\u{2060}', '\u{feff}'], "");
    let text = text.replace(['‘', '’'], "'").replace(['“', '”'], "\"");
    let word = |word: &str| match word.strip_prefix(['–', '—', '−']) {
        // Short options come alone or in small bundles, as in `-rf`.
        Some(name) if name.trim_end_matches([':', '*']).len() <= 3 => format!("-{name}"),
        Some(name) => format!("--{name}"),
        None => word.to_owned(),
    };
    Vec::from_iter(text.split_whitespace().map(word)).join(" ").into()
}

/// The text with one space between words and around operators. Quoted text stays as it is.
fn spaced(text: &str) -> String {
    let (mut result, mut quote, mut last) = (String::new(), None, ' ');
    for c in text.chars() {
        let is_quoted = quote.is_some() || last == '\\';
        let c = if c == '\t' && !is_quoted { ' ' } else { c };
        let is_edge =
            OPERATORS.contains(&c) != OPERATORS.contains(&last) && c != ' ' && last != ' ';
        // The number in `2>` belongs to the operator.
        let is_descriptor = c == '>' && (result.ends_with(" 2") || result.ends_with(" 1"));
        if is_edge && !is_quoted && !is_descriptor {
            result.push(' ');
        }
        if is_quoted || c != ' ' || last != ' ' {
            result.push(c);
        }
        match quote {
            None if !is_quoted && (c == '"' || c == '\'') => quote = Some(c),
            Some(open) if open == c && (last != '\\' || c == '\'') => quote = None,
            _ => {}
        }
        last =
            if is_quoted && (c != '\\' || last == '\\' || quote == Some('\'')) { '_' } else { c };
    }
    result.truncate(result.trim_end().len());
    result
}
