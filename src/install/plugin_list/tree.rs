//! A YAML document as a tree that remembers where each node starts.

use std::collections::{BTreeMap, HashMap};

use anyhow::{anyhow, bail};
use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::{Marker, TScalarStyle};

#[derive(Clone)]
pub struct Node {
    /// A byte offset. For a block collection or an absent value it is only near the node.
    pub start: usize,
    pub kind: Kind,
}

#[derive(Clone)]
pub enum Kind {
    /// Holds its spelling: `null`, `~` or nothing.
    Null(String),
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
        matches!(&self.kind, Kind::Text(text) if text == wanted)
    }

    /// The key and the value of a mapping's entry, as written in it.
    pub fn entry(&self, name: &str) -> Option<&(Node, Node)> {
        match &self.kind {
            Kind::Map(entries) => entries.iter().rfind(|(key, _)| key.is(name)),
            _ => None,
        }
    }

    pub fn value(&self) -> Value {
        match &self.kind {
            Kind::Null(_) => Value::Null,
            Kind::Text(text) => Value::Text(text.clone()),
            Kind::List(items) => Value::List(items.iter().map(Node::value).collect()),
            Kind::Alias(target) => target.value(),
            Kind::Map(entries) => {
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
    let breaks =
        text.match_indices(['\n', '\r']).filter(|(at, _)| !text[*at..].starts_with("\r\n"));
    let mut reader = Reader {
        parser: Parser::new_from_str(text),
        text,
        lines: std::iter::once(0).chain(breaks.map(|(at, _)| at + 1)).collect(),
        anchors: HashMap::new(),
    };
    let mut root = None;
    loop {
        match reader.next()?.0 {
            Event::DocumentStart if root.is_some() => bail!("it holds several YAML documents"),
            Event::DocumentStart => root = reader.node()?,
            Event::StreamEnd => break,
            _ => {}
        }
    }
    Ok(root.unwrap_or(Node { start: text.len(), kind: Kind::Null(String::new()) }))
}

struct Reader<'a> {
    parser: Parser<std::str::Chars<'a>>,
    text: &'a str,
    lines: Vec<usize>,
    anchors: HashMap<usize, Node>,
}

impl Reader<'_> {
    fn next(&mut self) -> anyhow::Result<(Event, Marker)> {
        (self.parser.next_token())
            .map_err(|error| anyhow!("line {}: {}", error.marker().line(), error.info()))
    }

    /// The next node, or `None` at the end of a collection.
    fn node(&mut self) -> anyhow::Result<Option<Node>> {
        let (event, marker) = self.next()?;
        let (kind, anchor) = match event {
            Event::Scalar(text, TScalarStyle::Plain, anchor, _)
                if matches!(&*text, "" | "~" | "null" | "Null" | "NULL") =>
            {
                (Kind::Null(text), anchor)
            }
            Event::Scalar(text, _, anchor, _) => (Kind::Text(text), anchor),
            Event::SequenceStart(anchor, _) => {
                let mut items = Vec::new();
                while let Some(item) = self.node()? {
                    items.push(item);
                }
                (Kind::List(items), anchor)
            }
            Event::MappingStart(anchor, _) => {
                let mut entries = Vec::new();
                while let Some(key) = self.node()? {
                    entries.extend(self.node()?.map(|value| (key, value)));
                }
                (Kind::Map(entries), anchor)
            }
            Event::Alias(anchor) => match self.anchors.get(&anchor) {
                Some(target) => (Kind::Alias(Box::new(target.clone())), 0),
                None => bail!("line {}: an alias refers to itself", marker.line()),
            },
            _ => return Ok(None),
        };
        let node = Node { start: self.offset(marker), kind };
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        Ok(Some(node))
    }

    /// A marker's own index mixes bytes and characters, so go by line and column.
    fn offset(&self, marker: Marker) -> usize {
        let line =
            self.lines.get(marker.line().saturating_sub(1)).copied().unwrap_or(self.text.len());
        self.text[line..]
            .char_indices()
            .nth(marker.col())
            .map_or(self.text.len(), |(at, _)| line + at)
    }
}
