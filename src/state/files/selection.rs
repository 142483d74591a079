//! Which files of a home are kept, and finding them without following a link.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::path::Path;

use crate::config::FileSettings;
use crate::hermes::contents::{self, WORTH_KEEPING};
use crate::hermes::home::{Home, STATE_DB};

/// What the name of a damaged database has in it once a restore has set it aside.
pub const SET_ASIDE_MARK: &str = ".damaged-";

/// Each file and link by its path, or why it cannot be looked at.
pub type Found = BTreeMap<String, Result<Metadata, String>>;

pub struct Selection<'a> {
    pub home: &'a Home,
    pub settings: &'a FileSettings,
}

impl Selection<'_> {
    fn roots(&self) -> impl Iterator<Item = &str> {
        let named = self.settings.include.iter().map(|path| path.0.as_str());
        WORTH_KEEPING.iter().copied().chain(named)
    }

    /// Whether a file at this path would be kept.
    pub fn covers(&self, path: &str) -> bool {
        self.roots().any(|root| {
            let mut inner = steps(path).filter(|step| step.len() > root.len());
            Path::new(path).starts_with(root)
                && self.may_start_at(root, root != path)
                && inner.all(|step| self.may_enter(root, step, step != path))
        })
    }

    pub fn walk(&self) -> Found {
        let mut found = Found::new();
        for root in self.roots() {
            let path = self.home.root().join(root);
            let Ok(about) = path.symlink_metadata() else { continue };
            match link_above(self.home, root) {
                _ if !self.may_start_at(root, about.is_dir()) => {}
                Some(link) => _ = found.insert(root.into(), Err(format!("{link} is a link"))),
                None => self.visit(root, root.into(), about, &mut found),
            }
        }
        found
    }

    fn visit(&self, root: &str, path: String, about: Metadata, found: &mut Found) {
        if !about.is_dir() {
            found.extend((about.is_file() || about.is_symlink()).then_some((path, Ok(about))));
            return;
        }
        let entries = match fs::read_dir(self.home.root().join(&path)) {
            Ok(entries) => entries,
            Err(error) => return drop(found.insert(path, Err(error.to_string()))),
        };
        for entry in entries.flatten() {
            let (name, Ok(about)) = (entry.file_name(), entry.metadata()) else { continue };
            let inner = format!("{path}/{}", name.display());
            match name.to_str() {
                _ if !self.may_enter(root, &inner, about.is_dir()) => {}
                Some(_) => self.visit(root, inner, about, found),
                None => _ = found.insert(inner, Err("its name is not UTF-8".into())),
            }
        }
    }

    fn may_start_at(&self, root: &str, is_dir: bool) -> bool {
        let is_excluded = |step| self.settings.exclude.matches(step, is_dir || step != root);
        !is_off_limits(root) && !steps(root).any(is_excluded)
    }

    /// A credential is kept only if the setting that leads to it names a credential itself.
    fn may_enter(&self, root: &str, path: &str, is_dir: bool) -> bool {
        !(is_off_limits(path)
            || contents::is_disposable(path)
            || self.settings.exclude.matches(path, is_dir)
            || (contents::is_credential(path) && !contents::is_credential(root)))
    }
}

/// What has a history of its own, our own records, and the parts of a database or of a restore.
fn is_off_limits(path: &str) -> bool {
    let (mut parts, name) = (path.split('/'), path.rsplit('/').next().unwrap_or(path));
    let is_ours = match (parts.next(), parts.next()) {
        (Some("sidecar"), Some(inner)) => !["config.toml", "gates"].contains(&inner),
        (first, _) => first.is_some_and(|it| it == "profiles" || it.starts_with(STATE_DB)),
    };
    let database = ["-wal", "-shm", "-journal"].iter().find_map(|it| name.strip_suffix(it));
    is_ours
        || database.is_some_and(|name| name.contains('.'))
        || name.starts_with(".tmp")
        || name.contains(SET_ASIDE_MARK)
}

/// `a`, `a/b` and `a/b/c`, for the last.
fn steps(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..at]).chain([path])
}

/// The first folder on the way to `path` that is a link.
pub fn link_above<'a>(home: &Home, path: &'a str) -> Option<&'a str> {
    steps(path).find(|step| *step != path && home.root().join(step).is_symlink())
}
