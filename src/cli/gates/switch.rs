//! `hermes-sidecar gates enable` and `disable`.

use crate::cli::output::say;
use crate::gate::catalog::State;
use crate::gate::catalog::switches;
use crate::hermes::home::Home;

#[derive(clap::Args)]
pub struct Args {
    /// A gate or a pack, as `gates list` names it
    #[arg(required = true, value_name = "NAME")]
    names: Vec<String>,
}

pub fn run(home: &Home, args: Args, on: bool) -> anyhow::Result<()> {
    switches::set(home, &args.names, on)?;
    let catalog = super::catalog(home, &[])?;
    let named = |name| args.names.contains(name);
    for (pack, gate) in
        catalog.gates().filter(|(pack, gate)| named(&pack.name) || named(&gate.name))
    {
        match catalog.state(pack, gate) {
            State::On => say!("{} is on", gate.name),
            State::Off => say!("{} is off", gate.name),
            State::OtherHost => say!("{} stays off: its `hosts` leaves out hermes", gate.name),
        }
    }
    Ok(())
}
