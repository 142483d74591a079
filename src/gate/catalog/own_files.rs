//! One home's manifests and settings. A slip in a file leaves its last good version in force.

use std::io;
use std::path::{Path, PathBuf};

use super::Pack;
use super::fail_closed::{self, Stamp};
use super::parsed::{self, Parsed};
use crate::config::{self, Config, Slip};
use crate::gate::manifest::{Manifest, partial};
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
            let (pack, slips) = pack(path, &copies);
            problems.extend(slips.iter().map(Slip::to_string));
            pack
        };
        listed.iter().filter(is_manifest).map(load).collect()
    }
}

fn pack(path: &Path, copies: &LastGood) -> (Pack, Vec<Slip>) {
    let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let bytes = json::read_bytes(path);
    let loaded = bytes.as_ref().map_err(Clone::clone).and_then(|it| parsed::manifest(path, it));
    let bytes = bytes.unwrap_or_default();
    let last_good =
        || copies.read(path).and_then(|kept| json::parse_file::<Manifest>(path, &kept).ok());
    let (manifest, slips) = match loaded {
        Ok(Parsed { manifest, slips }) if slips.is_empty() => {
            copies.keep(path, &bytes);
            (manifest, Vec::new())
        }
        // Only the gates with a slip go back to what they were.
        Ok(Parsed { mut manifest, slips }) => {
            let good = last_good().unwrap_or_default().gates;
            let go_back = |(place, problem): (usize, String)| {
                let gate = &mut manifest.gates[place];
                let mut earlier = good.iter().filter(|it| it.name == gate.name);
                let only = earlier.next().filter(|_| earlier.next().is_none());
                only.into_iter().for_each(|earlier| *gate = earlier.clone());
                Slip { problem, has_last_good: only.is_some() }
            };
            let slips = slips.into_iter().map(go_back).collect();
            (manifest, slips)
        }
        Err(problem) => {
            let good = last_good();
            let slips = vec![Slip { problem, has_last_good: good.is_some() }];
            (good.unwrap_or_else(|| partial::read(&name, &bytes)), slips)
        }
    };
    (Pack { name, path: Some(path.to_owned()), is_inherited: false, manifest }, slips)
}

fn name_of(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}
