//! `hermes-sidecar gates log`.

use serde_json::json;

use super::{time, word};
use crate::cli::output::{self, say};
use crate::gate::log;
use crate::hermes::home::Home;

/// Show when gates spoke or failed, oldest first
#[derive(clap::Args)]
pub struct Args {
    /// How many of the newest entries to show
    #[arg(short = 'n', long, default_value_t = 50)]
    limit: usize,
    /// Show only this session's entries
    #[arg(long)]
    session: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(home: &Home, args: Args) -> anyhow::Result<()> {
    let wanted =
        if args.session.is_some() { log::MAX_ENTRIES } else { args.limit.min(log::MAX_ENTRIES) };
    let mut entries = log::read(home, wanted).map_err(anyhow::Error::msg)?;
    entries.retain(|entry| args.session.as_ref().is_none_or(|session| *session == entry.session));
    let entries = &entries[entries.len().saturating_sub(args.limit)..];
    if args.json {
        return Ok(output::json(&json!({"entries": entries}))?);
    }
    if entries.is_empty() {
        say!("No gate has spoken or failed yet.");
    }
    for entry in entries {
        let about = [&word(entry.event), &entry.tool, &entry.session, &entry.call_id];
        let about = Vec::from_iter(
            about
                .iter()
                .filter(|text| !text.is_empty())
                .map(|text| text.escape_debug().to_string()),
        );
        say!("{}  {:5}  {}", time(entry.at), word(entry.decision), about.join("  "));
        for found in &entry.findings {
            say!("  {:6}  {}: {}", word(found.effect), found.gate, found.reason);
        }
        if let Some(answer) = &entry.answer {
            say!("  answer  {}", answer.escape_debug());
        }
    }
    Ok(())
}
