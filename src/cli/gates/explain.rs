//! `hermes-sidecar gates explain`.

use std::io::IsTerminal;

use serde_json::{Value, json};

use super::word;
use crate::cli::output::{self, say};
use crate::gate::event::payload::Request;
use crate::gate::event::verdict::Effect;
use crate::gate::runner::{Runner, Silence};
use crate::hermes::home::Home;

/// Show what the gates would say to a shell command, or to a Hermes payload on stdin
///
/// If no gate fires, it says why each did not. The command is not run, nothing is logged and no
/// lease is taken. Command gates do run, unless they are `async`.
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
    let runner = Runner::rehearsal(home, &catalog);
    let verdict = runner.run(&request, None);
    let (silences, commands) = (runner.silences(&request, &verdict), runner.commands(&request));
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
            "silent": silences,
            "commands": commands,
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
    if verdict.findings.is_empty() {
        print_silences(&silences, &commands)?;
    }
    Ok(())
}

fn print_silences(silences: &[Silence], commands: &[Vec<String>]) -> anyhow::Result<()> {
    for words in commands {
        let line = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
        say!("  {:6}  {}", "sees", line.replace(char::is_control, " "));
    }
    for Silence { gate, why } in silences {
        say!("  {:6}  {gate}: {why}", "silent");
    }
    if silences.is_empty() {
        say!("  No gate that is on listens to this event.");
    }
    Ok(())
}
