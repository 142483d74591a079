//! Showing, with Hermes's own Python, that an installation works.

use anyhow::{Context, bail};

use super::environment::answer;
use super::{Environment, daemons};
use crate::hermes::home::Home;
use crate::sys::files;

/// How a Hermes reaches state.db when the installation works.
pub enum Route {
    Daemon,
    /// Its store is not one that the adapter knows, for this reason.
    Direct(String),
}

/// Checks that a real connection to state.db goes through the daemon if it should. It only reads.
pub fn connection(environment: &Environment, home: &Home) -> anyhow::Result<Route> {
    let outcome = if home.state_db().exists() {
        connect(environment, home)
    } else {
        connect_to_stand_in(environment, home)
    };
    outcome.with_context(|| {
        format!("a connection to {} does not go through the daemon", home.state_db().display())
    })
}

/// Checks that Hermes's loader loads the plugin, which also renews its report on the hooks.
pub fn plugin(environment: &Environment, home: &Home) -> anyhow::Result<()> {
    // Some versions of Hermes open state.db as they load their tools.
    let load = || environment.ask(include_str!("scripts/load_plugin.py"), home.root());
    expect_none(daemons::borrowing(home, load)).context("it does not load")
}

fn connect(environment: &Environment, home: &Home) -> anyhow::Result<Route> {
    let mut command = environment.script(include_str!("scripts/prove.py"));
    command.arg(home.state_db()).env("HERMES_HOME", home.root()).env_remove("HERMES_SIDECAR");
    let (unknown_store, obstacle): (Option<String>, _) =
        daemons::borrowing(home, || answer(&mut command))?;
    expect_none(Ok(obstacle)).map(|()| unknown_store.map_or(Route::Daemon, Route::Direct))
}

/// Creating state.db is for Hermes, so a scratch home on the same disk stands in.
fn connect_to_stand_in(environment: &Environment, home: &Home) -> anyhow::Result<Route> {
    home.create_dirs()?;
    let scratch = tempfile::Builder::new().prefix("proof-").tempdir_in(home.cache_dir())?;
    let stand_in = Home::at(scratch.path());
    stand_in.create_dirs()?;
    files::replace_unsynced(&stand_in.switch(), b"", files::PRIVATE)?;
    connect(environment, &stand_in)
}

fn expect_none(obstacle: anyhow::Result<Option<String>>) -> anyhow::Result<()> {
    match obstacle? {
        Some(obstacle) => bail!(obstacle),
        None => Ok(()),
    }
}
