//! What the demo does. Each scene fails if the product does not behave as it says.

use anyhow::{Context, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use super::stage::Stage;
use crate::cli::output::say;
use crate::client::{Client, SqlClient};
use crate::state::Value;

const SESSION: &str = "demo";
const MESSAGES: usize = 100;

fn message_count(stage: &Stage) -> anyhow::Result<usize> {
    Ok(stage.run(&["transcript", SESSION], "")?.lines().count())
}

pub fn survived_kill(stage: &Stage) -> anyhow::Result<()> {
    let mut db = SqlClient::connect_or_start(&stage.home)?;
    Stage::start_session(&mut db, SESSION, "A long chat")?;
    for number in 1..=MESSAGES {
        Stage::append(&mut db, SESSION, "user", &format!("Message {number}"))?;
    }
    db.execute("BEGIN IMMEDIATE", &[])?;
    db.execute("DELETE FROM messages", &[])?;
    say!("   Wrote {MESSAGES} messages through the daemon, then began to delete them all.");
    let pid = db.pid().ok_or_else(|| anyhow::anyhow!("cannot tell the daemon's process id"))?;
    kill(Pid::from_raw(pid.try_into()?), Signal::SIGKILL)?;
    say!("   $ kill -9 {pid}");

    let mut next = SqlClient::connect_or_start(&stage.home)?;
    let sound = next.execute("PRAGMA integrity_check", &[])? == [[Value::from("ok")]];
    let found = message_count(stage)?;
    ensure!(sound && found == MESSAGES, "only {found} messages survived, or the file is damaged");
    say!(
        "   A new daemon ({}) has all {found} messages, and the integrity check passes.",
        crate::client::whereabouts(next.pid())
    );
    Ok(())
}

pub fn blocked_command(stage: &Stage) -> anyhow::Result<()> {
    let database = shlex::try_quote(
        stage.home.state_db().to_str().context("the scratch folder's name is not UTF-8")?,
    )?
    .into_owned();
    for (command, harmful) in
        [(format!("sudo sh -c \"rm {database}\""), true), (format!("echo rm {database}"), false)]
    {
        let payload = json!({
            "hook_event_name": "pre_tool_call", "tool_name": "terminal", "tool_input": {"command": command},
            "session_id": SESSION, "cwd": stage.home.root(),
        });
        let answer = stage.ask(&["hook"], payload)?;
        ensure!(
            (answer["action"] == "block") == harmful,
            "the gates answered {answer} to {command}"
        );
        say!("   The model runs: {command}");
        say!(
            "     {}",
            answer["message"].as_str().map_or("Allowed.".into(), |why| format!("Blocked. {why}"))
        );
    }
    Ok(())
}

/// Does what Hermes and the plugin do when the context fills up: ask for leases, then compact.
fn compress(stage: &Stage) -> anyhow::Result<usize> {
    let leases = Client::connect_or_start(&stage.home)?.leases(Some(SESSION))?;
    if leases.is_empty() {
        let mut db = SqlClient::connect_or_start(&stage.home)?;
        db.execute("UPDATE messages SET active = 0 WHERE session_id = ?", &[SESSION.into()])?;
        Stage::append(&mut db, SESSION, "user", "[CONTEXT COMPACTION] A summary.")?;
    }
    let left = message_count(stage)?;
    match leases.first() {
        Some(lease) => say!(
            "     Compression is vetoed ({}). Messages in the transcript: {left}",
            lease.reason
        ),
        None => say!("     Compression runs. Messages in the transcript: {left}"),
    }
    Ok(left)
}

pub fn vetoed_compression(stage: &Stage) -> anyhow::Result<()> {
    let lease = stage.run(&["lease", "take", SESSION, "--reason", "a review needs them"], "")?;
    say!("   $ hermes-sidecar lease take {SESSION} --reason 'a review needs them'");
    ensure!(compress(stage)? == MESSAGES, "the lease did not hold");
    stage.run(&["lease", "release", &lease], "")?;
    say!("   $ hermes-sidecar lease release {lease}");
    ensure!(compress(stage)? == 1, "the lease was not released");
    Ok(())
}

pub fn repaired_edit(stage: &Stage) -> anyhow::Result<()> {
    let path = stage.home.root().join("greet.py");
    let source = |greeting: &str| {
        format!(
            "def greet(name):\n    if name:\n        print(\"{greeting}\", name)\n        return True\n    return False\n"
        )
    };
    std::fs::write(&path, source("hello"))?;
    let patch = |find: &str, replace: &str| {
        stage.ask(&["edit", "patch"], json!({"path": "greet.py", "find": find, "replace": replace}))
    };

    say!("   The model drops the indentation, and curls the quotes:");
    let repaired =
        patch("if name:\n    print(“hello”, name)", "if name:\n    print(“welcome”, name)")?;
    ensure!(std::fs::read_to_string(&path)? == source("welcome"), "the editor answered {repaired}");
    for line in repaired["diff"].as_str().unwrap_or_default().lines() {
        say!("     {line}");
    }
    say!("   The model asks to replace `return`:");
    let refused = patch("return", "yield")?;
    ensure!(std::fs::read_to_string(&path)? == source("welcome"), "the editor guessed: {refused}");
    say!("     Refused. {}", refused["error"].as_str().unwrap_or_default());
    Ok(())
}
