//! A tool's result as a hook reads it, and a hook's new result as the model gets it.
//!
//! A hook sees the text twice, under Hermes's key and under Claude's, and may change either. Only
//! one copy goes back, or a mask on one would leave the secret in the other.

use serde_json::{Value, json};

use super::subject::Subject;
use crate::hermes::hooks::{FILE_TEXT, FileText, OUTPUT};

/// Hermes's result, with the keys that hooks look for in Claude's.
pub fn of(subject: &Subject) -> Value {
    let details = &subject.request.details;
    let mut response = details.result();
    let path = subject.call.input["file_path"].clone();
    match subject.call.name.as_str() {
        _ if !response.is_object() => {}
        "Bash" => {
            response["stdout"] = details.output().into();
            response["stderr"] = "".into();
            response["interrupted"] = false.into();
        }
        "Read" => {
            let file = FileText::of(&response);
            response["type"] = "text".into();
            response["file"] = json!({
                "filePath": path,
                "content": file.text,
                "numLines": file.text.lines().count(),
                "startLine": file.first_line,
                "totalLines": file.total_lines,
            });
        }
        "Write" | "Edit" => {
            response["filePath"] = path;
            response["success"] = true.into();
        }
        _ => {}
    }
    response
}

/// A hook's `updatedToolOutput` in Hermes's form.
pub fn carried_back(subject: &Subject, new: Value) -> Value {
    let details = &subject.request.details;
    let old = details.result();
    let (Value::Object(mut new), true) = (new.clone(), old.is_object()) else { return new };
    let mut take = |key: &str| new.shift_remove(key).unwrap_or_default();
    match subject.call.name.as_str() {
        "Bash" => {
            let (stdout, stderr, _) = (take("stdout"), take("stderr"), take("interrupted"));
            let own = new.get(OUTPUT).and_then(Value::as_str);
            let text = changed(stdout.as_str(), &details.output(), own).or(own);
            let parts = [text, stderr.as_str().filter(|text| !text.is_empty())];
            if parts.iter().any(Option::is_some) {
                let text = Vec::from_iter(parts.into_iter().flatten()).join("\n");
                new.insert(OUTPUT.into(), text.into());
            }
        }
        "Read" => {
            let (file, _, was) = (take("file"), take("type"), FileText::of(&old));
            let own = new.get(FILE_TEXT).and_then(Value::as_str);
            if let Some(text) = changed(file["content"].as_str(), &was.text, own) {
                new.insert(FILE_TEXT.into(), was.in_its_form(text).into());
            }
        }
        _ => {}
    }
    new.into()
}

/// The text under Claude's key, unless it is as it was and there is text under Hermes's key too.
fn changed<'a>(claudes: Option<&'a str>, before: &str, own: Option<&str>) -> Option<&'a str> {
    claudes.filter(|text| *text != before || own.is_none())
}
