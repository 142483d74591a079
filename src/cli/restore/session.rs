//! Restoring one conversation.

use jiff::Timestamp;

use crate::cli::output::{confirm, say};
use crate::cli::text::{one_line, shell_word};
use crate::cli::{interrupt, progress, when};
use crate::client::Client;
use crate::hermes::home::Home;
use crate::state::archive::{Origin, Undo};
use crate::state::recovery::Counts;

pub fn restore(
    home: &Home,
    origin: Origin,
    id: &str,
    at: Option<i64>,
    yes: bool,
) -> anyhow::Result<()> {
    let mut client = Client::connect_or_start(home)?;
    let plan =
        progress::with_bar(|progress| client.plan_session_restore(origin, id, at, progress))?;
    let from = match (&plan.origin, plan.parts.last()) {
        (Origin::Snapshot(path), _) => format!("from {}", path.display()),
        (_, last) => format!(
            "as of {}",
            when::show(Timestamp::from_microsecond(last.map_or(0, |(it, _)| it.at))?)
        ),
    };
    say!("Restoring session {} ({}) {from}", one_line(&plan.id), one_line(&plan.title));
    let describe = |counts: Counts| match counts.sessions {
        0 => "not there".into(),
        1 => format!("{} messages", counts.messages),
        parts => format!("{} messages in {parts} sessions", counts.messages),
    };
    say!("  now:    {}", describe(plan.present));
    say!("  after:  {}", describe(plan.after));
    super::warn_of(plan.gap.as_ref())?;
    confirm("Other conversations stay as they are.", yes)?;
    let undo =
        interrupt::call(Client::connect_or_start(home)?, |it| it.restore_session(plan.clone()))?;
    let id = shell_word(&plan.id);
    say!("To go on with it: hermes --resume {id}");
    match undo {
        Undo::At(at) => {
            say!("Restored. To undo it: hermes-sidecar restore --session {id} --at {at}")
        }
        Undo::Delete => {
            let restored = if plan.main.is_empty() {
                plan.parts.into_iter().flat_map(|it| it.1).collect()
            } else {
                plan.main
            };
            let commands =
                restored.iter().map(|id| format!("hermes sessions delete {}", shell_word(id)));
            say!("Restored. To undo it: {}", Vec::from_iter(commands).join("; "));
        }
    }
    Ok(())
}
