//! `hermes-sidecar gates import`.

use std::path::PathBuf;

use super::word;
use crate::cli::output::{self, say};
use crate::gate::catalog::Catalog;
use crate::gate::import::{self, ImportedPack, Options};
use crate::hermes::home::Home;

/// Make gates of the hooks and permission rules that were written for Claude Code
///
/// The hooks are programs, and will run as you. Importing a source again replaces its packs.
#[derive(clap::Args)]
pub struct Args {
    /// ~/.claude, a settings file, a project, plugin or marketplace folder, or a praxis checkout
    path: PathBuf,
    /// The plugins to take from a marketplace; without any, it lists them
    #[arg(value_name = "PLUGIN")]
    plugins: Vec<String>,
    /// What to call the pack
    #[arg(long)]
    name: Option<String>,
    /// Run the gates only for calls in this folder [default: a project's hooks keep to it]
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
        plugins: &args.plugins,
        name: args.name.as_deref(),
        within: args.within.as_deref(),
        dry_run: args.dry_run,
    };
    let report = import::import(home, &args.path, &options)?;
    if !args.dry_run {
        // Loading leaves the plugin its record of the gates that fail closed.
        Catalog::load(home);
    }
    let packs = Vec::from_iter(std::iter::once(&report).chain(&report.plugins));
    if args.json {
        output::json(&report)?;
    } else {
        packs.iter().try_for_each(|pack| print_pack(home, pack, &args))?;
        print_marketplace(home, &report, &args)?;
        if packs.iter().all(|pack| pack.imported.is_empty()) {
            say!("Nothing was imported.");
        }
    }
    let is_empty = |pack: &&ImportedPack| pack.imported.is_empty() && pack.left_out.is_empty();
    if packs.iter().all(is_empty) && report.marketplace.is_empty() {
        anyhow::bail!("{} defines no hooks or permission rules", args.path.display());
    }
    Ok(())
}

fn print_pack(home: &Home, report: &ImportedPack, args: &Args) -> anyhow::Result<()> {
    let verb = if args.dry_run { "would import" } else { "imported" };
    for gate in &report.imported {
        match gate.rules.as_slice() {
            [] => say!("{verb} {} ({})", gate.gate, word(gate.event)),
            rules => say!("{verb} {}: {}", gate.gate, rules.join(", ")),
        }
    }
    for hook in &report.left_out {
        say!("left out {}: {}", hook.hook, hook.reason);
    }
    for note in &report.notes {
        say!("note: {note}");
    }
    if let (Some(file), false) = (&report.manifest, report.imported.is_empty()) {
        let project = report.imported.iter().find_map(|gate| gate.project.as_ref());
        let has_rules = report.imported.iter().any(|gate| gate.project.is_none());
        let reach = match (&args.within, project) {
            (Some(folder), _) => format!("gates run for calls in {}", folder.display()),
            (None, None) => "gates run for calls in every folder".to_owned(),
            (None, Some(project)) => {
                let rules =
                    if has_rules { ", and its permission rules hold in every folder" } else { "" };
                format!("hooks run for the project {}{rules}", project.display())
            }
        };
        say!("Wrote {}. Its {reach}.", file.display());
        say!("To turn them off: {} {}", home.command("gates disable"), report.pack);
    }
    Ok(())
}

fn print_marketplace(home: &Home, report: &ImportedPack, args: &Args) -> anyhow::Result<()> {
    let Some(width) = report.marketplace.iter().map(|offer| offer.plugin.len()).max() else {
        return Ok(());
    };
    say!("The marketplace has these plugins:");
    for offer in &report.marketplace {
        let about = match offer.hooks {
            Some(1) => "1 hook".to_owned(),
            Some(count) => format!("{count} hooks"),
            None => offer.problem.clone().unwrap_or_default(),
        };
        say!("  {:width$}  {about}", offer.plugin);
    }
    say!("To import some: {} {} PLUGIN...", home.command("gates import"), args.path.display());
    Ok(())
}
