//! `hermes-sidecar gates explain`.

use std::io::IsTerminal;

use serde_json::{Value, json};

use super::word;
use crate::cli::output::{self, say};
use crate::gate::payload::Request;
use crate::gate::runner::Runner;
use crate::gate::verdict::Effect;
use crate::hermes::home::Home;

/// Show what the gates would say to a shell command, or to a Hermes payload on stdin
///
/// The command is not run, nothing is logged and no lease is taken. Command gates do run,
/// unless they are `async`.
#[derive(clap::Args)]
pub struct Args {
    /// A shell command, in quotes
    command: Option<String>,
    /// Count this gate or pack as on
    #[arg(long, value_name = "NAME")]
    with: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(home: &Home, args: Args) -> anyhow::Result<()> {
    let request = match args.command {
        Some(command) => Request::for_command(&command, std::env::current_dir().ok()),
        None if std::io::stdin().is_terminal() => {
            anyhow::bail!("give a command, as in `gates explain 'git push'`, or a payload on stdin")
        }
        None => Request::read(std::io::stdin().lock())?,
    };
    let catalog = super::catalog(home, &args.with)?;
    let verdict = Runner::rehearsal(home, &catalog).run(&request, None);
    if args.json {
        let fired = verdict.findings.iter().filter(|found| found.effect != Effect::Error).map(|found| {
            let (decision, effect) = (found.effect.decision(), found.effect);
            json!({"gate": found.gate, "decision": decision, "reason": found.reason, "effect": effect})
        });
        let failed = verdict
            .with(Effect::Error)
            .map(|found| json!({"gate": found.gate, "reason": found.reason}));
        return Ok(output::json(&json!({
            "decision": verdict.decision(),
            "fired": Value::from_iter(fired),
            "failed": Value::from_iter(failed),
            "rewrite": verdict.rewrite,
        }))?);
    }
    say!("{}", word(verdict.decision()));
    for found in &verdict.findings {
        say!(
            "  {:6}  {}: {}",
            word(found.effect),
            found.gate,
            found.reason.replace('\n', "\n          ")
        );
    }
    if let Some(rewrite) = &verdict.rewrite {
        say!("  rewritten to {rewrite}");
    }
    Ok(())
}
