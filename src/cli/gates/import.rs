//! `hermes-sidecar gates import`.

use std::path::PathBuf;

use super::word;
use crate::cli::output::{self, say};
use crate::gate::import::{self, Options};
use crate::hermes::home::Home;

/// Make gates of hooks that were written for Claude Code
///
/// The hooks are programs, and will run as you. Importing a source again replaces its pack.
#[derive(clap::Args)]
pub struct Args {
    /// A Claude settings file, a plugin or project folder, or a praxis checkout
    path: PathBuf,
    /// What to call the pack
    #[arg(long)]
    name: Option<String>,
    /// Run the hooks only for calls in this folder
    #[arg(long, value_name = "FOLDER")]
    within: Option<PathBuf>,
    /// Show what would be imported, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(home: &Home, args: Args) -> anyhow::Result<()> {
    let options = Options {
        name: args.name.as_deref(),
        within: args.within.as_deref(),
        dry_run: args.dry_run,
    };
    let report = import::import(home, &args.path, &options)?;
    if args.json {
        output::json(&report)?;
    } else {
        for gate in &report.imported {
            say!(
                "{} {} ({})",
                if args.dry_run { "would import" } else { "imported" },
                gate.gate,
                word(gate.event)
            );
        }
        for hook in &report.left_out {
            say!("left out {}: {}", hook.hook, hook.reason);
        }
        for note in &report.notes {
            say!("note: {note}");
        }
        if report.imported.is_empty() {
            say!("Nothing was imported.");
        } else if let Some(file) = &report.manifest {
            let place = args
                .within
                .map_or("every folder".to_owned(), |folder| folder.display().to_string());
            say!("Wrote {}. Its gates run for calls in {place}.", file.display());
            say!("To turn them off: hermes-sidecar gates disable {}", report.pack);
        }
    }
    if report.imported.is_empty() && report.left_out.is_empty() {
        anyhow::bail!("{} defines no hooks", args.path.display());
    }
    Ok(())
}
