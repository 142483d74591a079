//! A YAML document as a tree that remembers where each node stands.
//!
//! The parser is a port of libyaml, which Hermes uses. Stricter ones reject files that Hermes writes.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use anyhow::{anyhow, bail};
use libyaml_safer::{Event, EventData, MappingStyle, Parser, ScalarStyle, SequenceStyle};

#[derive(Clone)]
pub struct Node {
    /// In bytes, with any anchor or tag. A collection's ends after its opening bracket, if any.
    pub span: Range<usize>,
    /// Whether it is a collection in brackets.
    pub flow: bool,
    pub kind: NodeKind,
}

#[derive(Clone)]
pub enum NodeKind {
    Null,
    Text(String),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
    Alias(Box<Node>),
}

/// What a node means to Hermes's parser: aliases and merges resolved, the last of equal keys kept.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    Null,
    Text(String),
    List(Vec<Value>),
    Map(BTreeMap<Value, Value>),
}

impl Value {
    pub fn get(&self, key: &str) -> Option<&Value> {
        match self {
            Self::Map(entries) => entries.get(&Self::Text(key.to_owned())),
            _ => None,
        }
    }
}

impl Node {
    pub fn is(&self, wanted: &str) -> bool {
        matches!(&self.kind, NodeKind::Text(text) if text == wanted)
    }

    /// The key and the value of a mapping's entry, as written in it.
    pub fn entry(&self, name: &str) -> Option<&(Node, Node)> {
        match &self.kind {
            NodeKind::Map(entries) => entries.iter().rfind(|(key, _)| key.is(name)),
            _ => None,
        }
    }

    pub fn value(&self) -> Value {
        match &self.kind {
            NodeKind::Null => Value::Null,
            NodeKind::Text(text) => Value::Text(text.clone()),
            NodeKind::List(items) => Value::List(items.iter().map(Node::value).collect()),
            NodeKind::Alias(target) => target.value(),
            NodeKind::Map(entries) => {
                let mut map = BTreeMap::new();
                let merged = match self.entry("<<").map(|(_, sources)| sources.value()) {
                    Some(Value::List(sources)) => sources,
                    source => Vec::from_iter(source),
                };
                for source in merged.into_iter().rev() {
                    if let Value::Map(inherited) = source {
                        map.extend(inherited);
                    }
                }
                let own = entries.iter().filter(|(key, _)| !key.is("<<"));
                map.extend(own.map(|(key, value)| (key.value(), value.value())));
                Value::Map(map)
            }
        }
    }
}

/// Parses a file of one document. An empty file is a null.
pub fn parse(text: &str) -> anyhow::Result<Node> {
    // The port panics on a few oddities, among them a block scalar without a last line break.
    let ended = if text.ends_with(['\n', '\r']) { text.to_owned() } else { format!("{text}\n") };
    std::panic::catch_unwind(|| document(&ended, text.len()))
        .unwrap_or_else(|_| bail!("the YAML parser failed on it"))
}

/// Parses `text`, of which only the first `length` bytes are the file's.
fn document(text: &str, length: usize) -> anyhow::Result<Node> {
    let mut reader = Reader { parser: Parser::new(), anchors: HashMap::new(), length };
    reader.parser.set_input(text.as_bytes());
    let mut root = None;
    loop {
        match reader.next()?.data {
            EventData::DocumentStart { .. } if root.is_some() => {
                bail!("it holds several YAML documents")
            }
            EventData::DocumentStart { .. } => root = reader.node()?,
            EventData::StreamEnd => break,
            _ => {}
        }
    }
    Ok(root.unwrap_or(Node { span: length..length, flow: false, kind: NodeKind::Null }))
}

struct Reader<'a> {
    parser: Parser<&'a [u8]>,
    anchors: HashMap<String, Node>,
    length: usize,
}

impl Reader<'_> {
    fn next(&mut self) -> anyhow::Result<Event> {
        self.parser.parse().map_err(|error| match error.problem_mark() {
            Some(mark) => anyhow!("line {}: {}", mark.line + 1, error.problem()),
            None => anyhow!("{error}"),
        })
    }

    /// The next node, or `None` at the end of a collection.
    fn node(&mut self) -> anyhow::Result<Option<Node>> {
        let Event { data, start_mark, end_mark, .. } = self.next()?;
        let (start, end) = (start_mark.index as usize, end_mark.index as usize);
        let (kind, anchor, flow) = match data {
            EventData::Scalar { value, style: ScalarStyle::Plain, anchor, .. }
                if matches!(&*value, "" | "~" | "null" | "Null" | "NULL") =>
            {
                (NodeKind::Null, anchor, false)
            }
            EventData::Scalar { mut value, anchor, .. } => {
                if end > self.length && value.ends_with('\n') {
                    value.pop();
                }
                (NodeKind::Text(value), anchor, false)
            }
            EventData::SequenceStart { anchor, style, .. } => {
                let mut items = Vec::new();
                while let Some(item) = self.node()? {
                    items.push(item);
                }
                (NodeKind::List(items), anchor, style == SequenceStyle::Flow)
            }
            EventData::MappingStart { anchor, style, .. } => {
                let mut entries = Vec::new();
                while let Some(key) = self.node()? {
                    entries.extend(self.node()?.map(|value| (key, value)));
                }
                (NodeKind::Map(entries), anchor, style == MappingStyle::Flow)
            }
            EventData::Alias { anchor } => match self.anchors.get(&anchor) {
                Some(target) => (NodeKind::Alias(Box::new(target.clone())), None, false),
                None => bail!("line {}: *{anchor} names no earlier anchor", start_mark.line + 1),
            },
            _ => return Ok(None),
        };
        let node = Node { span: start.min(self.length)..end.min(self.length), flow, kind };
        self.anchors.extend(anchor.map(|anchor| (anchor, node.clone())));
        Ok(Some(node))
    }
}
