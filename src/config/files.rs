//! The `[files]` table.

use std::num::NonZeroU16;
use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FileSettings {
    /// Files and folders to keep besides the usual ones.
    pub include: Vec<PathInHome>,
    pub exclude: Patterns,
    max_file_mb: NonZeroU16,
}

impl Default for FileSettings {
    fn default() -> Self {
        Self {
            include: Vec::new(),
            exclude: Patterns(Gitignore::empty()),
            max_file_mb: const { NonZeroU16::new(100).unwrap() },
        }
    }
}

impl FileSettings {
    pub fn max_file_bytes(&self) -> u64 {
        u64::from(self.max_file_mb.get()) << 20
    }
}

/// A path below the home, with no `.`, `..` or empty part.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct PathInHome(pub String);

impl PathInHome {
    /// The path in that form, which for the home itself is empty. `None` if it may lead outside.
    pub fn tidy(text: &str) -> Option<String> {
        let parts = Vec::from_iter(text.split('/').filter(|part| !["", "."].contains(part)));
        (!text.starts_with(['/', '~']) && !parts.contains(&"..")).then(|| parts.join("/"))
    }
}

impl TryFrom<String> for PathInHome {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match Self::tidy(&text).filter(|path| !path.is_empty()) {
            None => Err(format!("{text:?} must be a path inside the home, such as \"notes\"")),
            Some(path) if path.contains('*') => {
                Err(format!("{text:?} must name a file or a folder, without a wildcard"))
            }
            Some(path) => Ok(Self(path)),
        }
    }
}

/// The lines of a `.gitignore` in the home.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Patterns(Gitignore);

impl Patterns {
    pub fn matches(&self, path: &str, is_dir: bool) -> bool {
        self.0.matched(Path::new(path), is_dir).is_ignore()
    }
}

impl TryFrom<Vec<String>> for Patterns {
    type Error = String;

    fn try_from(lines: Vec<String>) -> Result<Self, String> {
        let mut builder = GitignoreBuilder::new("");
        for line in &lines {
            if line.starts_with("~/") {
                return Err(format!("{line:?} must be relative to the home, such as \"skills/x\""));
            }
            let line = line.strip_prefix('.').filter(|it| it.starts_with('/')).unwrap_or(line);
            builder.add_line(None, line).map_err(|error| error.to_string())?;
        }
        builder.build().map(Self).map_err(|error| error.to_string())
    }
}
