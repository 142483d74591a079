//! What can be read of a manifest that has a slip, and that never had a good version.
//!
//! Each gate is read by itself, as it was plainly meant. One that still cannot be read is left
//! out, unless it fails closed: then it refuses every call that it might have been about.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::conditions::Conditions;
use super::entry::Entry;
use super::{Gate, GateKind, MAX_TIMEOUT_SECONDS, Manifest};
use crate::gate::event::payload::Event;
use crate::gate::text::{json, spelling};

type Object = Map<String, Value>;

/// The keys that say what a gate is about, the most telling last.
const SCOPE: [&str; 7] = ["when", "if", "project", "matcher", "hosts", "enabled", "event"];
/// The keys without which a gate still does its work.
const DISPENSABLE: [&str; 7] = [
    "description",
    "timeout",
    "lease",
    "transcript",
    "stderr_is_context",
    "ignore_text",
    "on_error",
];

static FAILS_CLOSED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)on.?error\W*deny").expect("the expression is valid"));

/// The gates of the pack `name` that its file's content still tells.
pub fn read(name: &str, bytes: &[u8]) -> Manifest {
    let text = json::decode(bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes));
    // This parser takes comments, single quotes, and a comma too many or too few.
    let (mut document, entries) =
        match jsonc_parser::parse_to_serde_value(&text, &Default::default()) {
            Ok(Value::Array(entries)) => (Object::new(), entries),
            Ok(Value::Object(gate)) if gate.contains_key("name") && !gate.contains_key("gates") => {
                (Object::new(), vec![gate.into()])
            }
            Ok(Value::Object(document)) => {
                let mut document = respelled(document, json::keys_of::<Manifest>());
                let entries = match document.remove("gates").unwrap_or_default() {
                    Value::Array(entries) => entries,
                    single => vec![single],
                };
                (document, entries)
            }
            _ => (Object::new(), whole_gates(&text)),
        };
    let manifest = |mut keys: Object| {
        keys.insert("gates".into(), json!([]));
        Manifest::deserialize(Value::from(keys))
    };
    document
        .retain(|key, value| manifest(Object::from_iter([(key.clone(), value.clone())])).is_ok());
    let gates = entries.into_iter().zip(1..).filter_map(|(entry, number)| match entry {
        Value::Object(entry) => gate(entry, &format!("{name}-{number}")),
        _ => None,
    });
    Manifest { gates: gates.collect(), ..manifest(document).unwrap_or_default() }
}

/// The gates that are whole in text that is not JSON, and one for the rest if that fails closed.
fn whole_gates(mut text: &str) -> Vec<Value> {
    let (mut gates, mut unread) = (Vec::new(), String::new());
    while let Some(start) = text.find('{') {
        let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Value>();
        let gate = values.next().and_then(Result::ok).filter(|value| value["name"].is_string());
        let taken = if gate.is_some() { values.byte_offset() } else { 1 };
        unread += &text[..start];
        text = &text[start + taken..];
        gates.extend(gate);
    }
    gates.extend(FAILS_CLOSED.is_match(&(unread + text)).then(|| json!({"on_error": "deny"})));
    gates
}

fn gate(entry: Object, spare_name: &str) -> Option<Gate> {
    let known = json::keys_of::<Entry>();
    let mut entry = respelled(entry, known);
    let name = entry.remove("name");
    let name = name.as_ref().and_then(Value::as_str).filter(|name| !name.trim().is_empty());
    let name =
        name.unwrap_or(spare_name).replace(|c: char| c.is_whitespace() || c.is_control(), "-");
    let load = |keys: &Object| {
        let mut keys = keys.clone();
        keys.insert("name".into(), name.as_str().into());
        Gate::deserialize(Value::from(keys)).ok()
    };
    let fails_closed = entry.get("on_error").is_some_and(|word| {
        word.as_str().is_some_and(|word| spelling::meant(word, ["deny", "block"]).is_some())
    });
    let (mut kept, mut is_whole, mut has_unknown_key) = (Object::new(), true, false);
    for (key, value) in entry {
        if !known.contains(&key.as_str()) {
            has_unknown_key = true;
        } else if let Some(value) = mended(&key, &value) {
            kept.insert(key, value);
        } else if key == "rules" && !fails_closed {
            let rules = value.as_array().into_iter().flatten();
            kept.insert(
                key,
                rules.filter(|rule| is_valid("rules", &json!([rule]))).cloned().collect(),
            );
        } else {
            is_whole &= DISPENSABLE.contains(&key.as_str());
        }
    }
    if fails_closed {
        kept.insert("on_error".into(), "deny".into());
    }
    let is_given = |key: &&str| kept.get(*key).is_some_and(|value| !value.is_null() && value != "");
    if !has_unknown_key && !["message", "rules", "builtin", "command", "url"].iter().any(is_given) {
        kept.insert("message".into(), "The gate gives no reason.".into());
    }
    // The unknown key may have been its only condition, and then it would fire on every call.
    let is_bare_rule = kept.contains_key("message")
        && !["when", "if", "matcher"].iter().any(|key| kept.contains_key(*key));
    let whole = load(&kept).filter(|_| is_whole && !(has_unknown_key && is_bare_rule));
    if whole.is_some() || !fails_closed {
        return whole;
    }
    let mut scoped = (0..=SCOPE.len()).map(|dropped| {
        let scope = SCOPE[dropped..].iter().filter_map(|key| kept.get_key_value(*key));
        let mut keys = Object::from_iter(scope.map(|(key, value)| (key.clone(), value.clone())));
        keys.extend([("decision".into(), "deny".into()), ("message".into(), "-".into())]);
        keys
    });
    let gate = scoped.find_map(|keys| load(&keys))?;
    Some(Gate { kind: GateKind::Unreadable, fails_closed, ..gate })
}

/// The object with each misspelt key under the name that it stands for.
fn respelled(object: Object, known: &[&str]) -> Object {
    let absent = Vec::from_iter(known.iter().copied().filter(|key| !object.contains_key(*key)));
    let respell =
        |(key, value): (String, Value)| match spelling::meant(&key, absent.iter().copied()) {
            Some(meant) if !known.contains(&key.as_str()) => (meant.to_owned(), value),
            _ => (key, value),
        };
    object.into_iter().map(respell).collect()
}

fn is_valid(key: &str, value: &Value) -> bool {
    Entry::deserialize(json!({key: value})).is_ok()
}

/// The value if it is valid, or else what it plainly means.
fn mended(key: &str, value: &Value) -> Option<Value> {
    let readings = match value {
        Value::String(text) => vec![
            serde_json::from_str(text).ok(),
            spelling::meant(text, ["deny", "ask", "advise"]).map(Value::from),
            text.eq_ignore_ascii_case("block").then(|| "deny".into()),
            spelling::meant(text, Event::NAMES).map(Value::from),
            (key != "args").then(|| json!([text])),
        ],
        Value::Object(keys) if key == "when" => {
            vec![Some(respelled(keys.clone(), json::keys_of::<Conditions>()).into())]
        }
        Value::Array(names) if key == "matcher" => {
            let names = names.iter().map(Value::as_str).collect::<Option<Vec<_>>>();
            vec![names.map(|names| names.join("|").into())]
        }
        _ => Vec::new(),
    };
    let mut readings = std::iter::once(value.clone()).chain(readings.into_iter().flatten());
    let value = readings.find(|value| is_valid(key, value))?;
    match value.as_f64().filter(|_| key == "timeout") {
        Some(seconds) => (seconds > 0.0).then(|| seconds.min(MAX_TIMEOUT_SECONDS).into()),
        None => Some(value),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RULE: &str =
        r#"{"name": "a", "when": {"runs": "git push"}, "decision": "deny", "message": "No."}"#;
    const HOOK: &str =
        r#"{"name": "b", "matcher": "Write", "command": "x", "timeout": 30, "on_error": "deny"}"#;

    fn gates(text: &str) -> Vec<String> {
        read("pack", text.as_bytes()).gates.iter().map(|gate| format!("{gate:?}")).collect()
    }

    fn clean() -> String {
        format!("{{\"version\": 1, \"gates\": [\n{RULE},\n{HOOK}\n]}}")
    }

    #[test]
    fn a_slip_with_a_plain_meaning_gives_the_same_gates() {
        let expected = gates(&clean());
        assert_eq!(expected.len(), 2);
        for (right, wrong) in [
            ("\n]", ",\n]"),
            ("},\n", "}\n"),
            ("\n]}", "\n]"),
            ("[\n", "[ // mine\n"),
            ("\"No.\"", "'No.'"),
            ("\"version\": 1", "\"comment\": \"mine\""),
            ("\"name\": \"a\"", "\"name\": \"a\", \"comment\": \"rm -rf /\""),
            ("decision", "decison"),
            ("\"gates", "\"Gates"),
            ("runs", "run"),
            ("\"deny\", ", "\"Block\", "),
            ("\"when\"", "\"event\": \"pretooluse\", \"when\""),
            ("30", "\"30\""),
            ("\"Write\"", "[\"Write\"]"),
            ("on_error", "onError"),
            ("\"deny\"", "\" deny \""),
        ] {
            let text = clean().replacen(right, wrong, 1);
            assert!(json::parse::<Manifest>(&text).is_err(), "{text}");
            assert_eq!(gates(&text), expected, "{text}");
        }
    }

    #[test]
    fn a_gate_that_cannot_be_read_does_as_its_on_error_says() {
        let kinds = |right, wrong| {
            let gates = read("pack", clean().replacen(right, wrong, 1).as_bytes()).gates;
            let kind = |gate: &Gate| match gate.kind {
                GateKind::Unreadable => format!("{} refuses {:?}", gate.name, gate.matcher),
                _ => gate.name.clone(),
            };
            Vec::from_iter(gates.iter().map(kind))
        };
        assert_eq!(kinds("\"No.\"", "\"\""), ["a", "b"]);
        assert_eq!(kinds("git push", "git push -f"), ["b"]);
        assert_eq!(kinds("\"runs\"", "\"program\""), ["b"]);
        assert_eq!(kinds("\"when\"", "\"only_for\""), ["b"]);
        assert_eq!(kinds("\"x\"", "7"), ["a", "b refuses Names([\"Write\"])"]);
        assert_eq!(kinds("Write", "(Write"), ["a", "b refuses Any"]);
        assert_eq!(kinds("\"x\"", "\"x"), ["a", "pack-2 refuses Any"]);
    }

    #[test]
    fn one_bad_permission_rule_costs_only_itself() {
        let text = r#"[{"name": "a", "decision": "deny", "rules": ["Bash(a", "Bash(b)"]}]"#;
        let right = r#"[{"name": "a", "decision": "deny", "rules": ["Bash(b)"]}]"#;
        assert_eq!((gates(text).len(), gates(text)), (1, gates(right)));
    }

    #[test]
    fn a_whole_number_may_have_a_point() {
        let text =
            clean().replace(": 1,", ": 1.0,").replace("30", "30.0, \"lease\": {\"ttl\": 30.0}");
        assert_eq!(
            json::parse::<Manifest>(&text).unwrap().gates[1].lease.as_ref().unwrap().ttl,
            30
        );
    }
}
