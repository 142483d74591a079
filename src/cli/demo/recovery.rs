//! The scenes in which something is lost, and the history brings it back.

use anyhow::{Context, ensure};

use super::stage::Stage;
use crate::cli::output::say;
use crate::client::{self, SqlClient};
use crate::health::alerts;
use crate::state::Value;

const LISBON: &str = "20260101_181502_a1b2c3";
const CHATS: [(&str, &str, [&str; 2]); 2] = [
    (LISBON, "A week away", ["Plan my week in Lisbon, by tram.", "Start with line 28."]),
    ("20260102_090011_d4e5f6", "Sourdough", ["Why is my bread flat?", "It proofed for too long."]),
];

/// Every message with its conversation's title, as Hermes would read them.
fn contents(db: &mut SqlClient) -> anyhow::Result<Vec<Vec<Value>>> {
    let sql = "SELECT title, role, content FROM messages
               JOIN sessions ON sessions.id = session_id ORDER BY messages.id";
    Ok(db.execute(sql, &[])?)
}

pub fn deleted_conversation(stage: &Stage) -> anyhow::Result<()> {
    let mut db = SqlClient::connect_or_start(&stage.home)?;
    for (id, title, messages) in CHATS {
        Stage::start_session(&mut db, id, title)?;
        for (role, text) in ["user", "assistant"].into_iter().zip(messages) {
            Stage::append(&mut db, id, role, text)?;
        }
    }
    // The history of a new database starts a moment after its first write.
    stage.run(&["history", "--wait"], "")?;
    let before = contents(&mut db)?;
    db.execute("BEGIN IMMEDIATE", &[])?;
    db.execute("DELETE FROM messages WHERE session_id = ?", &[LISBON.into()])?;
    db.execute("DELETE FROM sessions WHERE id = ?", &[LISBON.into()])?;
    db.execute("COMMIT", &[])?;
    say!("   You delete a chat. Later you want it back, and remember only one word of it.");

    let found = stage.run(&["history", "search", "lisbon"], "")?;
    say!("   $ hermes-sidecar history search lisbon");
    for line in found.lines().filter(|line| !line.is_empty()) {
        say!("     {line}");
    }
    let (_, command) = (found.rsplit_once("hermes-sidecar "))
        .context("the search did not find the conversation")?;
    stage.run(&Vec::from_iter(command.split_whitespace().chain(["--yes"])), "")?;
    say!("   $ hermes-sidecar {command}");
    ensure!(contents(&mut db)? == before, "the conversation did not come back as it was");
    say!("   It is back, with its title and every message. The other chat was not touched.");
    Ok(())
}

pub fn healed_file(stage: &Stage) -> anyhow::Result<()> {
    let before = contents(&mut SqlClient::connect_or_start(&stage.home)?)?;
    client::stop(&stage.home)?;
    let size = stage.home.state_db().metadata()?.len();
    std::fs::write(stage.home.state_db(), vec![0xff; size.try_into()?])?;
    say!("   A failing disk overwrites all {size} bytes of state.db.");

    let after = contents(&mut SqlClient::connect_or_start(&stage.home)?)?;
    ensure!(after == before, "the healed file differs");
    say!("   Hermes's next read gets all {} messages, and no error. You are told:", after.len());
    let told = alerts::texts(&stage.home);
    ensure!(!told.is_empty(), "the healing raised no alert");
    for text in told {
        say!("     {text}");
    }
    Ok(())
}
