//! The gate runner that stays with one Hermes process, so that a tool call need start none.
//!
//! A request is a [`Header`] on one line, and then the payload. The reply is lines of JSON: any
//! number of `{"wait": SECONDS}`, and then the answer. The first `wait` comes before any gate runs,
//! so the plugin may repeat a request that got no line at all. Nothing is kept from one request
//! for the next: each reads the manifests and the settings afresh.

use std::io::{self, BufRead, Read, Write};
use std::time::Duration;

use serde::Deserialize;

use super::Ability;
use super::hook::{self, Caller};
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
        let answer = hook::answer(
            &Home::from_env()?,
            &mut payload,
            &Caller { can, is_plugin: true, after_death },
        );
        // A payload that is far too large is not read to its end.
        io::copy(&mut payload, &mut io::sink())?;
        io::stdout().write_all(format!("{answer}\n").as_bytes())?;
    }
    Ok(())
}
