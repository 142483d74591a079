//! Commands for the user to paste, which must act on the home that they were printed for.

use super::Home;
use super::stores::folders_in;

/// Hermes's name for the root among its profiles.
pub const ROOT_PROFILE: &str = "default";

impl Home {
    /// One of the sidecar's, such as `restore`. Its arguments can follow.
    pub fn command(&self, name: &str) -> String {
        format!("hermes-sidecar {name}{}", self.profile_option())
    }

    /// The start of one of Hermes's.
    pub fn hermes_command(&self) -> String {
        format!("hermes{}", self.profile_option())
    }

    /// A root that has profiles is named too, since the shell or Hermes may be set to one of those.
    fn profile_option(&self) -> String {
        // A profile that is a link to elsewhere is known only to its root.
        let roots = Home::from_env().ok().map(|home| home.shared_root());
        let linked = roots.into_iter().flat_map(|root| folders_in(&root.profiles_dir()));
        let mut names = linked.filter(|path| Home::at(path) == *self);
        let name = (self.profile())
            .or_else(|| Some(names.next()?.file_name()?.to_string_lossy().into()))
            .or_else(|| folders_in(&self.profiles_dir()).next().map(|_| ROOT_PROFILE.into()));
        let word = name.and_then(|name| Some(shlex::try_quote(&name).ok()?.into_owned()));
        word.map(|word| format!(" --profile {word}")).unwrap_or_default()
    }
}
