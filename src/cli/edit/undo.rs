//! `hermes-sidecar edit undo`.

use std::process::ExitCode;

use anyhow::anyhow;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::answer;
use crate::cli::output::{self, say};
use crate::cli::text::printable;
use crate::cli::when;
use crate::edit::journal::undo::Undo;
use crate::edit::journal::{self, Kind, Logged};
use crate::hermes::clock;
use crate::hermes::home::Home;

#[derive(clap::Args)]
pub struct Args {
    /// The edit to take back, from --list. It is shown first
    #[arg(conflicts_with = "list")]
    id: Option<i64>,
    /// List the edits, newest first
    #[arg(long)]
    list: bool,
    /// List only those of the conversation whose id starts like this
    #[arg(long, value_name = "ID", requires = "list")]
    session: Option<String>,
    /// Show what would change, and change nothing
    #[arg(long, requires = "id", conflicts_with = "list")]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let home = Home::from_env()?;
    let outcome = if args.list { list(&home, args) } else { undo(&home, args) };
    match outcome {
        Ok(result) if args.json => answer(&result),
        Ok(_) => Ok(ExitCode::SUCCESS),
        Err(error) if args.json => answer(&json!({"success": false, "error": error.to_string()})),
        Err(error) => Err(error),
    }
}

fn undo(home: &Home, args: &Args) -> anyhow::Result<Value> {
    let prepare = || Undo::prepare(home, args.id).map_err(|error| anyhow!(printable(&error)));
    let mut undo = prepare()?;
    let (paths, undone) = (undo.paths(), undo.undoes);
    let files = Vec::from_iter(paths.iter().map(|path| path.to_string_lossy()));
    let diff = undo.preview();
    let mut result = json!({"success": true, "files": files, "undone": undone, "diff": diff});

    let shown = printable(diff.strip_suffix('\n').unwrap_or(&diff));
    let asks = args.id.is_some() && !args.yes && !args.dry_run;
    match () {
        () if asks => eprintln!("{shown}"),
        () if args.id.is_some() && !args.json => say!("{shown}"),
        () => {}
    }
    if args.dry_run {
        return Ok(result);
    }
    if asks {
        // The files are not kept locked while a person thinks.
        let Undo { entry: agreed, .. } = { undo };
        output::confirm(&format!("This takes back edit {undone}."), false)?;
        undo = prepare()?;
        anyhow::ensure!(undo.entry == agreed, "a file changed meanwhile, so nothing was undone");
    }
    let id = undo.apply().map_err(|error| anyhow!(printable(&error)))?;
    result["id"] = id.into();
    if !args.json {
        for file in &files {
            say!("Reverted {}", printable(file));
        }
        eprintln!("`{} {id}` brings edit {undone} back.", home.command("edit undo"));
    }
    Ok(result)
}

fn list(home: &Home, args: &Args) -> anyhow::Result<Value> {
    let mut edits = journal::list(home).map_err(anyhow::Error::msg)?;
    if let Some(prefix) = &args.session {
        edits.retain(|logged| {
            let session = logged.entry.as_ref().and_then(|entry| entry.origin.session.as_ref());
            session.is_some_and(|session| session.starts_with(prefix))
        });
    }
    let rows: Vec<_> = edits.iter().map(describe).collect();
    if !args.json {
        for (logged, row) in edits.iter().zip(&rows) {
            print(logged, row)?;
        }
        if rows.is_empty() {
            say!("No edits.");
        }
    }
    Ok(json!({"success": true, "edits": rows}))
}

fn describe(logged: &Logged) -> Value {
    let entry = logged.entry.as_ref();
    let origin = entry.map(|entry| entry.origin.clone()).unwrap_or_default();
    let kept = entry.iter().flat_map(|entry| &entry.files).map(|file| {
        let change = match file.kind {
            Kind::Changed => "changed",
            Kind::Created { .. } => "created",
            Kind::Deleted { .. } => "deleted",
        };
        let (path, (added, removed)) = (file.change.path.to_string_lossy(), file.lines());
        json!({"path": path, "change": change, "added": added, "removed": removed})
    });
    let unkept = entry.iter().flat_map(|entry| &entry.unkept);
    let unkept =
        unkept.map(|file| json!({"path": file.path, "change": "changed", "not_kept": file.reason}));
    json!({
        "id": logged.id,
        "time": clock::text(logged.at),
        "tool": origin.tool,
        "session": origin.session,
        "undoes": origin.undoes,
        "undone_by": logged.undone_by,
        "files": Vec::from_iter(kept.chain(unkept)),
    })
}

fn print(logged: &Logged, row: &Value) -> anyhow::Result<()> {
    let text = |value: &Value| value.as_str().map(printable);
    let mut head = vec![logged.id.to_string()];
    head.extend(Timestamp::from_second(logged.at as i64).ok().map(when::show));
    head.push(match (&logged.entry, row["undoes"].as_i64()) {
        (None, _) => "(unreadable)".into(),
        (_, Some(earlier)) => format!("undo of {earlier}"),
        _ => text(&row["tool"]).unwrap_or("edit".into()),
    });
    head.extend(text(&row["session"]));
    head.extend(logged.undone_by.map(|undo| format!("(undone by {undo})")));
    say!("{}", head.join("  "));
    for file in row["files"].as_array().into_iter().flatten() {
        let [change, path] = ["change", "path"].map(|key| text(&file[key]).unwrap_or_default());
        match text(&file["not_kept"]) {
            Some(reason) => say!("    {change} {path}  (not kept, as {reason})"),
            None => say!("    {change} {path}  +{} -{}", file["added"], file["removed"]),
        }
    }
    Ok(())
}
