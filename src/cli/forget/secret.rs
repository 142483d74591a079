//! `forget --text`: masking a secret everywhere.

use std::io::{self, IsTerminal, Read};

use anyhow::{Context, ensure};

use super::{remains, typed};
use crate::cli::output::{confirm, say};
use crate::cli::progress;
use crate::cli::text::one_line;
use crate::client::Client;
use crate::hermes::home::Home;
use crate::install::homes;
use crate::state::files::{self, Holder};
use crate::sys::mask::Mask;

/// A shorter text would also be masked where it means something else.
const MIN_CHARS: usize = 8;
const MAX_BYTES: u64 = 16 << 10;

/// Returns whether all our copies are clean.
pub fn forget(current: &Home, yes: bool) -> anyhow::Result<bool> {
    let lines = read_secret()?;
    let (mask, mut homes) = (Mask::of_all(&lines), homes::all(&homes::root()?));
    // A profile without the sidecar has only Hermes's own files, which are named.
    let is_ours = |home: &Home| {
        home.root() == current.root() || home.is_enabled() || home.backups_dir().exists()
    };
    if !homes.iter().any(|home| home.root() == current.root()) {
        homes.push(current.clone());
    }
    for home in homes.iter().filter(|home| is_ours(home)) {
        preview(home, &lines, &mask)?;
    }
    confirm("Asterisks will stand in its place. This cannot be undone.", yes)?;
    let mut is_clean = true;
    for home in &homes {
        say!("{}", home.root().display());
        let outcome = match is_ours(home) {
            true => mask_in(home, &lines, &mask),
            false => remains::report(home, &mask, &[]).map(|()| true),
        };
        is_clean &= outcome.inspect_err(|error| eprintln!("error: {error:#}")).unwrap_or(false);
    }
    say!(
        "Revoke the key all the same: it was sent to the model's provider, and may have been copied."
    );
    Ok(is_clean)
}

/// Each line counts by itself, since a tool may have numbered or indented the lines of a key file.
fn read_secret() -> anyhow::Result<Vec<String>> {
    let mut secret = Vec::new();
    if io::stdin().is_terminal() {
        secret = typed::read("The text to forget (not shown): ").context("cannot read the text")?;
    } else {
        io::stdin().take(MAX_BYTES + 1).read_to_end(&mut secret).context("cannot read the text")?;
    }
    ensure!(secret.len() as u64 <= MAX_BYTES, "the text may have {} KiB at most", MAX_BYTES >> 10);
    let secret = String::from_utf8(secret).ok().context("the text is not UTF-8")?;
    let lines = secret.trim_start_matches('\u{feff}').lines().map(str::trim);
    let lines =
        Vec::from_iter(lines.filter(|line| line.chars().count() >= MIN_CHARS).map(String::from));
    ensure!(
        !lines.is_empty(),
        "the text must have at least {MIN_CHARS} characters; give it on stdin"
    );
    Ok(lines)
}

fn preview(home: &Home, lines: &[String], mask: &Mask) -> anyhow::Result<()> {
    let mut client = Client::connect_or_start(home)?;
    let found = progress::with_bar(|progress| client.find_text(lines, progress))?;
    say!("In {}:", home.root().display());
    for id in &found.conversations {
        say!("  conversation {}", one_line(id));
    }
    for (table, rows) in &found.live_rows {
        say!("  state.db: {rows} rows of {}", one_line(table));
    }
    if found.past_rows > 0 {
        say!("  the history: {} rows", found.past_rows);
    }
    for path in &found.snapshots {
        say!("  {path}");
    }
    for Holder { path, versions, is_present } in files::find_text(home, mask)? {
        let now = if is_present { ", and the file itself" } else { "" };
        say!("  {}: {versions} kept versions{now}", one_line(&path));
    }
    if found.live_rows.is_empty() && found.past_rows == 0 && found.snapshots.is_empty() {
        say!("  no row has it, but free pages, search indexes and our logs may");
    }
    Ok(())
}

fn mask_in(home: &Home, lines: &[String], mask: &Mask) -> anyhow::Result<bool> {
    let mut client = Client::connect_or_start(home)?;
    let mut done = progress::with_bar(|progress| client.mask_text(lines, progress))?;
    say!(
        "Masked it in state.db, {} snapshots and {} logged commits.",
        done.snapshots,
        done.records
    );
    let left = files::mask_text(home, mask)?;
    done.left.extend(left.failures);
    for path in &left.in_use {
        let (path, what) =
            (home.root().join(path), "may be using it as a key, and so is kept with it");
        eprintln!("error: {} {what}; change the key there, then run this again", path.display());
    }
    Ok(super::conclude(home, &done, mask, &[])? && left.in_use.is_empty())
}
