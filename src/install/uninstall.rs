//! The steps of `uninstall`, in order.

use std::fs;

use super::{Account, Environment, daemons, homes, package, remove, users};
use crate::hermes::home::Home;
use crate::sys::files::with_suffix;

/// Turns the sidecar off in the root and its profiles, and removes what no other root uses.
///
/// The caller has held the root's lock since before it looked for the environments.
pub fn uninstall(root: &Home, environments: &[Environment]) -> Account {
    let mut account = Account::default();
    for home in homes::all(root) {
        turn_off(&home, &mut account);
    }
    for environment in environments {
        account.turn_to(environment);
        account.attempt(|account| leave(environment, account));
    }
    account
}

/// Turns the sidecar off in one profile, and keeps it off. The caller holds the root's lock.
pub fn leave_out(profile: &Home) -> Account {
    let mut account = Account::default();
    account.turn_to(profile.root().display());
    if account.attempt(|account| homes::opt_out(profile, account)) {
        turn_off(profile, &mut account);
    }
    account
}

fn turn_off(home: &Home, account: &mut Account) {
    account.turn_to(home.root().display());
    account.attempt(|account| homes::disable(home, account));
    if !home.is_enabled() {
        account.attempt(|account| clear(home, account));
    }
}

/// Stops the daemon and removes what can be made again.
fn clear(home: &Home, account: &mut Account) -> anyhow::Result<()> {
    // With the switch gone, these are the last processes that may start a daemon.
    home.wait_for_switch_holders();
    if daemons::stop(home)? {
        account.change("stopped the daemon");
    }
    // Under another name, no one can add a file to the folder while it is being emptied.
    let discarded = with_suffix(&home.cache_dir(), ".discarded");
    remove(&discarded)?;
    let _ = fs::rename(home.cache_dir(), &discarded);
    remove(&discarded)?;
    remove(&home.cache_dir())?;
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
