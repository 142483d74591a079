//! Running restic, which brings the encryption and every kind of storage.

use std::collections::BTreeMap;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::config::BackupSettings;
use crate::state::db::Cancel;
use crate::state::error::{Error, Result};

const REPOSITORY_VARIABLE: &str = "RESTIC_REPOSITORY";
const LOOK_INTERVAL: Duration = Duration::from_millis(50);

pub struct Restic {
    /// It may hold a password, so it is never shown, and never an argument.
    repository: String,
    variables: BTreeMap<String, String>,
    /// Whether a person is there to type a password, and to read what restic says.
    is_attended: bool,
}

impl Restic {
    /// For the daemon. `None` if no repository is set.
    pub fn configured(settings: &BackupSettings) -> Option<Self> {
        let (repository, variables) = (settings.remote.clone(), settings.remote_env.clone());
        (!repository.is_empty()).then_some(Self { repository, variables, is_attended: false })
    }

    /// For a command. On a new machine there are no settings yet, so restic's own variable will do.
    pub fn attended(settings: &BackupSettings) -> Result<Self> {
        let from_variable = || {
            let repository = std::env::var(REPOSITORY_VARIABLE).ok()?;
            Some(Self { repository, variables: BTreeMap::new(), is_attended: true })
        };
        let found = Self::configured(settings).or_else(from_variable).ok_or_else(|| {
            Error::Invalid(format!(
                "no repository is named; set {REPOSITORY_VARIABLE}, or backup.remote in config.toml"
            ))
        })?;
        Ok(Self { is_attended: true, ..found })
    }

    /// Tells one repository from another.
    pub fn fingerprint(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(self.repository.as_bytes())
    }

    /// restic runs in a folder of ours, where a relative path would lead astray.
    fn location(&self) -> Result<std::ffi::OsString> {
        let text = self.repository.trim();
        let path = text.strip_prefix("local:").unwrap_or(text);
        match path.strip_prefix("~/").zip(std::env::home_dir()) {
            Some((rest, user)) => Ok(user.join(rest).into()),
            None if path.starts_with('/') || (path == text && text.contains(':')) => {
                Ok(text.into())
            }
            None => Err(Error::Invalid(
                "the repository must be a full path, or an address such as sftp:HOST:/PATH".into(),
            )),
        }
    }

    /// Runs restic in `folder`, and returns what it printed.
    pub fn run(&self, folder: &Path, arguments: &[&str], cancel: &Cancel) -> Result<String> {
        let mut command = Command::new("restic");
        command.args(arguments).current_dir(folder).envs(&self.variables);
        command.env(REPOSITORY_VARIABLE, self.location()?).env_remove("RESTIC_REPOSITORY_FILE");
        match self.wait_for(command, cancel) {
            Ok(Ok(printed)) => Ok(printed),
            Ok(Err(said)) => {
                let said = said.replace(self.repository.trim(), "REPOSITORY");
                let lines: Vec<_> = said.lines().filter(|line| !line.trim().is_empty()).collect();
                let from = lines.iter().rposition(|line| line.starts_with("Fatal"));
                let cause = lines[from.unwrap_or(lines.len().saturating_sub(2))..].join(" ");
                let colon = if cause.is_empty() { "" } else { ": " };
                let outcome = if cancel.is_requested() { "did not finish" } else { "failed" };
                Err(Error::Unavailable(format!(
                    "`restic {}` {outcome}{colon}{cause}",
                    arguments[0]
                )))
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(Error::Unavailable(
                "restic is not installed, or not on PATH, which [backup.remote_env] can set".into(),
            )),
            Err(cause) => Err(Error::Io { action: "cannot run restic".into(), cause }),
        }
    }

    /// Its output if it succeeds, and its errors if not.
    fn wait_for(
        &self,
        mut command: Command,
        cancel: &Cancel,
    ) -> io::Result<Result<String, String>> {
        let (output, errors) = (tempfile::tempfile()?, tempfile::tempfile()?);
        command.stdout(output.try_clone()?);
        if !self.is_attended {
            command.stdin(Stdio::null()).stderr(errors.try_clone()?);
        }
        let mut child = command.spawn()?;
        let succeeded = loop {
            match child.try_wait()? {
                Some(status) => break status.success(),
                // On this signal restic removes its lock. Nobody waits for that.
                None if cancel.is_requested() => {
                    kill(Pid::from_raw(child.id() as i32), Signal::SIGINT)?;
                    std::thread::Builder::new().spawn(move || child.wait())?;
                    break false;
                }
                None => std::thread::sleep(LOOK_INTERVAL),
            }
        };
        let (mut file, mut bytes) = (if succeeded { output } else { errors }, Vec::new());
        file.rewind().and_then(|()| file.read_to_end(&mut bytes))?;
        let text = String::from_utf8_lossy(&bytes).into_owned();
        Ok(if succeeded { Ok(text) } else { Err(text) })
    }
}
