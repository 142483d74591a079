//! The tools' arguments, in the forms in which models send them.

use serde_json::{Map, Value};

use super::encoding::{self, Named};
use super::refusal::Reason;

/// The most edits in one batch.
const MAX_EDITS: usize = 10_000;
const CONTEXT_LINES: usize = 8;
const MAX_MATCHES: usize = 20;

type Object = Map<String, Value>;

/// One `find` and `replace` in one file.
#[derive(Clone, Debug)]
pub struct Edit {
    pub path: String,
    pub find: String,
    pub replace: String,
    pub encoding: Option<Named>,
}

/// A search in one file.
#[derive(Debug)]
pub struct Query {
    pub path: String,
    pub text: String,
    pub context_lines: usize,
    pub max_matches: usize,
    pub encoding: Option<Named>,
}

/// Parses what came on stdin.
pub fn parse(input: &[u8]) -> Result<Value, String> {
    serde_json::from_slice(input.strip_prefix(b"\xef\xbb\xbf").unwrap_or(input))
        .map_err(|cause| format!("the arguments are not valid JSON: {cause}."))
}

pub fn edit(arguments: &Value) -> Result<Edit, String> {
    let fields = arguments.as_object().ok_or("expected an object with path, find and replace.")?;
    let path = path(fields)?;
    let find = text(fields, "find")?.filter(|find| !find.is_empty());
    let find = find.ok_or_else(|| Reason::EmptyFind.to_string())?;
    let replace = text(fields, "replace")?;
    let replace = replace.ok_or("replace required: give the new text, or \"\" to delete.")?;
    Ok(Edit { path, find, replace, encoding: encoding(fields)? })
}

/// The items of `edits`, each still to be checked by [`edit`].
///
/// An `encoding` beside the list goes to each item that has none.
pub fn batch(mut arguments: Value) -> Result<Vec<Value>, String> {
    let edits = match arguments.get_mut("edits").map(Value::take) {
        Some(Value::String(text)) if !text.trim().is_empty() => serde_json::from_str(&text)
            .map_err(|cause| format!("edits is a string, and not valid JSON: {cause}."))?,
        other => other.unwrap_or_default(),
    };
    let mut items = match edits {
        Value::Array(items) if items.len() > MAX_EDITS => {
            return Err(format!("too many edits: {}, and the limit is {MAX_EDITS}.", items.len()));
        }
        Value::Array(items) if !items.is_empty() => items.into_iter().map(unwrapped).collect(),
        Value::Object(_) => vec![edits],
        _ => {
            return Err(
                "edits required: a list of one or more {path, find, replace} objects.".into()
            );
        }
    };
    if let Some(shared) = arguments.as_object().map_or(Ok(None), encoding)? {
        for fields in items.iter_mut().filter_map(Value::as_object_mut) {
            if encoding(fields) == Ok(None) {
                fields.insert("encoding".into(), shared.name().into());
            }
        }
    }
    Ok(items)
}

/// The object that a string holds, or else the value itself.
fn unwrapped(item: Value) -> Value {
    let inner = item.as_str().and_then(|text| serde_json::from_str(text).ok());
    inner.map_or(item, Value::Object)
}

pub fn query(arguments: &Value) -> Result<Query, String> {
    let fields = arguments.as_object().ok_or("expected an object with path and query.")?;
    let path = path(fields)?;
    let text = match fields.get("query") {
        Some(Value::Number(number)) => Some(number.to_string()),
        _ => text(fields, "query")?.filter(|text| !text.is_empty()),
    };
    Ok(Query {
        path,
        text: text.ok_or("query required: give text or a regular expression to look for.")?,
        context_lines: count(fields, "context_lines", 0)?.unwrap_or(CONTEXT_LINES),
        max_matches: count(fields, "max_matches", 1)?.unwrap_or(MAX_MATCHES),
        encoding: encoding(fields)?,
    })
}

fn path(fields: &Object) -> Result<String, String> {
    let path = text(fields, "path")?.filter(|path| !path.trim().is_empty());
    path.ok_or_else(|| "path required: name the file.".into())
}

fn encoding(fields: &Object) -> Result<Option<Named>, String> {
    let label = text(fields, "encoding")?.filter(|label| !label.trim().is_empty());
    label.map(|label| encoding::named(&label)).transpose()
}

fn text(fields: &Object, key: &str) -> Result<Option<String>, String> {
    match fields.get(key) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(text)) => Ok(Some(text.clone())),
        Some(_) => Err(format!("{key} must be a string.")),
    }
}

fn count(fields: &Object, key: &str, least: u8) -> Result<Option<usize>, String> {
    let number = match fields.get(key) {
        None | Some(Value::Null) => return Ok(None),
        Some(Value::String(text)) if text.trim().is_empty() => return Ok(None),
        Some(Value::String(text)) => text.trim().parse().ok(),
        Some(value) => value.as_f64(),
    };
    match number {
        Some(number) if number.fract() == 0.0 && number >= least.into() => {
            Ok(Some(number as usize))
        }
        _ => Err(format!("{key} must be a whole number, {least} or more.")),
    }
}
