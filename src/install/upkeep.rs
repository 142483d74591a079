//! What Hermes's processes ask for by themselves, so that `setup` is needed only once.
//!
//! Both steps look at the switch under the root's lock, and so never undo an `uninstall`.

use std::path::PathBuf;

use anyhow::{Context, bail};
use nix::unistd::{AccessFlags, access};

use super::{Account, Environment, homes, package, spare, switch, users};
use crate::hermes::home::Home;
use crate::sys::files;

/// Puts the package back after an update, and returns the folder that now holds it.
///
/// That is a folder in the root if the environment is read-only, as in a container's image.
pub fn mend(root: &Home, environment: &Environment) -> anyhow::Result<PathBuf> {
    let target = put_back(root, environment)?;
    package::warm_up(&target, root);
    Ok(target.site_packages)
}

fn put_back(root: &Home, environment: &Environment) -> anyhow::Result<Environment> {
    let _root_lock = homes::lock(root);
    let Some(home) = homes::all(root).into_iter().find(Home::is_enabled) else {
        bail!("it is not set up in {}", root.root().display());
    };
    homes::check_owner(root)?;
    let mut target = environment.clone();
    let is_writable = access(&environment.site_packages, AccessFlags::W_OK).is_ok();
    if !is_writable && package::state(environment)? == package::State::Missing {
        target.site_packages = spare::folder(root)?.join("site-packages");
        files::private_dir(&target.site_packages)
            .with_context(|| format!("cannot create {}", target.site_packages.display()))?;
    }
    let _lock = target.lock()?;
    // Recorded first, so that `uninstall` finds whatever the next step leaves.
    switch::record(&home, environment)?;
    users::join(environment, root);
    let mut account = Account::default();
    account.turn_to(&target);
    package::install(&target, &mut account)?;
    spare::keep(root, &target)?;
    Ok(target)
}

/// Covers a profile that was made after `setup`, unless it has opted out.
pub fn adopt(root: &Home, profile: &Home, environment: &Environment) -> anyhow::Result<()> {
    let _root_lock = homes::lock(root);
    if homes::awaits_adoption(root, profile) {
        homes::adopt(root, profile, environment)?;
    }
    Ok(())
}
