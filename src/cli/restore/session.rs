//! Restoring one conversation.

use jiff::Timestamp;

use crate::cli::output::{confirm, say};
use crate::cli::text::{one_line, shell_word};
use crate::cli::{interrupt, progress, when};
use crate::client::Client;
use crate::hermes::home::Home;
use crate::install::homes;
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
    let mut plan =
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
    if plan.after.messages < plan.present.messages {
        say!("What has been added to it since is taken out. That can be undone.");
    }
    confirm("Other conversations stay as they are.", yes)?;
    plan.pruned_after_days = homes::pruned_after_days(home).filter(|_| plan.present.sessions == 0);
    let done =
        interrupt::call(Client::connect_or_start(home)?, |it| it.restore_session(plan.clone()))?;
    let (id, hermes) = (shell_word(&plan.id), home.hermes_command());
    for later in &done.split_off {
        say!("Its later part, {}, is now a conversation of its own.", one_line(later));
    }
    if done.is_pinned {
        say!("It is old enough for Hermes to prune, so it is now pinned.");
    }
    say!("To go on with it: {hermes} --resume {id}");
    match done.undo {
        Undo::At(at) => {
            say!("Restored. To undo it: {} --session {id} --at {at}", home.command("restore"))
        }
        Undo::Delete => {
            let restored = if plan.main.is_empty() {
                plan.parts.into_iter().flat_map(|it| it.1).collect()
            } else {
                plan.main
            };
            let commands =
                restored.iter().map(|id| format!("{hermes} sessions delete {}", shell_word(id)));
            say!("Restored. To undo it: {}", Vec::from_iter(commands).join("; "));
        }
    }
    Ok(())
}
