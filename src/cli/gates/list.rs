//! `hermes-sidecar gates list`.

use serde_json::json;

use super::word;
use crate::cli::output::{self, say};
use crate::gate::catalog::State;
use crate::gate::manifest::GateKind;
use crate::hermes::home::Home;

/// List every gate, and whether it is on
#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(home: &Home, args: Args) -> anyhow::Result<()> {
    let catalog = super::catalog(home, &[])?;
    if args.json {
        let gates = catalog.gates().map(|(pack, gate)| {
            let state = catalog.state(pack, gate);
            json!({
                "name": gate.name,
                "pack": pack.name,
                "enabled": state == State::On,
                "state": state,
                "event": gate.event,
                "kind": match gate.kind {
                    GateKind::Rule { .. } => "rule",
                    GateKind::Builtin { .. } => "builtin",
                    GateKind::Permissions { .. } => "permissions",
                    GateKind::Command(_) => "command",
                    GateKind::Unreadable => "unreadable",
                },
                "inherited": pack.is_inherited,
                "on_error": if gate.fails_closed { "deny" } else { "skip" },
                "description": gate.description,
                "manifest": pack.path.as_ref().map(|path| path.to_string_lossy()),
            })
        });
        return Ok(output::json(
            &json!({"gates": Vec::from_iter(gates), "problems": catalog.problems}),
        )?);
    }
    for pack in &catalog.packs {
        let from = if pack.is_inherited { " (from the root)" } else { "" };
        say!("{}", format!("{}{from}  {}", pack.name, pack.manifest.description).trim_end());
        let width = pack.manifest.gates.iter().map(|gate| gate.name.len()).max().unwrap_or(0);
        for gate in &pack.manifest.gates {
            let about = match &gate.kind {
                _ if !gate.description.is_empty() => gate.description.clone(),
                GateKind::Rule { message, .. } => {
                    message.lines().next().unwrap_or_default().to_owned()
                }
                GateKind::Permissions { rules, .. } => {
                    Vec::from_iter(rules.list.iter().map(|rule| rule.text.as_str())).join(", ")
                }
                GateKind::Unreadable => "cannot be read, and fails closed".to_owned(),
                _ => word(gate.event),
            };
            say!("  {:3}  {:width$}  {about}", word(catalog.state(pack, gate)), gate.name);
        }
    }
    Ok(())
}
