//! What the user should know of the history, without asking the daemon.

use crate::hermes::home::Home;
use crate::state::{self, Snapshot};

/// What happened, and the way back.
pub fn loss(kept: &Snapshot) -> (String, String) {
    let name = kept.name();
    (
        format!(
            "state.db has lost messages or text that nobody deleted, noticed at {}",
            kept.taken_at
        ),
        format!(
            "`hermes-sidecar restore {name}` brings it back. If you meant it, run \
             `hermes-sidecar backup` and remove {}.",
            kept.path.display()
        ),
    )
}

/// For `status`.
pub fn warnings(home: &Home) -> impl Iterator<Item = String> {
    let loss = state::unmended_loss(home).map(|kept| loss(&kept));
    let loss = loss.map(|(what, remedy)| format!("{what}. {remedy}"));
    let all = [state::damage_warning(home), loss, state::healing_notice(home)];
    let all = all.into_iter().chain([state::lost_reach(home), state::remote::warning(home)]);
    all.flatten().chain(super::files::warnings(home))
}
