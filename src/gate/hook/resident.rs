//! The gate runner that stays with one Hermes process, so that a tool call need start none.
//!
//! A request is a [`Header`] on one line, and then the payload. The reply is lines of JSON: any
//! number of `{"wait": SECONDS}`, and then the answer. The first `wait` comes before any gate runs,
//! so the plugin may repeat a request that got no line at all. Each request reads the user's
//! manifests and settings afresh. An answer with `is_last` asks
//! the plugin to end this process.

use std::io::{self, BufRead, Read, Write};
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::wait::{WaitPidFlag, waitpid};
use serde::Deserialize;

use crate::gate::hook::{self, Ability, Caller};
use crate::hermes::home::Home;

#[derive(Deserialize)]
struct Header {
    can: Vec<Ability>,
    after_death: bool,
    /// The length of the payload.
    bytes: u64,
}

/// Answers the requests on stdin until it ends.
pub fn serve() -> anyhow::Result<()> {
    let (mut input, mut line) = (io::stdin().lock(), String::new());
    while input.read_line(&mut line)? > 0 {
        let Header { can, after_death, bytes } = serde_json::from_str(&line)?;
        line.clear();
        hook::announce_wait(Duration::ZERO);
        let mut payload = input.by_ref().take(bytes);
        let caller = Caller { can, is_plugin: true, after_death };
        let mut answer = hook::answer(&Home::from_env()?, &mut payload, &caller);
        // A payload that is far too large is not read to its end.
        io::copy(&mut payload, &mut io::sink())?;
        answer["is_last"] = has_children().into();
        io::stdout().write_all(format!("{answer}\n").as_bytes())?;
    }
    Ok(())
}

/// Whether an `async` gate or a daemon was started. This process must then end, to cut them loose:
/// a gateway that is replaced kills all its descendants.
fn has_children() -> bool {
    waitpid(None, Some(WaitPidFlag::WNOHANG)) != Err(Errno::ECHILD)
}
