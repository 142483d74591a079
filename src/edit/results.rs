//! The JSON result of a whole edit or batch. [`super::report`] has the part about each edit.

use serde::Serialize;
use serde_json::{Value, json};

use super::lines::BOM;
use super::plan::{Placed, Plan, Source};
use super::refusal::Reason;
use super::report::{Applied, Detail, Refused};
use super::request::Edit;

/// How many edits of a batch get a diff, or candidates.
const QUOTED_EDITS: usize = 10;

/// An object with the fields of `more` after its own.
pub fn joined(mut object: Value, more: impl Serialize) -> Value {
    if let (Some(fields), Value::Object(more)) = (object.as_object_mut(), json!(more)) {
        fields.extend(more);
    }
    object
}

/// A placed batch, from which results are made. A single edit is a batch of one.
pub struct Batch<'a> {
    /// Whether the result has the flat form of `smart_patch`.
    pub is_single: bool,
    pub items: &'a [Value],
    pub edits: &'a [Result<Edit, String>],
    pub sources: &'a [Result<Source<'a>, &'a Reason>],
    pub plan: &'a Plan,
    pub preview: bool,
    pub hide_keys: bool,
}

impl Batch<'_> {
    fn source(&self, file: usize) -> &Source<'_> {
        self.sources[file].as_ref().expect("an edit was searched for in this file")
    }

    fn detail(&self, rank: usize) -> Detail {
        Detail { quote: rank < QUOTED_EDITS, hide_keys: self.hide_keys }
    }

    fn heading(&self, index: usize) -> Value {
        json!({"index": index, "path": self.items[index]["path"].as_str()})
    }

    pub fn file_report(&self, file: usize, group: &[&Placed], new_size: usize) -> Value {
        let first = self.plan.edits.iter().position(|e| e.as_ref().is_ok_and(|e| e.file == file));
        let path = first.map(|index| &self.items[index]["path"]);
        let report = json!({"path": path, "edits_applied": group.len(), "new_size": new_size});
        if !self.preview {
            return report;
        }
        let old = self.source(file).document.lines.text;
        let (mut new, mut copied) = (String::new(), 0);
        for anchor in group.iter().map(|edit| &edit.anchor) {
            new.extend([&old[copied..anchor.span.start], &anchor.text]);
            copied = anchor.span.end;
        }
        new += &old[copied..];
        // Parsers that check the texts would stumble over a byte-order mark.
        let [old, new] = [old, &new].map(|text| text.strip_prefix(BOM).unwrap_or(text));
        joined(report, json!({"old_text": old, "new_text": new}))
    }

    pub fn success(&self, files: Vec<Value>) -> Value {
        let placed = self.plan.edits.iter().flatten().enumerate();
        let mut applied = placed.map(|(index, edit)| {
            (index, Applied::new(self.source(edit.file), edit, self.detail(index)))
        });
        if self.is_single {
            let result = json!({"success": true, "path": files[0]["path"], "new_size": files[0]["new_size"]});
            return joined(result, applied.next().map(|(_, applied)| applied));
        }
        let edits: Vec<_> =
            applied.map(|(index, applied)| joined(self.heading(index), applied)).collect();
        json!({"success": true, "total_edits": edits.len(), "files": files, "edits": edits})
    }

    /// The result when some edits have no place.
    pub fn refusal(&self) -> Value {
        let faults = self
            .plan
            .edits
            .iter()
            .enumerate()
            .filter_map(|(i, edit)| Some((i, edit.as_ref().err()?)));
        let mut refused = faults.enumerate().map(|(rank, (index, fault))| {
            (
                index,
                Refused::new(
                    fault,
                    self.edits[index].as_ref().ok(),
                    |file| self.source(file),
                    self.detail(rank),
                ),
            )
        });
        if self.is_single {
            return joined(json!({"success": false}), refused.next().map(|(_, refused)| refused));
        }
        let refused: Vec<_> = refused.collect();
        let (count, total, (index, first)) = (refused.len(), self.edits.len(), &refused[0]);
        let error = format!(
            "no file was written: {count} of {total} edits cannot be applied. Fix them and send \
             the whole batch again. Edit {index}: {}",
            first.error
        );
        let failed: Vec<_> =
            refused.iter().map(|(index, refused)| joined(self.heading(*index), refused)).collect();
        json!({"success": false, "error": error, "validated_ok": total - count, "total": total, "failed": failed})
    }

    /// The result when every edit has its place, and still nothing was written.
    pub fn failure(&self, error: String) -> Value {
        if self.is_single {
            return joined(json!({"success": false}), Refused::plain(error));
        }
        let total = self.edits.len();
        json!({"success": false, "error": error, "validated_ok": total, "total": total, "failed": []})
    }
}
