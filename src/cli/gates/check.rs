//! `hermes-sidecar gates check`.

use std::process::ExitCode;

use serde_json::json;

use crate::cli::output::{self, say};
use crate::gate::catalog::{Catalog, State};
use crate::hermes::home::Home;

/// Check the manifests, and exit 1 if one is broken
#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(home: &Home, args: Args) -> anyhow::Result<ExitCode> {
    let catalog = Catalog::load(home);
    let (problems, warnings) = (catalog.check(home), catalog.warnings());
    let on = catalog.gates().filter(|(pack, gate)| catalog.state(pack, gate) == State::On).count();
    let (packs, gates) = (catalog.packs.len(), catalog.gates().count());
    if args.json {
        output::json(
            &json!({"packs": packs, "gates": gates, "enabled": on, "problems": problems, "warnings": warnings}),
        )?;
    } else {
        for problem in &problems {
            say!("{problem}");
        }
        for warning in &warnings {
            say!("warning: {warning}");
        }
        say!("{packs} packs loaded, with {on} of {gates} gates on; problems: {}", problems.len());
    }
    Ok(if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
