//! Writing results to stdout, where a closed pipe is no failure.

use std::io::{self, Write};
use std::process::ExitCode;

use crate::install::Account;

/// Like `println!`, but returns from the caller with the error instead of panicking.
macro_rules! say {
    ($($argument:tt)*) => {
        std::io::Write::write_fmt(&mut std::io::stdout().lock(), format_args!("{}\n", format_args!($($argument)*)))?
    };
}
pub(super) use say;

/// Prints a value as one line of JSON.
pub fn json(value: &impl serde::Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    io::stdout().lock().write_all(&line)
}

/// Asks whether to go on, unless `--yes` was given. Anything but a yes is an error.
pub fn confirm(note: &str, yes: bool) -> anyhow::Result<()> {
    if !yes {
        eprint!("{note} Go on? [y/N] ");
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        let agreed = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
        anyhow::ensure!(agreed, "not confirmed, so nothing was changed; --yes skips the question");
    }
    Ok(())
}

/// Whether the reader of our output went away.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Prints what was done, then what failed.
pub fn conclude(account: &Account) -> anyhow::Result<ExitCode> {
    let print = || -> io::Result<()> {
        say!("{account}");
        Ok(())
    };
    let printed = print();
    for failure in account.failures() {
        eprintln!("error: {failure:#}");
    }
    if !account.failures().is_empty() {
        return Ok(ExitCode::FAILURE);
    }
    printed?;
    Ok(ExitCode::SUCCESS)
}
