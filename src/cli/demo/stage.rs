//! The demo's scratch home, and running this program in it.

use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::Context;
use tempfile::TempDir;

use crate::client;
use crate::hermes::home::Home;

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
        Ok(Self { home, _folder: folder })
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
