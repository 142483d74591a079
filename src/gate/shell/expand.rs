//! Turns words into arguments: braces, variables, substitutions and field splitting.

use super::UNKNOWN;
use super::walk::Walker;
use super::words::{Part, Word};

/// How many words one word's braces may become.
const MAX_ALTERNATIVES: usize = 64;
/// Braces in a word of more parts than this are data, such as JSON, rather than lists.
const MAX_BRACED_PARTS: usize = 128;

/// The arguments made so far. The last is still growing if `open`.
#[derive(Default)]
struct Fields {
    all: Vec<String>,
    open: bool,
}

impl Fields {
    fn push(&mut self, text: &str) {
        match self.all.last_mut().filter(|_| self.open) {
            Some(last) => last.push_str(text),
            None => self.all.push(text.to_owned()),
        }
        self.open = true;
    }

    fn push_value(&mut self, value: &str, whole: bool) {
        if whole {
            return self.push(value);
        }
        for (index, piece) in value.split([' ', '\t', '\n']).enumerate() {
            self.open &= index == 0;
            if !piece.is_empty() {
                self.push(piece);
            }
        }
    }
}

impl Walker {
    /// The arguments that these words become.
    pub fn fields(&mut self, words: &[Word]) -> Vec<String> {
        let mut fields = Fields::default();
        for parts in words.iter().flat_map(alternatives) {
            fields.open = false;
            parts.into_iter().for_each(|part| self.expand(part, true, &mut fields));
        }
        fields.all
    }

    /// A word as one text, as in an assignment or a heredoc.
    pub fn text(&mut self, word: &Word) -> String {
        let mut fields = Fields::default();
        word.0.iter().for_each(|part| self.expand(part, false, &mut fields));
        fields.all.join(" ")
    }

    fn expand(&mut self, part: &Part, splits: bool, fields: &mut Fields) {
        let (values, quoted) = match part {
            _ if !self.spend(0) => return,
            Part::Text(text) => (vec![text.clone()], true),
            Part::Brace(c) => (vec![c.to_string()], true),
            Part::Variable { name, default, quoted } => {
                let default = default.as_ref().map(|word| self.text(word));
                let value = self.variable(name);
                let is_empty =
                    value.as_ref().is_none_or(|items| items.iter().all(String::is_empty));
                match default.filter(|text| is_empty && !text.is_empty()) {
                    Some(default) => (vec![default], *quoted),
                    None => (value.unwrap_or_else(|| vec![UNKNOWN.to_owned()]), *quoted),
                }
            }
            Part::Trimmed { name, suffix, quoted } => {
                let suffix = self.text(suffix);
                let value = self.variable(name).filter(|_| !suffix.contains(['*', '?', '[', '\0']));
                let value = value.map_or_else(|| UNKNOWN.to_owned(), |items| items.join(" "));
                (vec![value.strip_suffix(&suffix).unwrap_or(&value).to_owned()], *quoted)
            }
            Part::Output { script, quoted } => {
                let output = self.subshell(|walker| walker.script(script));
                (vec![output.trim_end_matches('\n').to_owned()], *quoted)
            }
            Part::Pipe(script) => {
                let output = self.subshell(|walker| walker.script(script));
                (vec![self.pipe_with(output)], true)
            }
            Part::Opaque(word) => {
                self.text(word);
                (vec![UNKNOWN.to_owned()], true)
            }
        };
        let whole = quoted || !splits;
        for (index, value) in values.iter().enumerate() {
            let before = fields.all.len();
            if self.spend(value.len()) {
                fields.open &= index == 0;
                fields.push_value(value, whole);
                self.spend((fields.all.len() - before) * size_of::<String>());
            }
        }
    }

    /// The items of `$name`, `$1`, `$@`, `${list[@]}` or `${list[1]}`, if they are known.
    fn variable(&self, name: &str) -> Option<Vec<String>> {
        let (name, index) = match (name.split_once('['), name.parse::<usize>()) {
            (Some((name, index)), _) => (name, index.trim_end_matches(']').to_owned()),
            (None, Ok(position @ 1..)) => ("@", (position - 1).to_string()),
            (None, _) if matches!(name, "@" | "*") => ("@", name.to_owned()),
            (None, _) => (name, "0".to_owned()),
        };
        if name == "PWD" {
            return Some(vec![self.scope.cwd.as_ref()?.to_str()?.to_owned()]);
        }
        let items = self.scope.variables.get(name)?;
        Some(match index.as_str() {
            "@" => items.to_vec(),
            "*" => vec![items.join(" ")],
            index => vec![items.get(index.parse::<usize>().ok()?).cloned().unwrap_or_default()],
        })
    }
}

/// The words that `a{b,c}` stands for.
fn alternatives(word: &Word) -> Vec<Vec<&Part>> {
    let mut words = vec![Vec::from_iter(&word.0)];
    let mut next = 0;
    while next < words.len() && words.len() < MAX_ALTERNATIVES && word.0.len() <= MAX_BRACED_PARTS {
        let parts = words[next].clone();
        match (0..parts.len()).find_map(|start| brace_marks(&parts, start)) {
            None => next += 1,
            Some(marks) => {
                let (head, tail) = (&parts[..marks[0]], &parts[marks[marks.len() - 1] + 1..]);
                let each =
                    marks.windows(2).map(|at| [head, &parts[at[0] + 1..at[1]], tail].concat());
                words.splice(next..=next, each);
            }
        }
    }
    words
}

/// Where the braces and commas of a list that opens at `start` are.
fn brace_marks(parts: &[&Part], start: usize) -> Option<Vec<usize>> {
    let Part::Brace('{') = parts[start] else { return None };
    let (mut marks, mut depth) = (vec![start], 0);
    for (at, part) in parts.iter().enumerate().skip(start + 1) {
        match (part, depth) {
            (Part::Brace(','), 0) => marks.push(at),
            (Part::Brace('}'), 0) => return (marks.len() > 1).then(|| [marks, vec![at]].concat()),
            (Part::Brace('{'), _) => depth += 1,
            (Part::Brace('}'), _) => depth -= 1,
            _ => {}
        }
    }
    None
}
