//! What the user should know of the home's other files, without asking the daemon.

use crate::hermes::home::Home;
use crate::state::files::{self, Loss, Store};
use crate::state::history::time;

/// The command that puts a file or a folder back as it was at this time.
pub fn restore_command(home: &Home, path: &str, at: i64) -> String {
    let path =
        if path.is_empty() || path.starts_with('-') { format!("./{path}") } else { path.into() };
    let (path, at) = (shlex::try_quote(&path).unwrap_or_default(), time::text(at));
    format!("{} --file {path} --at {at}", home.command("restore"))
}

/// What happened, and the way back.
pub fn explain(home: &Home, loss: &Loss) -> (String, String) {
    let remedy = match loss.good_at.map(|at| restore_command(home, &loss.path, at)) {
        Some(command) if loss.is_damage => {
            format!("`{command}` brings back its last good version.")
        }
        Some(command) => {
            format!("`{command}` brings it back. If you meant it, this notice ends within a day.")
        }
        None => NO_GOOD_VERSION.into(),
    };
    (format!("{} {}", loss.path.escape_debug(), loss.what), remedy)
}

pub const NO_GOOD_VERSION: &str =
    "No sound version of it is kept. Bring it back from `hermes backup`, or move it away.";

/// For `status`.
pub fn warnings(home: &Home) -> Vec<String> {
    let losses = match Store::of(home).index() {
        Ok(index) => files::losses(home, &index),
        Err(error) => return vec![error.to_string()],
    };
    let losses = losses.iter().map(|loss| explain(home, loss));
    losses.map(|(what, remedy)| format!("{what}. {remedy}")).chain(files::failure(home)).collect()
}
