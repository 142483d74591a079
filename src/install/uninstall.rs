//! The steps of `uninstall`, in order.

use std::fs;

use super::{Account, Environment, daemons, homes, package, remove, users};
use crate::hermes::home::Home;

/// Turns the sidecar off in the root and its profiles, and removes what no other root uses.
pub fn uninstall(root: &Home, environments: &[Environment]) -> Account {
    let mut account = Account::default();
    for home in homes::all(root) {
        account.turn_to(home.root().display());
        // The switch goes first, so that no client starts another daemon.
        account.attempt(|account| homes::disable(&home, account));
        if !home.is_enabled() {
            account.attempt(|account| clear(&home, account));
        }
    }
    for environment in environments {
        account.turn_to(environment);
        account.attempt(|account| leave(environment, account));
    }
    account
}

/// Stops the daemon and removes what can be made again.
fn clear(home: &Home, account: &mut Account) -> anyhow::Result<()> {
    if daemons::stop(home)? {
        account.change("stopped the daemon");
    }
    // A client that found the switch still on may write here just as the folder has been emptied.
    let cache = home.cache_dir();
    remove(&cache).or_else(|_| remove(&cache)).or_else(|_| remove(&cache))?;
    let _ = fs::remove_dir(home.backups_dir());
    let _ = fs::remove_dir(home.sidecar_dir());
    for (what, path) in [
        ("backups", home.backups_dir()),
        ("settings", home.config_file()),
        ("gates", home.gates_dir()),
        ("gate log and edit journal", home.sidecar_db()),
    ] {
        if path.exists() {
            account.remark(format!("kept your {what}: {}", path.display()));
        }
    }
    Ok(())
}

fn leave(environment: &Environment, account: &mut Account) -> anyhow::Result<()> {
    let _lock = environment.lock()?;
    let others = users::remaining(environment);
    for other in &others {
        account.remark(format!("kept the package, which {} still uses", other.root().display()));
    }
    if others.is_empty() {
        package::uninstall(environment, account)?;
    }
    Ok(())
}
