//! The steps of `setup`, in order.

use super::{Account, Environment, homes, package, users};
use crate::home::Home;

/// Installs into each environment, and turns the sidecar on in the root and its profiles.
pub fn set_up(root: &Home, environments: &[Environment]) -> Account {
    let mut account = Account::default();
    for environment in environments {
        account.attempt(|account| install(root, environment, account));
    }
    account
}

fn install(root: &Home, environment: &Environment, account: &mut Account) -> anyhow::Result<()> {
    // Held until the switches exist, so that another root's `uninstall` sees that we use the package.
    let _lock = environment.lock()?;
    account.turn_to(environment);
    package::install(environment, account)?;
    for home in homes::all(root) {
        account.turn_to(home.root().display());
        account.attempt(|account| homes::enable(&home, environment, account));
    }
    users::join(environment, root);
    Ok(())
}
