//! `history list`, `history search` and `history show`.

use std::io::IsTerminal;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::cli::output::{self, say};
use crate::cli::progress;
use crate::cli::text::{one_line, printable, shell_word};
use crate::client::Client;
use crate::hermes::home::Home;
use crate::hermes::schema::reading::Said;
use crate::state::archive::{Conversation, Happening, Standing};

/// How many conversations a terminal is shown.
const SCREENFUL: usize = 20;
/// How much of a tool's call or result `show` prints.
const TOOL_CHARS: usize = 300;

pub fn list(home: &Home, text: Option<&str>, only_deleted: bool, json: bool) -> anyhow::Result<()> {
    let mut client = Client::connect_or_start(home)?;
    let mut found = progress::with_bar(|progress| client.conversations(text, progress))?;
    found.retain(|it| !only_deleted || it.state == Standing::Deleted);
    if json {
        return Ok(output::json(&found)?);
    }
    let count =
        if std::io::stdout().is_terminal() { SCREENFUL.min(found.len()) } else { found.len() };
    found[..count].iter().try_for_each(print_heading)?;
    if count < found.len() {
        say!(
            "... and {} older ones; send the output to a pager or a file to see all",
            found.len() - count
        );
    }
    let is_lost =
        |it: &&Conversation| it.state != Standing::Live && it.is_hit_current != Some(true);
    let lost = || found[..count].iter().filter(is_lost);
    let deleted = lost().find(|it| it.state == Standing::Deleted);
    match deleted.or_else(|| lost().next()).or(found.first()) {
        Some(it) => print_way_back(home, it, it.restore_at.as_deref(), is_lost(&it)),
        None => Ok(say!("The history has no such conversation.")),
    }
}

pub fn show(home: &Home, id: &str, at: Option<Timestamp>, json: bool) -> anyhow::Result<()> {
    let mut client = Client::connect_or_start(home)?;
    let micros = at.map(Timestamp::as_microsecond);
    let shown = progress::with_bar(|progress| client.conversation(id, micros, progress))?;
    if json {
        return Ok(output::json(&shown)?);
    }
    print_heading(&shown.conversation)?;
    for (index, part) in shown.parts.iter().enumerate() {
        if index > 0 {
            let what = if part.is_subagent { "a subagent" } else { "after a compression" };
            say!("\n--- {what}, session {}", one_line(&part.session));
        }
        part.messages.iter().try_for_each(print_message)?;
    }
    for (index, event) in shown.events.iter().enumerate() {
        let what = match event.what {
            Happening::Compressed => "compressed",
            Happening::Rewritten => "rewritten",
            Happening::Deleted => "deleted",
            Happening::Restored => "restored",
        };
        let gap = if index == 0 { "\n" } else { "" };
        say!("{gap}{}  {what:10}  before that: --at {}", minute(Some(&event.at)), event.before);
    }
    let (conversation, at) = (&shown.conversation, at.map(|at| format!("{at:.6}")));
    let is_lost = at.is_some() || conversation.state != Standing::Live;
    print_way_back(
        home,
        conversation,
        at.as_deref().or(conversation.restore_at.as_deref()),
        is_lost,
    )
}

fn print_heading(it: &Conversation) -> anyhow::Result<()> {
    let state = match it.state {
        Standing::Live => "live".into(),
        Standing::Rewritten => format!("rewritten {}", minute(it.changed_at.as_deref())),
        Standing::Deleted => format!("deleted {}", minute(it.changed_at.as_deref())),
    };
    say!("{}  {}", one_line(&it.id), one_line(&it.title));
    let (from, to) = (minute(it.started_at.as_deref()), minute(it.last_message_at.as_deref()));
    say!("    {state}; {}, {from} to {to}, {} messages", one_line(&it.source), it.messages);
    if let Some(excerpt) = &it.excerpt {
        say!("    ... {} ...", one_line(excerpt));
    }
    Ok(())
}

fn print_message(message: &Said) -> anyhow::Result<()> {
    let short = |text: &str| match one_line(text) {
        line if line.chars().count() > TOOL_CHARS => {
            line.chars().take(TOOL_CHARS).collect::<String>() + " ..."
        }
        line => line,
    };
    if message.role == "tool" {
        return Ok(say!("  <- {}", short(&message.text)));
    }
    let at = message.at.and_then(crate::hermes::clock::text);
    say!("\n[{}, {}]", one_line(&message.role), minute(at.as_deref()));
    if !message.text.trim().is_empty() {
        say!("{}", printable(message.text.trim()));
    }
    message.calls.iter().try_for_each(|call| Ok(say!("  -> {}", short(call))))
}

fn print_way_back(
    home: &Home,
    conversation: &Conversation,
    at: Option<&str>,
    is_lost: bool,
) -> anyhow::Result<()> {
    let (id, restore) = (shell_word(&conversation.id), home.command("restore"));
    match at {
        _ if !is_lost => {
            say!(
                "\nNothing of this is lost. To go on with it: {} --resume {id}",
                home.hermes_command()
            )
        }
        Some(at) if conversation.state != Standing::Deleted => {
            say!(
                "\nTo put it back as it was, without what came later: {restore} --session {id} --at {at}"
            )
        }
        Some(at) => say!("\nTo bring it back: {restore} --session {id} --at {at}"),
        None => say!("\nTo bring it back: {restore} --session {id}"),
    }
    Ok(())
}

fn minute(time: Option<&str>) -> String {
    let local = |at: Timestamp| {
        at.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
    };
    time.and_then(|time| time.parse().ok()).map_or("?".into(), local)
}
