//! `--profile`, which every command takes.

use crate::hermes::home::ROOT_PROFILE;
use crate::install::homes;

/// Makes the profile the home of this process and of those that it starts.
///
/// Call it before any thread is started.
pub fn enter(name: &str) -> anyhow::Result<()> {
    let (root, name) = (homes::root()?, name.trim());
    let path = if name.eq_ignore_ascii_case(ROOT_PROFILE) {
        root.root().to_owned()
    } else {
        homes::profile(&root, name)?;
        // Links stay unresolved, so that the path still shows whose profile it is.
        root.profiles_dir().join(name.to_lowercase())
    };
    // SAFETY: no other thread exists yet that could read the environment.
    unsafe { std::env::set_var("HERMES_HOME", path) };
    Ok(())
}
