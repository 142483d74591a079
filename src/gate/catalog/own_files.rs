//! One home's manifests and settings. A slip in a file leaves its last good version in force.

use std::io;
use std::path::{Path, PathBuf};

use super::Pack;
use super::fail_closed::{self, Stamp};
use super::parsed::{self, Parsed};
use crate::config::{self, Config, Slip};
use crate::gate::manifest::partial;
use crate::gate::text::json;
use crate::hermes::home::{Home, LastGood};

pub struct OwnFiles<'a> {
    home: &'a Home,
    /// What the folder of manifests holds, in name order, without the hidden files of editors.
    listed: io::Result<Vec<PathBuf>>,
}

impl<'a> OwnFiles<'a> {
    pub fn list(home: &'a Home) -> Self {
        let list = || {
            let entries = match std::fs::read_dir(home.gates_dir()) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
                entries => entries?,
            };
            let mut paths: Vec<_> =
                entries.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
            paths.retain(|path| !name_of(path).starts_with('.'));
            paths.sort();
            Ok(paths)
        };
        Self { home, listed: list() }
    }

    pub fn config_file(&self) -> PathBuf {
        self.home.config_file()
    }

    pub fn has_any(&self) -> bool {
        !self.listed.as_ref().is_ok_and(Vec::is_empty)
    }

    /// Every file is stamped, so that the plugin need not know which are manifests. Take the stamps
    /// before reading, so that a change in between makes the record stale.
    pub fn stamps(&self, prefix: &'a str) -> impl Iterator<Item = (String, Stamp)> {
        let listed = self.listed.iter().flatten();
        let listed = listed.map(|path| (format!("gates/{}", name_of(path)), path.clone()));
        let config = std::iter::once_with(|| ("config.toml".to_owned(), self.home.config_file()));
        let stamp = move |(name, path): (String, PathBuf)| {
            Some((format!("{prefix}{name}"), fail_closed::stamp(&path)?))
        };
        listed.chain(config).filter_map(stamp)
    }

    pub fn settings(&self, problems: &mut Vec<String>) -> config::Gates {
        let (config, slip) = Config::with_slip(self.home);
        problems.extend(slip.map(|slip| slip.to_string()));
        config.gates
    }

    pub fn packs(&self, problems: &mut Vec<String>) -> Vec<Pack> {
        let (copies, folder) = (LastGood::of(self.home), self.home.gates_dir());
        let is_manifest = |path: &&PathBuf| name_of(path).to_lowercase().ends_with(".json");
        let mut copied =
            Vec::from_iter(copies.names().iter().filter(is_manifest).map(|name| folder.join(name)));
        let listed = match &self.listed {
            Ok(listed) => listed,
            Err(error) => {
                let problem = format!("{}: cannot be read: {error}", folder.display());
                problems.push(Slip { problem, has_last_good: !copied.is_empty() }.to_string());
                copied.sort();
                return copied.iter().map(|path| pack(path, &copies).0).collect();
            }
        };
        copied.iter().filter(|path| !listed.contains(path)).for_each(|path| copies.forget(path));
        let load = |path: &PathBuf| {
            let (pack, slip) = pack(path, &copies);
            problems.extend(slip.map(|slip| slip.to_string()));
            pack
        };
        listed.iter().filter(is_manifest).map(load).collect()
    }
}

fn pack(path: &Path, copies: &LastGood) -> (Pack, Option<Slip>) {
    let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let bytes = json::read_bytes(path);
    let loaded = bytes.clone().and_then(|bytes| parsed::manifest(path, &bytes));
    let (problem, as_it_is) = match loaded {
        Ok(Parsed { manifest, slip }) => (slip, Some(manifest)),
        Err(problem) => (Some(problem), None),
    };
    let bytes = bytes.unwrap_or_default();
    let last_good = match problem {
        Some(_) => copies.read(path).and_then(|kept| json::parse_file(path, &kept).ok()),
        None => {
            copies.keep(path, &bytes);
            None
        }
    };
    let slip = problem.map(|problem| Slip { problem, has_last_good: last_good.is_some() });
    let manifest = last_good.or(as_it_is).unwrap_or_else(|| partial::read(&name, &bytes));
    (Pack { name, path: Some(path.to_owned()), is_inherited: false, manifest }, slip)
}

fn name_of(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}
