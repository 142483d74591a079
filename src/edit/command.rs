//! The three tools, from JSON arguments to a JSON result.

use std::path::{Component, Path, PathBuf};

use serde_json::{Value, json};

use super::anchor::Document;
use super::disk::change::Change;
use super::disk::{self, Disk, Locked, Write};
use super::encoding::Decoded;
use super::journal::{self, Origin};
use super::plan::{Fault, Plan, Source};
use super::read;
use super::refusal::Reason;
use super::report::Refused;
use super::request::{self, Edit};
use super::results::{Batch, joined};
use crate::hermes::home::Home;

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
    /// The conversation, for the journal.
    pub session: Option<String>,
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

fn search(arguments: &Value, disk: &mut Disk, options: &Options) -> Result<Value, String> {
    let query = request::query(arguments)?;
    disk.recover();
    let named = |error: String| format!("{}: {error}", query.path);
    let content = disk::read(&options.resolve(&query.path)).map_err(named)?;
    let decoded =
        Decoded::new(&content, query.encoding).map_err(|reason| named(reason.to_string()))?;
    let found = read::search(&Document::new(&decoded.text), &query, options.hide_keys)?;
    let mut result = joined(json!({"success": true, "path": query.path}), found);
    if decoded.is_assumed() {
        result["note"] = "the file is not UTF-8, and was read as Windows-1252. If it is in \
                          another encoding, name that in the encoding argument."
            .into();
    }
    Ok(result)
}

fn edit(tool: Tool, items: &[Value], disk: &mut Disk, options: &Options) -> Result<Value, String> {
    let edits: Vec<_> = items.iter().map(request::edit).collect();
    let paths: Vec<_> = edits.iter().flatten().map(|edit| options.resolve(&edit.path)).collect();
    let Locked { targets, numbers } = disk.lock(&paths)?;
    // The first edit to name a file's encoding names it for the others too.
    let mut encodings = vec![None; targets.len()];
    for (edit, file) in edits.iter().flatten().zip(&numbers) {
        if let Ok(file) = *file {
            encodings[file] = encodings[file].or(edit.encoding);
        }
    }
    let files = targets.iter().zip(&encodings);
    let decoded: Vec<_> = files.map(|(file, &named)| Decoded::new(&file.content, named)).collect();
    let sources: Vec<_> = decoded.iter().map(|file| file.as_ref().map(Source::new)).collect();

    let mut numbers = numbers.into_iter();
    let place = |edit: &Result<Edit, String>| {
        let edit = edit.as_ref().map_err(|error| Fault::Unfit(error.clone()))?;
        let unfit = |cause: &dyn std::fmt::Display| Fault::Unfit(format!("{}: {cause}", edit.path));
        let file =
            numbers.next().expect("each valid edit has a path").map_err(|cause| unfit(&cause))?;
        if edit.encoding.is_some() && edit.encoding != encodings[file] {
            return Err(unfit(&"an earlier edit names another encoding for this file."));
        }
        sources[file].as_ref().map_err(|cause| unfit(cause))?.place(file, &edit.find, &edit.replace)
    };
    let plan = Plan::new(edits.iter().map(place).collect());
    let batch = Batch {
        is_single: tool == Tool::Patch,
        items,
        edits: &edits,
        sources: &sources,
        plan: &plan,
        preview: options.preview,
        hide_keys: options.hide_keys,
    };
    let Some(groups) = plan.by_file(targets.len()) else { return Ok(batch.refusal()) };

    let (mut writes, mut files) = (Vec::new(), Vec::new());
    for (file, group) in groups.iter().enumerate().filter(|(_, group)| !group.is_empty()) {
        let target = &targets[file];
        let splices = group.iter().map(|edit| (edit.span.clone(), &edit.bytes[..]));
        let change = Change::new(target.path.clone(), &target.content, splices);
        let write = Write { target, change };
        files.push(batch.file_report(file, group, write.new_size()));
        writes.push(write);
    }
    if writes.is_empty() {
        return Ok(batch.failure(Reason::NoChange.to_string()));
    }
    if options.preview {
        return Ok(json!({"success": true, "files": files}));
    }
    let name = if tool == Tool::Patch { "smart_patch" } else { "smart_patch_batch" };
    let origin = Origin { tool: Some(name.into()), session: options.session.clone(), undoes: None };
    Ok(match journal::recording(options.home.as_ref(), origin, &writes, || disk.commit(&writes)) {
        Ok(undoable) => joined(batch.success(files), json!({"undoable": undoable})),
        Err(error) => batch.failure(error),
    })
}
