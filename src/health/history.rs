//! What the user should know of the history, without asking the daemon.

use crate::hermes::home::Home;
use crate::state::{self, Snapshot};

/// What happened, and the way back.
pub fn loss(home: &Home, kept: &Snapshot) -> (String, String) {
    let (name, [restore, backup]) = (kept.name(), ["restore", "backup"].map(|it| home.command(it)));
    (
        format!(
            "state.db has lost messages or text that nobody deleted, noticed at {}",
            kept.taken_at
        ),
        format!(
            "`{restore} {name}` brings it back. If you meant it, run `{backup}` and remove {}.",
            kept.path.display()
        ),
    )
}

/// For `status`.
pub fn warnings(home: &Home) -> impl Iterator<Item = String> {
    let loss = state::unmended_loss(home).map(|kept| loss(home, &kept));
    let loss = loss.map(|(what, remedy)| format!("{what}. {remedy}"));
    let all = [state::damage_warning(home), loss, state::healing_notice(home)];
    let all = all.into_iter().chain([state::lost_reach(home), state::remote::warning(home)]);
    all.flatten().chain(super::files::warnings(home))
}
