//! The data of a Hermes root and all its profiles that nobody could make again.

use std::path::{Path, PathBuf};

use super::Home;

const KANBAN_DB: &str = "kanban.db";

impl Home {
    /// This home first, then the other homes of its root.
    pub fn with_relatives(&self) -> Vec<Home> {
        let root = self.shared_root();
        let others = folders_in(&root.profiles_dir()).chain([root.root]);
        let others = others.filter(|other| *other != self.root).map(|root| Home { root });
        std::iter::once(self.clone()).chain(others).collect()
    }

    /// The database of each kanban board. Profiles share them.
    pub fn kanban_dbs(&self) -> Vec<PathBuf> {
        let setting =
            |name| std::env::var_os(name).map(PathBuf::from).filter(|it| it.is_absolute());
        let root = setting("HERMES_KANBAN_HOME").unwrap_or_else(|| self.shared_root().root);
        let boards = folders_in(&root.join("kanban/boards")).chain([root]);
        boards.map(|board| board.join(KANBAN_DB)).chain(setting("HERMES_KANBAN_DB")).collect()
    }

    /// The root of which this is a profile, or else this home.
    pub fn shared_root(&self) -> Home {
        self.parent().unwrap_or_else(|| self.clone())
    }
}

/// Hidden ones, such as the marks of deleted profiles, do not count.
pub(super) fn folders_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries
        .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
        .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_file()))
        .map(|entry| entry.path())
}
