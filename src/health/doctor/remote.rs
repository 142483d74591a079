//! The homes that have no copy off the machine although another of the same root has.

use super::Finding;
use crate::config::Config;
use crate::hermes::home::Home;
use crate::install::homes;
use crate::state::remote::has_repository;

pub fn unshipped(home: &Home) -> Option<Finding> {
    const CHECK: &str = "remote";
    let root = home.shared_root();
    if home.is_deleted_profile() || !homes::all(&root).iter().any(has_repository) {
        return None;
    }
    let name = home.profile().map_or("the root".into(), |name| format!("the profile {name}"));
    let (cause, remedy) = if !home.is_enabled() {
        ("the sidecar is off there", "`hermes-sidecar setup --profile NAME` turns it on.")
    } else if has_repository(home) {
        return None;
    } else if Config::in_force(home).backup.remote.is_some() {
        ("its `remote` is empty", "Without that line, a profile has the root's `remote`.")
    } else {
        ("no `remote` is set", "A `remote` in the root's config.toml covers every profile.")
    };
    Some(Finding::note(CHECK, format!("{name} is not shipped: {cause}"), remedy))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn each_profile_that_is_not_shipped_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let home = |path: &str, is_on: bool, settings: &str| {
            fs::create_dir_all(folder.path().join(path).join("sidecar")).unwrap();
            let home = Home::at(folder.path().join(path));
            fs::write(home.config_file(), settings).unwrap();
            is_on.then(|| fs::write(home.switch(), "").unwrap());
            unshipped(&home).map(|finding| finding.message)
        };
        assert_eq!(home("profiles/a", true, ""), None);
        assert_eq!(home(".", true, "backup.remote = '/srv'"), None);
        assert_eq!(home("profiles/a", true, ""), None);
        let opted_out = home("profiles/b", true, "backup.remote = ''").unwrap();
        assert_eq!(opted_out, "the profile b is not shipped: its `remote` is empty");
        let off = home("profiles/c", false, "").unwrap();
        assert_eq!(off, "the profile c is not shipped: the sidecar is off there");
    }
}
