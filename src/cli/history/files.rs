//! `hermes-sidecar history files`.

use std::path::Path;

use anyhow::ensure;
use indicatif::HumanBytes;
use jiff::Timestamp;
use serde::Serialize;

use super::kept::{describe, diff, path_in_home};
use crate::cli::output::{self, say};
use crate::cli::text::printable;
use crate::cli::when;
use crate::hermes::home::Home;
use crate::state::files::{self, State, Store, Version, Versions};
use crate::state::history::time;

#[derive(Serialize)]
struct Report<'a> {
    files: Vec<FileReport<'a>>,
    /// On disk, for all the home's files.
    bytes: u64,
}

#[derive(Serialize)]
struct FileReport<'a> {
    path: &'a str,
    /// Oldest first.
    versions: Vec<VersionReport<'a>>,
}

#[derive(Serialize)]
struct VersionReport<'a> {
    at: String,
    #[serde(flatten)]
    state: &'a State,
    /// From the text before it, if one file was asked for.
    diff: Option<String>,
}

pub fn list(home: &Home, path: Option<&Path>, json: bool) -> anyhow::Result<()> {
    let path = path_in_home(home, path.unwrap_or(Path::new("")))?;
    if let Err(error) = files::look_now(home) {
        eprintln!("warning: the newest changes may be missing: {error}");
    }
    let store = Store::of(home);
    let index = store.index()?;
    let kept = Vec::from_iter(index.under(&path));
    ensure!(
        path.is_empty() || !kept.is_empty(),
        "no version of {path:?} is kept; `include` under [files] in config.toml adds a path"
    );
    let one = index.files.get(&path).filter(|_| kept.len() == 1);
    if json {
        let files = kept.iter().map(|(path, versions)| {
            let diffs = one.map(|versions| diffs(&store, versions)).unwrap_or_default();
            let diffs = diffs.into_iter().chain(std::iter::repeat(None));
            let versions = versions.0.iter().zip(diffs);
            let versions = versions.map(|(it, diff)| VersionReport {
                at: time::text(it.at),
                state: &it.state,
                diff,
            });
            FileReport { path, versions: versions.collect() }
        });
        output::json(&Report { files: files.collect(), bytes: store.bytes() })?;
    } else if let Some(versions) = one {
        print_versions(&store, &path, versions)?;
    } else {
        for (path, Versions(versions)) in &kept {
            let Some(newest) = versions.last() else { continue };
            let count = versions.iter().filter_map(Version::content).count();
            let (at, state) = (show(newest.at)?, describe(path, &newest.state));
            say!("{at}  {count:>3} kept  {}  ({state})", printable(path));
        }
        let (size, folder) = (HumanBytes(store.bytes()), store.folder().display());
        say!("{} files. The home's versions take {size} in {folder}", kept.len());
    }
    Ok(())
}

fn show(at: i64) -> anyhow::Result<String> {
    Ok(when::show(Timestamp::from_microsecond(at)?))
}

fn diffs(store: &Store, versions: &Versions) -> Vec<Option<String>> {
    let mut before = None;
    let next = |version: &Version| {
        let content = version.content()?.clone();
        diff(store, &before.replace(content.clone())?, &content)
    };
    versions.0.iter().map(next).collect()
}

fn print_versions(store: &Store, path: &str, versions: &Versions) -> anyhow::Result<()> {
    for (place, (version, diff)) in versions.0.iter().zip(diffs(store, versions)).enumerate() {
        // `restore --at` must reach this version by the time shown, and not the next.
        let is_close = versions.0.get(place + 1).is_some_and(|it| it.at - version.at < 1_000_000);
        let at = if is_close { time::text(version.at) } else { show(version.at)? };
        say!("{at}  {}", describe(path, &version.state));
        for line in diff.iter().flat_map(|diff| diff.lines()) {
            say!("    {}", printable(line));
        }
    }
    Ok(())
}
