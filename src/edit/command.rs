//! The three tools, from JSON arguments to a JSON result.

use std::path::{Component, Path, PathBuf};

use serde::Serialize;
use serde_json::{Value, json};

use super::anchor::Document;
use super::disk::change::Change;
use super::disk::{self, Disk, Locked, Write};
use super::encoding::Decoded;
use super::plan::{Fault, Placed, Plan, Source};
use super::refusal::Reason;
use super::report::{Applied, Detail, Refused};
use super::request::{self, Edit};
use super::{journal, read};
use crate::home::Home;

/// How many edits of a batch get a diff, or candidates.
const QUOTED_EDITS: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Patch,
    Batch,
    Read,
}

/// Where and how a tool works.
#[derive(Default)]
pub struct Options {
    /// The home that keeps the journal and the records of writes in progress.
    pub home: Option<Home>,
    /// Write nothing, and add each file's text before and after to the result.
    pub preview: bool,
    /// Look every path up under this folder, which holds copies of remote files.
    pub root: Option<PathBuf>,
    /// Withhold the lines of private keys from results.
    pub hide_keys: bool,
}

impl Options {
    fn resolve(&self, path: &str) -> PathBuf {
        if let Some(root) = &self.root {
            let inside = Path::new(path).components().filter(|c| matches!(c, Component::Normal(_)));
            return root.join(inside.collect::<PathBuf>());
        }
        let in_home =
            path.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        in_home.unwrap_or_else(|| path.into())
    }
}

/// Runs a tool. The result's `success` says how it went.
pub fn run(tool: Tool, input: &[u8], options: &Options) -> Value {
    let mut disk = Disk::new(options.home.as_ref());
    let outcome = request::parse(input).and_then(|arguments| match tool {
        Tool::Read => search(&arguments, &mut disk, options),
        Tool::Patch => edit(tool, &[arguments], &mut disk, options),
        Tool::Batch => edit(tool, &request::batch(arguments)?, &mut disk, options),
    });
    let mut result = outcome.unwrap_or_else(|error| match tool {
        Tool::Read => json!({"success": false, "error": error}),
        Tool::Patch => joined(json!({"success": false}), Refused::plain(error)),
        Tool::Batch => {
            json!({"success": false, "error": error, "failed": [], "validated_ok": 0, "total": 0})
        }
    });
    if !disk.notes.is_empty() {
        result["recovered"] = disk.notes.join(" ").into();
    }
    result
}

/// An object with the fields of `more` after its own.
fn joined(mut object: Value, more: impl Serialize) -> Value {
    if let (Some(fields), Value::Object(more)) = (object.as_object_mut(), json!(more)) {
        fields.extend(more);
    }
    object
}

fn search(arguments: &Value, disk: &mut Disk, options: &Options) -> Result<Value, String> {
    let query = request::query(arguments)?;
    disk.recover();
    let named = |error: String| format!("{}: {error}", query.path);
    let content = disk::read(&options.resolve(&query.path)).map_err(named)?;
    let decoded = Decoded::new(&content).map_err(|reason| named(reason.to_string()))?;
    let found = read::search(&Document::new(&decoded.text), &query, options.hide_keys)?;
    Ok(joined(json!({"success": true, "path": query.path}), found))
}

fn edit(tool: Tool, items: &[Value], disk: &mut Disk, options: &Options) -> Result<Value, String> {
    let edits: Vec<_> = items.iter().map(request::edit).collect();
    let paths: Vec<_> = edits.iter().flatten().map(|edit| options.resolve(&edit.path)).collect();
    let Locked { targets, numbers } = disk.lock(&paths)?;
    let decoded: Vec<_> = targets.iter().map(|target| Decoded::new(&target.content)).collect();
    let sources: Vec<_> = decoded.iter().map(|file| file.as_ref().map(Source::new)).collect();

    let mut numbers = numbers.into_iter();
    let place = |edit: &Result<Edit, String>| {
        let edit = edit.as_ref().map_err(|error| Fault::Unfit(error.clone()))?;
        let unfit = |cause: &dyn std::fmt::Display| Fault::Unfit(format!("{}: {cause}", edit.path));
        let file =
            numbers.next().expect("each valid edit has a path").map_err(|cause| unfit(&cause))?;
        sources[file].as_ref().map_err(|cause| unfit(cause))?.place(file, &edit.find, &edit.replace)
    };
    let plan = Plan::new(edits.iter().map(place).collect());
    let batch = Batch { tool, items, edits: &edits, sources: &sources, plan: &plan, options };
    let Some(groups) = plan.by_file(targets.len()) else { return Ok(batch.refusal()) };

    let (mut writes, mut files) = (Vec::new(), Vec::new());
    for (file, group) in groups.iter().enumerate().filter(|(_, group)| !group.is_empty()) {
        let target = &targets[file];
        let splices = group.iter().map(|edit| (edit.span.clone(), &edit.bytes[..]));
        let (change, content) = Change::new(target.path.clone(), &target.content, splices);
        files.push(batch.file_report(file, group, content.len()));
        writes.push(Write { target, change, content });
    }
    if writes.is_empty() {
        return Ok(batch.failure(Reason::NoChange.to_string()));
    }
    if options.preview {
        return Ok(json!({"success": true, "files": files}));
    }
    Ok(match journal::recording(options.home.as_ref(), &writes, || disk.commit(&writes)) {
        Ok(undoable) => joined(batch.success(files), json!({"undoable": undoable})),
        Err(error) => batch.failure(error),
    })
}

/// A placed batch, from which results are made. A single edit is a batch of one.
struct Batch<'a> {
    tool: Tool,
    items: &'a [Value],
    edits: &'a [Result<Edit, String>],
    sources: &'a [Result<Source<'a>, &'a Reason>],
    plan: &'a Plan,
    options: &'a Options,
}

impl Batch<'_> {
    fn source(&self, file: usize) -> &Source<'_> {
        self.sources[file].as_ref().expect("an edit was searched for in this file")
    }

    fn detail(&self, rank: usize) -> Detail {
        Detail { quote: rank < QUOTED_EDITS, hide_keys: self.options.hide_keys }
    }

    fn heading(&self, index: usize) -> Value {
        json!({"index": index, "path": self.items[index]["path"].as_str()})
    }

    fn file_report(&self, file: usize, group: &[&Placed], new_size: usize) -> Value {
        let first = self.plan.edits.iter().position(|e| e.as_ref().is_ok_and(|e| e.file == file));
        let path = first.map(|index| &self.items[index]["path"]);
        let report = json!({"path": path, "edits_applied": group.len(), "new_size": new_size});
        if !self.options.preview {
            return report;
        }
        let old = self.source(file).document.lines.text;
        let (mut new, mut copied) = (String::new(), 0);
        for anchor in group.iter().map(|edit| &edit.anchor) {
            new.extend([&old[copied..anchor.span.start], &anchor.text]);
            copied = anchor.span.end;
        }
        joined(report, json!({"old_text": old, "new_text": new + &old[copied..]}))
    }

    fn success(&self, files: Vec<Value>) -> Value {
        let placed = self.plan.edits.iter().flatten().enumerate();
        let mut applied = placed.map(|(index, edit)| {
            (index, Applied::new(self.source(edit.file), edit, self.detail(index)))
        });
        if self.tool == Tool::Patch {
            let result = json!({"success": true, "path": files[0]["path"], "new_size": files[0]["new_size"]});
            return joined(result, applied.next().map(|(_, applied)| applied));
        }
        let edits: Vec<_> =
            applied.map(|(index, applied)| joined(self.heading(index), applied)).collect();
        json!({"success": true, "total_edits": edits.len(), "files": files, "edits": edits})
    }

    /// The result when some edits have no place.
    fn refusal(&self) -> Value {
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
        if self.tool == Tool::Patch {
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
    fn failure(&self, error: String) -> Value {
        if self.tool == Tool::Patch {
            return joined(json!({"success": false}), Refused::plain(error));
        }
        let total = self.edits.len();
        json!({"success": false, "error": error, "validated_ok": total, "total": total, "failed": []})
    }
}
