//! `hermes-sidecar hook`.

use std::process::ExitCode;

use anyhow::Context;
use serde_json::json;

use super::output::{self, say};
use crate::gate::hook::{self, Caller};
use crate::gate::{Ability, catalog};
use crate::hermes::home::{self, Home};
use crate::hermes::hooks::{BEFORE_TOOL, SHELL_HOOK_TIMEOUT};

/// Hermes lets a call through if its hook dies, so a second run answers for the fail-closed gates.
const GUARDED: &str = r#""$0" hook || "$0" hook --after-death </dev/null"#;

#[derive(clap::Args)]
pub struct Args {
    /// Print the `hooks:` entries for Hermes's config.yaml, to use instead of the plugin
    #[arg(long, conflicts_with_all = ["can", "after_death"])]
    print_config: bool,
    /// What your Hermes lets a shell hook do besides block (0.20: modify; later: both)
    #[arg(long, value_delimiter = ',', value_name = "ABILITIES")]
    can: Vec<Ability>,
    /// Answer for a `hook` that died: block if a gate fails closed
    #[arg(long)]
    after_death: bool,
    #[arg(long, hide = true)]
    background: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    if args.print_config {
        return print_config();
    }
    if args.background {
        hook::finish_in_background(&Home::from_env()?, std::io::stdin().lock());
        return Ok(ExitCode::SUCCESS);
    }
    let caller = Caller { can: args.can, is_plugin: false, after_death: args.after_death };
    let answer = match Home::from_env() {
        Ok(home) if !home::switched_off() => hook::answer(&home, std::io::stdin().lock(), &caller),
        _ => json!({}),
    };
    output::json(&answer)?;
    Ok(ExitCode::SUCCESS)
}

fn print_config() -> anyhow::Result<ExitCode> {
    let binary = std::env::current_exe().context("cannot find this program's own path")?;
    let binary = binary.to_str().context("this program's path is not UTF-8")?;
    say!("hooks:");
    for event in catalog::hermes_hooks() {
        let command = match event {
            BEFORE_TOOL => format!("sh -c '{GUARDED}' {}", shlex::try_quote(binary)?),
            _ => shlex::try_join([binary, "hook"])?,
        };
        say!("  {event}:");
        say!("    - command: '{}'", command.replace('\'', "''"));
        say!("      timeout: {}", SHELL_HOOK_TIMEOUT.as_secs());
    }
    Ok(ExitCode::SUCCESS)
}
