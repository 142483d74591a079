//! `hermes-sidecar salvage`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};

use super::output::{self, say};
use super::progress;
use crate::hermes::home::Home;
use crate::state::recovery::salvage::{Inventory, Salvaged, salvage};
use crate::state::{Progress, history};
use crate::sys::files;

/// The text names this many of each kind. The JSON has them all.
const SHOWN: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// The damaged database. A FILE-wal beside it is read too, and neither is changed.
    file: PathBuf,
    /// Where the new database goes. It must not exist yet.
    #[arg(long, short, value_name = "NEW")]
    output: PathBuf,
    /// Print the report as JSON.
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let output = std::path::absolute(&args.output)?;
    // SQLite would apply a WAL of that name to the new file.
    for path in [&output, &files::with_suffix(&output, "-wal")] {
        ensure!(path.symlink_metadata().is_err(), "{} exists; choose another name", path.display());
    }
    let folder = output.parent().context("--output must name a file")?;
    let home = Home::from_env()?;
    let rule = history::nul_ended_trigrams(&home);
    let Salvaged { file, report } = progress::with_bar(|progress| {
        progress(Progress::Verifying);
        salvage(&args.file, folder, rule)
    })?;
    let created = file.persist_noclobber(&output).map_err(|failed| failed.error);
    (created.and_then(|()| files::sync_folder(folder)))
        .with_context(|| format!("cannot create {}", output.display()))?;
    if args.json {
        output::json(&report)?;
    } else {
        print(&report)?;
        let name = output.to_string_lossy();
        say!("To put it in place: {} {}", home.command("restore"), shlex::try_quote(&name)?);
    }
    Ok(ExitCode::SUCCESS)
}

fn print(report: &Inventory) -> anyhow::Result<()> {
    say!("Saved {} sessions and {} messages.", report.sessions, report.messages);
    match report.lost_messages {
        Some(0) => say!("No message is missing."),
        Some(count) => say!("{count} messages could not be read."),
        None => say!("Messages may be missing, and nothing tells how many."),
    }
    if report.damaged_wal {
        say!("The -wal file is damaged, so its newest commits could not be read.");
    }
    if report.ignored_wal {
        say!("The -wal file does not fit the database, so its commits were left out.");
    }
    let by_session = report.lost_by_session.iter().map(|(id, count)| format!("{id} ({count})"));
    let lists = [
        ("Sessions that lost messages", by_session.collect()),
        ("Sessions that lost their title and settings", report.remade_sessions.clone()),
        (
            "Messages with garbled text",
            report.garbled_messages.iter().map(i64::to_string).collect(),
        ),
        ("Tables with unreadable parts", report.damaged_tables.clone()),
        ("Left out, for Hermes to make again", report.left_out.clone()),
    ];
    for (heading, items) in lists.iter().filter(|(_, items)| !items.is_empty()) {
        let (shown, rest) = items.split_at(items.len().min(SHOWN));
        let more =
            if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        say!("{heading}: {}{more}", shown.join(", "));
    }
    Ok(())
}
