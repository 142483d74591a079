//! The demo's scratch home, and running this program in it.

use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::Context;
use tempfile::TempDir;

use crate::client::{self, SqlClient};
use crate::hermes::home::Home;

/// As much of Hermes's as the scenes need.
const SCHEMA: [&str; 3] = [
    "PRAGMA journal_mode = WAL",
    "CREATE TABLE sessions (id TEXT PRIMARY KEY, source, title, started_at, end_reason,
                            parent_session_id REFERENCES sessions (id))",
    "CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT,
                            session_id REFERENCES sessions (id), role, content,
                            tool_calls, tool_call_id, tool_name, timestamp, active DEFAULT 1)",
];

pub struct Stage {
    pub home: Home,
    _folder: TempDir,
}

impl Stage {
    pub fn new() -> anyhow::Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("hermes-demo-")
            .tempdir()
            .context("cannot make a scratch folder")?;
        let home = Home::at(folder.path());
        home.create_dirs()?;
        std::fs::write(home.switch(), "")?;
        let stage = Self { home, _folder: folder };
        let mut db = SqlClient::connect_or_start(&stage.home)?;
        for statement in SCHEMA {
            db.execute(statement, &[])?;
        }
        Ok(stage)
    }

    pub fn start_session(db: &mut SqlClient, id: &str, title: &str) -> anyhow::Result<()> {
        let sql = "INSERT INTO sessions (id, source, title, started_at)
                   VALUES (?, 'cli', ?, unixepoch())";
        db.execute(sql, &[id.into(), title.into()])?;
        Ok(())
    }

    pub fn append(db: &mut SqlClient, session: &str, role: &str, text: &str) -> anyhow::Result<()> {
        let sql = "INSERT INTO messages (session_id, role, content, timestamp)
                   VALUES (?, ?, ?, unixepoch())";
        db.execute(sql, &[session.into(), role.into(), text.into()])?;
        Ok(())
    }

    /// Runs a command as a user would, and returns what it printed.
    pub fn run(&self, args: &[&str], input: &str) -> anyhow::Result<String> {
        let mut child = Command::new(std::env::current_exe()?)
            .args(args)
            .env("HERMES_HOME", self.home.root())
            .env_remove("HERMES_SIDECAR")
            .current_dir(self.home.root())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        child.stdin.take().context("no pipe to the command")?.write_all(input.as_bytes())?;
        Ok(String::from_utf8(child.wait_with_output()?.stdout)?.trim_end().to_owned())
    }

    pub fn ask(
        &self,
        args: &[&str],
        input: serde_json::Value,
    ) -> anyhow::Result<serde_json::Value> {
        serde_json::from_str(&self.run(args, &input.to_string())?)
            .with_context(|| format!("`{}` gave no JSON", args.join(" ")))
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        let _ = client::stop(&self.home);
    }
}
