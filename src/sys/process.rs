//! Runs another program with a deadline and a cap on its output.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

/// How much of each output stream is kept, beyond room to echo the input twice.
const KEPT_BYTES: usize = 1 << 20;
/// A program that prints this much more than is kept is ended.
const DROPPED_BYTES: usize = 64 << 20;
/// How often to ask whether the program has ended while something holds its pipes open.
const POLL_MILLISECONDS: u8 = 10;

pub struct Finished {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// Whether some of stdout was dropped.
    pub overflowed: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error("could not run: {0}")]
    Io(io::Error),
    #[error("timed out after {:.1} s", .0.as_secs_f64())]
    TimedOut(Duration),
    #[error("printed without end")]
    Flooded,
}

// Not `#[from]`, with which a chain of causes would show this one twice.
impl From<io::Error> for RunError {
    fn from(cause: io::Error) -> Self {
        Self::Io(cause)
    }
}

/// Which end of a long output is kept.
#[derive(Clone, Copy)]
enum Keep {
    Start,
    End,
}

/// Runs `command` in a process group of its own, which is killed whole unless it ends by itself.
pub fn run(command: &mut Command, input: &[u8], timeout: Duration) -> Result<Finished, RunError> {
    run_keeping(KEPT_BYTES + 2 * input.len(), command, input, timeout)
}

/// The same, keeping the first `cap` bytes of each output stream.
pub fn run_keeping(
    cap: usize,
    command: &mut Command,
    input: &[u8],
    timeout: Duration,
) -> Result<Finished, RunError> {
    let mut child = spawn(command.process_group(0))?;
    exchange(&mut child, input, timeout, Keep::Start, cap).inspect_err(|_| {
        // The child is not reaped yet, so its id cannot have gone to another group.
        let _ = killpg(Pid::from_raw(child.id() as i32), Signal::SIGKILL);
        end(&mut child);
    })
}

/// Runs `command` where the terminal's Ctrl-C reaches it too, and keeps the end of its output.
pub fn run_in_foreground(command: &mut Command, timeout: Duration) -> Result<Finished, RunError> {
    let mut child = spawn(command)?;
    exchange(&mut child, b"", timeout, Keep::End, KEPT_BYTES).inspect_err(|_| end(&mut child))
}

fn spawn(command: &mut Command) -> io::Result<Child> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
}

fn end(child: &mut Child) {
    let _ = child.kill();
    let _ = child.wait();
}

fn exchange(
    child: &mut Child,
    mut input: &[u8],
    timeout: Duration,
    keep: Keep,
    cap: usize,
) -> Result<Finished, RunError> {
    let started = Instant::now();
    let mut stdin = unblocked(child.stdin.take())?;
    let mut stdout =
        Stream { pipe: unblocked(child.stdout.take())?, kept: Vec::new(), dropped: 0, keep };
    let mut stderr =
        Stream { pipe: unblocked(child.stderr.take())?, kept: Vec::new(), dropped: 0, keep };
    loop {
        if let Some(pipe) = &mut stdin {
            match pipe.write(input) {
                Ok(written) => input = &input[written..],
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                // A hook need not read its input.
                Err(_) => input = &[],
            }
            stdin.take_if(|_| input.is_empty());
        }
        if stdout.drain(cap)? + stderr.drain(cap)? > DROPPED_BYTES {
            return Err(RunError::Flooded);
        }
        // The program's end counts, not its pipes': it may leave a job in the background.
        if let Some(status) = child.try_wait()? {
            let overflowed = stdout.drain(cap).unwrap_or(0) > 0;
            let _ = stderr.drain(cap);
            return Ok(Finished { status, stdout: stdout.kept, stderr: stderr.kept, overflowed });
        }
        if started.elapsed() >= timeout {
            return Err(RunError::TimedOut(timeout));
        }
        let readable = [&stdout.pipe, &stderr.pipe].map(|pipe| (pipe, PollFlags::POLLIN));
        let pipes = readable.into_iter().chain([(&stdin, PollFlags::POLLOUT)]);
        let mut waiting: Vec<PollFd> = pipes
            .filter_map(|(pipe, flags)| Some(PollFd::new(pipe.as_ref()?.as_fd(), flags)))
            .collect();
        let wait = if waiting.is_empty() { 1 } else { POLL_MILLISECONDS };
        let _ = poll(&mut waiting, wait);
    }
}

fn unblocked(pipe: Option<impl Into<OwnedFd>>) -> io::Result<Option<std::fs::File>> {
    let Some(pipe) = pipe.map(Into::into) else { return Ok(None) };
    fcntl(&pipe, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    Ok(Some(pipe.into()))
}

struct Stream {
    pipe: Option<std::fs::File>,
    kept: Vec<u8>,
    dropped: usize,
    keep: Keep,
}

impl Stream {
    /// Reads what has arrived, and returns how much has been dropped so far.
    fn drain(&mut self, cap: usize) -> io::Result<usize> {
        let Some(pipe) = &mut self.pipe else { return Ok(self.dropped) };
        match pipe.take(KEPT_BYTES as u64).read_to_end(&mut self.kept) {
            Ok(read) if read < KEPT_BYTES => self.pipe = None,
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
            _ => {}
        }
        let excess = self.kept.len().saturating_sub(cap);
        self.dropped += excess;
        match self.keep {
            Keep::Start => self.kept.truncate(cap),
            Keep::End => drop(self.kept.drain(..excess)),
        }
        Ok(self.dropped)
    }
}
