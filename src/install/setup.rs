//! The steps of `setup`, in order.

use super::proof::Route;
use super::{Account, Environment, daemons, holders, homes, package, proof, remove, spare, users};
use crate::hermes::home::Home;

/// Installs into each environment, and turns the sidecar on in the root and its profiles.
///
/// A profile that has opted out stays out, unless it is `returning`.
pub fn set_up(root: &Home, environments: &[Environment], returning: Option<&Home>) -> Account {
    let mut account = Account::default();
    if let Some(profile) = returning {
        account.attempt(|_| remove(&profile.opt_out()).map(drop));
    }
    let mut installed = environments.to_vec();
    installed.retain(|environment| account.attempt(|account| install(root, environment, account)));
    if installed.is_empty() {
        return account;
    }
    installed.iter().for_each(|environment| package::warm_up(environment, root));
    for home in homes::all(root) {
        account.turn_to(home.root().display());
        if home.is_enabled() {
            account.attempt(|account| put_to_work(&home, &installed, account));
        } else if home.has_opted_out() {
            account.remark("left out, as you asked; `setup --profile NAME` covers it again");
        }
    }
    account
}

fn install(root: &Home, environment: &Environment, account: &mut Account) -> anyhow::Result<()> {
    homes::create(root.root())?;
    let _root_lock = homes::lock(root);
    // Held until the switches exist, so that another root's `uninstall` sees that we use the package.
    let _lock = environment.lock()?;
    account.turn_to(environment);
    package::install(environment, account)?;
    for home in homes::all(root).into_iter().filter(homes::is_wanted) {
        account.turn_to(home.root().display());
        account.attempt(|account| homes::enable(&home, environment, account));
    }
    if root.is_enabled() && homes::check_owner(root).is_ok() {
        account.attempt(|_| spare::keep(root, environment));
    }
    users::join(environment, root);
    Ok(())
}

fn put_to_work(
    home: &Home,
    environments: &[Environment],
    account: &mut Account,
) -> anyhow::Result<()> {
    // The new binary is in place by now, so it is the one that the clients start.
    if daemons::is_another_build(home) && daemons::stop(home)? {
        account.change("stopped the daemon of another build; its clients go on with this one");
    }
    for environment in environments {
        if let Route::Direct(why) = proof::connection(environment, home)? {
            account.remark(format!("Hermes will open state.db itself, beside the daemon: {why}"));
            return Ok(());
        }
    }
    account.remark("checked: a new connection goes through the daemon");
    if let Some(found) = holders::past_the_daemon(home).filter(|found| !found.is_empty()) {
        account.remark(format!("still holding state.db until restarted: {}", found.join(", ")));
    }
    Ok(())
}
