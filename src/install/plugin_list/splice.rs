//! Small text edits that put a name into a nested YAML list or take it out.
//!
//! Each function proposes edited texts, the tidiest first. The caller verifies them.

use std::ops::Range;

use anyhow::bail;

use super::tree::{Node, NodeKind};

/// Texts in which the list at `path` may have gained `name`.
pub fn additions(
    text: &str,
    root: &Node,
    path: &[&str],
    name: &str,
) -> anyhow::Result<Vec<String>> {
    let (mut key, mut node, mut missing) = (None, root, path);
    while let Some((inner_key, inner)) = missing.first().and_then(|name| node.entry(name)) {
        (key, node, missing) = (Some(inner_key), inner, &missing[1..]);
    }
    let source = Source(text);
    let below_key = key.map_or(text.len(), |key| source.line(key.span.start).end);
    let child_indent = key.map_or(0, |key| source.before(key.span.start).len() + 2);

    Ok(match (&node.kind, missing) {
        (NodeKind::List(items), []) if node.flow => {
            vec![source.flow_insert(node, items.first(), &flow(&[], name, false))]
        }
        (NodeKind::List(items), []) => {
            // The list's opening ends at its first dash, or just after it.
            let indent =
                source.0[source.line(node.span.end)].bytes().take_while(|&b| b == b' ').count();
            let last = items.last().unwrap_or(node);
            let item = block(&[], name, indent);
            vec![
                source.add_lines(source.line(last.span.start).end, &item),
                source.add_lines(below_key, &item),
            ]
        }
        (NodeKind::Map(entries), [_, ..]) if node.flow => {
            let first = entries.first().map(|(key, _)| key);
            vec![source.flow_insert(node, first, &flow(missing, name, false))]
        }
        (NodeKind::Map(entries), [_, ..]) => {
            let first = entries[0].0.span.start;
            let lines = block(missing, name, source.before(first).len());
            vec![
                source.add_lines(below_key, &lines),
                source.add_lines(source.line(first).start, &lines),
            ]
        }
        (NodeKind::Null, _) => {
            let space = if text[..node.span.start].ends_with(':') { " " } else { "" };
            let mut texts = vec![source.add_lines(below_key, &block(missing, name, child_indent))];
            if !text[node.span.clone()].contains('#') {
                let value = format!("{space}{}", flow(missing, name, true));
                texts.push(source.replace(node.span.clone(), &value));
            }
            texts
        }
        (NodeKind::Alias(_), _) => Vec::new(),
        _ if key.is_none() => bail!("it does not hold a mapping of settings"),
        (_, []) => bail!("{} is not a list", path.join(".")),
        _ => bail!("{} is not a mapping", path[..path.len() - missing.len()].join(".")),
    })
}

/// Texts in which the list at `path` may have lost one `name`.
pub fn removals(text: &str, root: &Node, path: &[&str], name: &str) -> Vec<String> {
    let (mut keys, mut node) = (Vec::new(), root);
    for step in path {
        let Some((key, inner)) = node.entry(step) else { return Vec::new() };
        keys.push(key);
        node = inner;
    }
    let NodeKind::List(items) = &node.kind else { return Vec::new() };
    let Some(item) = items.iter().find(|item| item.is(name)) else { return Vec::new() };
    let source = Source(text);
    if node.flow {
        return source.flow_removals(item.span.clone());
    }

    // The keys above an only item go with it, unless they carry a comment.
    let mut texts = vec![source.remove_lines(source.line(item.span.start))];
    for key in keys.iter().rev() {
        let shorter = Source(&texts[0]);
        let line = shorter.line(key.span.start);
        if shorter.0[line.clone()].contains('#') {
            break;
        }
        texts.insert(0, shorter.remove_lines(line));
    }
    texts
}

/// `keys` nested around a list of `name`, as indented lines.
fn block(keys: &[&str], name: &str, indent: usize) -> Vec<String> {
    let lines = keys.iter().map(|key| format!("{key}:")).chain([format!("- {name}")]);
    lines.enumerate().map(|(depth, line)| " ".repeat(indent + 2 * depth) + &line).collect()
}

/// The same as JSON, which is also YAML. Without `whole`, the outermost brackets are left off.
fn flow(keys: &[&str], name: &str, whole: bool) -> String {
    let list = format!("[\"{name}\"]");
    let nested = keys.iter().rev().fold(list, |inner, key| format!("{{\"{key}\": {inner}}}"));
    if whole { nested } else { nested[1..nested.len() - 1].to_owned() }
}

struct Source<'a>(&'a str);

impl Source<'_> {
    fn newline(&self) -> &'static str {
        match self.0.find(['\r', '\n']).map(|at| &self.0[at..]) {
            Some(rest) if rest.starts_with("\r\n") => "\r\n",
            Some(rest) if rest.starts_with('\r') => "\r",
            _ => "\n",
        }
    }

    /// The line around an offset, with its line break.
    fn line(&self, at: usize) -> Range<usize> {
        let start = self.0[..at].rfind(['\r', '\n']).map_or(0, |found| found + 1);
        let end = self.0[at..].find(['\r', '\n']).map_or(self.0.len(), |found| {
            at + found + if self.0[at + found..].starts_with("\r\n") { 2 } else { 1 }
        });
        start..end
    }

    /// What stands before an offset on its line.
    fn before(&self, at: usize) -> &str {
        &self.0[self.line(at).start..at]
    }

    fn replace(&self, range: Range<usize>, with: &str) -> String {
        [&self.0[..range.start], with, &self.0[range.end..]].concat()
    }

    fn lacks_final_break(&self, at: usize) -> bool {
        at == self.0.len() && !self.0.is_empty() && !self.0.ends_with(['\r', '\n'])
    }

    fn add_lines(&self, at: usize, lines: &[String]) -> String {
        let (newline, lines) = (self.newline(), lines.join(self.newline()));
        let parts = if self.lacks_final_break(at) { [newline, &lines] } else { [&lines, newline] };
        self.replace(at..at, &parts.concat())
    }

    fn remove_lines(&self, mut lines: Range<usize>) -> String {
        if self.lacks_final_break(lines.end) && self.0[..lines.start].ends_with(self.newline()) {
            lines.start -= self.newline().len();
        }
        self.replace(lines, "")
    }

    /// Makes `member` the first of a flow collection, on a line of its own if the old first has one.
    fn flow_insert(&self, collection: &Node, first: Option<&Node>, member: &str) -> String {
        let open = collection.span.end;
        match first.map(|first| (first.span.start, self.before(first.span.start))) {
            None => self.replace(open..open, member),
            Some((at, indent)) if indent.trim().is_empty() => {
                self.replace(at..at, &format!("{member},{}{indent}", self.newline()))
            }
            Some(_) => self.replace(open..open, &format!("{member}, ")),
        }
    }

    /// Drops a flow list's item with the comma after it, the comma before it, or no comma.
    fn flow_removals(&self, Range { start, end }: Range<usize>) -> Vec<String> {
        let after = &self.0[end..];
        let mut texts = Vec::new();
        if let Some(rest) = after.trim_start().strip_prefix(',') {
            let gap = if self.before(start).trim().is_empty() {
                rest.trim_start()
            } else {
                rest.strip_prefix(' ').unwrap_or(rest)
            };
            texts.push([&self.0[..start], gap].concat());
        }
        let head = self.0[..start].trim_end().strip_suffix(',');
        if let Some(head) = head.filter(|head| !self.before(head.len()).contains('#')) {
            texts.push([head, after].concat());
        }
        if self.0[self.line(start)].trim() == &self.0[start..end] {
            texts.push(self.remove_lines(self.line(start)));
        }
        texts.push(self.replace(start..end, ""));
        texts
    }
}
