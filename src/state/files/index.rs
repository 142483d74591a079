//! The list of every kept file's versions. It is stored as JSON, and so is a released format.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Index {
    /// By their paths in the home.
    pub files: BTreeMap<String, Versions>,
    /// The credential files that the home has and that are not kept, each with the names of the
    /// variables that it sets.
    pub credentials: BTreeMap<String, Vec<String>>,
}

/// Oldest first. That is the order, whatever their times say.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Versions(pub Vec<Version>);

/// Times are in microseconds since 1970.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    /// Since when the file is known to have been so.
    pub at: i64,
    /// When the look that found it began. The versions of one look are one change.
    pub seen: i64,
    /// Whether a restore made it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub restored: bool,
    #[serde(flatten)]
    pub state: State,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum State {
    Kept(Content),
    Missing,
    /// A database that failed its check. No copy is kept.
    Damaged,
    /// It may be there, but could not be kept.
    LeftOut {
        cause: String,
    },
    /// The settings no longer ask for it.
    Excluded,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Content {
    pub kind: Kind,
    pub sha256: String,
    pub bytes: u64,
    pub mode: u32,
    /// The tasks of a board, the cron jobs, or the entries of a memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub items: Option<u64>,
    /// Whether it cannot be parsed as what its name says.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub garbled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    File,
    Database,
    /// The content is the path that it leads to.
    Link,
}

impl Index {
    /// The file at `path`, or all in that folder. The empty path is the home.
    pub fn under<'a>(&'a self, path: &str) -> impl Iterator<Item = (&'a String, &'a Versions)> {
        self.files.iter().filter(move |(name, _)| Path::new(name).starts_with(path))
    }

    pub fn versions(&self) -> impl Iterator<Item = &Version> {
        self.files.values().flat_map(|versions| &versions.0)
    }

    /// The hashes of all contents that some version has.
    pub fn hashes(&self) -> BTreeSet<&str> {
        self.versions().filter_map(Version::content).map(|it| it.sha256.as_str()).collect()
    }

    pub fn state(&self, path: &str) -> Option<&State> {
        self.files.get(path)?.0.last().map(|version| &version.state)
    }
}

impl Version {
    pub fn content(&self) -> Option<&Content> {
        match &self.state {
            State::Kept(content) => Some(content),
            _ => None,
        }
    }

    pub fn sound_content(&self) -> Option<&Content> {
        self.content().filter(|content| !content.garbled)
    }

    pub fn is_damaged(&self) -> bool {
        self.state == State::Damaged || self.content().is_some_and(|content| content.garbled)
    }
}

impl Versions {
    /// The place of the newest version that is sound, not empty, and has more than a tenth of the
    /// items of the good one before it.
    pub fn last_good(&self) -> Option<usize> {
        let mut good: Option<(usize, u64)> = None;
        for (place, version) in self.0.iter().enumerate() {
            let Some(content) = version.sound_content() else { continue };
            let before = good.map_or(0, |(_, items)| items);
            if content.bytes > 0 && content.items.is_none_or(|it| it.saturating_mul(10) > before) {
                good = Some((place, content.items.unwrap_or(0)));
            }
        }
        good.map(|(place, _)| place)
    }

    pub fn last_sound(&self) -> Option<usize> {
        self.0.iter().rposition(|version| version.sound_content().is_some())
    }

    /// If the file is missing, damaged or emptied: the place of the version to go back to.
    pub fn way_back(&self) -> Option<usize> {
        let newest = self.0.last()?;
        let place = match newest.state {
            State::LeftOut { .. } | State::Excluded => None,
            _ => self.last_good().or(self.last_sound()),
        };
        place.filter(|place| place + 1 < self.0.len())
    }

    /// The versions that had begun by this time.
    pub fn until(&self, at: i64) -> Self {
        let count = self.0.iter().rposition(|version| version.at <= at).map_or(0, |it| it + 1);
        Self(self.0[..count].to_vec())
    }
}
