//! `hermes-sidecar demo`.

mod recovery;
mod scenes;
mod stage;

use std::process::ExitCode;

use super::output::say;
use stage::Stage;

#[derive(clap::Args)]
pub struct Args {}

type Scene = fn(&Stage) -> anyhow::Result<()>;

const SCENES: [(&str, Scene); 6] = [
    ("A deleted conversation is found, and brought back", recovery::deleted_conversation),
    ("A damaged file is healed", recovery::healed_file),
    ("The daemon is killed, and nothing is lost", scenes::survived_kill),
    ("A gate blocks a command", scenes::blocked_command),
    ("A lease vetoes compression", scenes::vetoed_compression),
    ("The editor repairs a bent edit, and refuses to guess", scenes::repaired_edit),
];

pub fn run(_: Args) -> anyhow::Result<ExitCode> {
    let stage = Stage::new()?;
    say!("A scratch home, in which this program plays Hermes's part.");
    for (number, (title, scene)) in (1..).zip(SCENES) {
        say!("\n{number}. {title}");
        scene(&stage)?;
    }
    say!("\n`hermes-sidecar setup` does all this for your own Hermes.");
    Ok(ExitCode::SUCCESS)
}
