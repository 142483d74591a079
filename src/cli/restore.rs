//! `hermes-sidecar restore`.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;

use super::output::say;
use crate::client::Client;
use crate::hermes::clock;
use crate::hermes::home::Home;
use crate::state::{self, Contents};

#[derive(clap::Args)]
pub struct Args {
    /// A path, or a name in sidecar/backups/. The default is the newest verified snapshot.
    snapshot: Option<PathBuf>,
    /// Do not ask.
    #[arg(long, short)]
    yes: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let home = Home::from_env()?;
    let snapshot = match args.snapshot {
        Some(name) if !name.exists() && home.backups_dir().join(&name).exists() => {
            home.backups_dir().join(name)
        }
        Some(path) => std::path::absolute(path)?,
        None => {
            state::last_good_snapshot(&home)
                .with_context(|| {
                    format!(
                        "there is no snapshot in {}; name a file to restore",
                        home.backups_dir().display()
                    )
                })?
                .path
        }
    };
    let plan = Client::connect_or_start(&home)?.plan_restore(&snapshot)?;
    say!("Restoring {}", snapshot.display());
    say!(
        "  now:    {}",
        plan.present.as_ref().map_or("state.db is missing or unreadable".into(), describe)
    );
    say!("  after:  {}", describe(&plan.snapshot));
    if !args.yes {
        eprint!("The present database is kept in sidecar/backups/. Go on? [y/N] ");
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        let agreed = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
        anyhow::ensure!(agreed, "not confirmed, so nothing was changed; --yes skips the question");
    }
    let restored = Client::connect_or_start(&home)?.restore(&snapshot)?;
    say!("Restored.");
    if let Some(kept) = restored.kept {
        say!("The database as it was is in {}", kept.path.display());
    }
    Ok(ExitCode::SUCCESS)
}

fn describe(contents: &Contents) -> String {
    let newest = contents.newest_message_at.and_then(clock::text);
    format!(
        "{} sessions, {} messages{}",
        contents.sessions,
        contents.messages,
        newest.map(|at| format!(", the newest from {at}")).unwrap_or_default()
    )
}
