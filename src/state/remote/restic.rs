//! Running restic, which brings the encryption and every kind of storage.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::ssh_agent;
use crate::config::BackupSettings;
use crate::hermes::home::Home;
use crate::state::db::Cancel;
use crate::state::error::{Error, Result};

const REPOSITORY: &str = "RESTIC_REPOSITORY";
const REPOSITORY_FILE: &str = "RESTIC_REPOSITORY_FILE";
const PASSWORD_SOURCES: [&str; 3] =
    ["RESTIC_PASSWORD", "RESTIC_PASSWORD_FILE", "RESTIC_PASSWORD_COMMAND"];
const LOOK_INTERVAL: Duration = Duration::from_millis(50);

pub struct Restic {
    home: Home,
    /// It may hold a password, so it is never shown, and never an argument.
    /// `None` if restic finds it in the environment of the user's command.
    repository: Option<String>,
    variables: BTreeMap<String, String>,
    /// What the user typed or piped in. It goes to restic's stdin.
    password: Option<String>,
    /// Whether a person is there to read what restic says.
    is_attended: bool,
}

impl Restic {
    /// For the daemon. `None` if no repository is set.
    pub fn configured(home: &Home, settings: &BackupSettings) -> Option<Self> {
        Some(Self::new(home, settings)).filter(|restic| restic.repository.is_some())
    }

    /// For a command. A new machine has no settings yet, so restic's own variables will do.
    pub fn attended(home: &Home, settings: &BackupSettings) -> Result<Self> {
        let mut restic = Self { is_attended: true, ..Self::new(home, settings) };
        // Settings that came back from a lost machine may name what this one does not have.
        restic.variables.retain(|name, value| missing_file(name, value).is_none());
        let is_absent = |it: &mut String| {
            location(it).is_ok_and(|it| Path::new(&it).is_absolute() && !Path::new(&it).exists())
        };
        if restic.has_any(&[REPOSITORY, REPOSITORY_FILE]) {
            restic.repository.take_if(is_absent);
        }
        if restic.repository.is_none() && !restic.has_any(&[REPOSITORY, REPOSITORY_FILE]) {
            return Err(Error::Invalid(format!(
                "no repository is named; set {REPOSITORY}, or backup.remote in config.toml"
            )));
        }
        // restic runs more than once, and stdin can be read only once.
        if !restic.has_any(&PASSWORD_SOURCES) {
            restic.password = Some(ask_for_password()?);
        }
        Ok(restic)
    }

    fn new(home: &Home, settings: &BackupSettings) -> Self {
        Self {
            home: home.clone(),
            repository: settings.remote.clone().filter(|it| !it.is_empty()),
            variables: settings.remote_env.clone(),
            password: None,
            is_attended: false,
        }
    }

    fn has_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| {
            self.variables.contains_key(*name)
                || std::env::var_os(name).is_some_and(|value| !value.is_empty())
        })
    }

    /// Tells one repository from another.
    pub fn fingerprint(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(self.repository.as_deref().unwrap_or_default().as_bytes())
    }

    /// Runs restic in `folder`, and returns what it printed.
    pub fn run(
        &self,
        folder: &Path,
        arguments: &[impl AsRef<OsStr>],
        cancel: &Cancel,
    ) -> Result<String> {
        let mut command = self.command()?;
        command.args(arguments).current_dir(folder);
        let scratch = self.scratch_folder();
        if !self.variables.contains_key("TMPDIR") {
            command.env("TMPDIR", &scratch);
        }
        // Files and not pipes, which an ssh that outlives restic would keep open.
        let file = || tempfile::tempfile_in(&scratch).map_err(Error::io("write in", &scratch));
        let (output, errors) = (file()?, file()?);
        let started = self.spawn(command, &output, &errors);
        if started.as_ref().is_err_and(|it| it.kind() == io::ErrorKind::NotFound) && folder.is_dir()
        {
            return Err(Error::Unavailable(
                "restic is not installed, or not on PATH, which [backup.remote_env] can set".into(),
            ));
        }
        let failed = || Error::io("run restic in", folder);
        if started.and_then(|child| succeeds(child, cancel)).map_err(failed())? {
            return read(output).map_err(failed());
        }
        let outcome = if cancel.is_requested() { "did not finish" } else { "failed" };
        let cause = self.cause(&read(errors).map_err(failed())?);
        let verb = arguments[0].as_ref().display();
        Err(Error::Unavailable(format!("`restic {verb}` {outcome}{cause}")))
    }

    fn command(&self) -> Result<Command> {
        let mut command = Command::new("restic");
        if let Some(repository) = &self.repository {
            command.env(REPOSITORY, location(repository)?).env_remove(REPOSITORY_FILE);
        }
        if !self.is_attended {
            command.envs(ssh_agent::variable(&self.home));
            if !self.has_any(&PASSWORD_SOURCES) {
                return Err(Error::Invalid(
                    "restic has no password; set RESTIC_PASSWORD_FILE under [backup.remote_env]"
                        .into(),
                ));
            }
        }
        // restic prefers a file to a password, but the settings must win over the user's shell.
        if PASSWORD_SOURCES.iter().any(|name| self.variables.contains_key(*name)) {
            PASSWORD_SOURCES.iter().for_each(|name| _ = command.env_remove(name));
        }
        for (name, value) in &self.variables {
            match name.as_str() {
                REPOSITORY | REPOSITORY_FILE if self.repository.is_some() => continue,
                _ if name.ends_with("_FILE") => command.env(name, expand_home(value)),
                _ => command.env(name, value),
            };
        }
        Ok(command)
    }

    /// The daemon may outlive the `TMPDIR` of the process that started it.
    fn scratch_folder(&self) -> PathBuf {
        tempfile::tempfile().map_or_else(|_| self.home.cache_dir(), |_| std::env::temp_dir())
    }

    fn spawn(&self, mut command: Command, output: &File, errors: &File) -> io::Result<Child> {
        command.stdin(Stdio::piped()).stdout(output.try_clone()?);
        if !self.is_attended {
            command.stderr(errors.try_clone()?);
        }
        let mut child = command.spawn()?;
        if let Some((mut stdin, password)) = child.stdin.take().zip(self.password.as_ref()) {
            // If restic has ended already, its own message says why.
            let _ = writeln!(stdin, "{password}");
        }
        Ok(child)
    }

    /// What ssh or rclone said last, and restic's verdict, after a colon. Empty if they said nothing.
    fn cause(&self, said: &str) -> String {
        let mut lines: Vec<_> = said.lines().map(str::trim).filter(|it| !it.is_empty()).collect();
        let verdict = lines.iter().rposition(|line| line.starts_with("Fatal"));
        let verdict = lines.split_off(verdict.unwrap_or(lines.len().saturating_sub(4)));
        let helper = lines.into_iter().rfind(|line| line.starts_with("subprocess "));
        let cause = helper.into_iter().chain(verdict).collect::<Vec<_>>().join(" ");
        match &self.repository {
            Some(repository) if !cause.is_empty() => {
                format!(": {}", cause.replace(repository.trim(), "REPOSITORY"))
            }
            _ => String::new(),
        }
    }
}

/// Whether restic failed because another restic has, or had, the repository to itself.
pub fn is_locked_out(error: &Error) -> bool {
    // Only restic 0.17 and later have an exit status for it.
    matches!(error, Error::Unavailable(said) if said.contains("already locked"))
}

/// The daemon runs restic in a folder of its own, where a relative path would lead astray.
fn location(repository: &str) -> Result<OsString> {
    let text = repository.trim();
    let path = text.strip_prefix("local:").unwrap_or(text);
    if path.starts_with("~/") {
        Ok(expand_home(path).into())
    } else if path.starts_with('/') || (path == text && text.contains(':')) {
        Ok(text.into())
    } else {
        Err(Error::Invalid(
            "the repository must be a full path, or an address such as sftp:HOST:/PATH".into(),
        ))
    }
}

/// The file that one of restic's variables names, if it is not there.
pub fn missing_file(name: &str, value: &str) -> Option<PathBuf> {
    Some(expand_home(value)).filter(|file| name.ends_with("_FILE") && !file.exists())
}

fn expand_home(path: &str) -> PathBuf {
    let in_home = path.strip_prefix("~/").zip(std::env::home_dir());
    in_home.map_or(path.into(), |(rest, user)| user.join(rest))
}

fn ask_for_password() -> Result<String> {
    let answer = match io::stdin().is_terminal() {
        true => rpassword::prompt_password("The repository's password: "),
        false => io::stdin().lines().next().unwrap_or(Ok(String::new())),
    };
    match answer {
        Ok(password) if password.is_empty() => Err(Error::Invalid(
            "restic needs the repository's password, on stdin or in RESTIC_PASSWORD_FILE".into(),
        )),
        other => {
            other.map_err(|cause| Error::Io { action: "cannot read a password".into(), cause })
        }
    }
}

fn succeeds(mut child: Child, cancel: &Cancel) -> io::Result<bool> {
    loop {
        match child.try_wait()? {
            Some(status) => return Ok(status.success()),
            // On this signal restic removes its lock. Nobody waits for that.
            None if cancel.is_requested() => {
                kill(Pid::from_raw(child.id() as i32), Signal::SIGINT)?;
                std::thread::Builder::new().spawn(move || child.wait())?;
                return Ok(false);
            }
            None => std::thread::sleep(LOOK_INTERVAL),
        }
    }
}

fn read(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_names_what_ssh_said_last_and_hides_the_repository() {
        let folder = tempfile::tempdir().unwrap();
        let mut settings = BackupSettings::default();
        settings.remote = Some("sftp:me:secret@host:/copies".into());
        let restic = Restic::new(&Home::at(folder.path()), &settings);
        let said = "subprocess ssh: Warning: Permanently added 'host'\n\
                    subprocess ssh: Permission denied (publickey).\n\
                    Fatal: unable to open repository at sftp:me:secret@host:/copies\n";
        assert_eq!(
            restic.cause(said),
            ": subprocess ssh: Permission denied (publickey). \
             Fatal: unable to open repository at REPOSITORY"
        );
        assert_eq!(restic.cause("\n"), "");
    }
}
