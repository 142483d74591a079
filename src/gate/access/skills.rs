//! Which skill a name stands for, and where its files are.

use std::path::{Path, PathBuf};

use crate::gate::event::subject::Subject;
use crate::hermes::toolmap::{self, reach};

/// How many folders deep a skill may be in its categories.
const MAX_DEPTH: usize = 4;

struct Skill {
    folder: PathBuf,
    /// Its path below `skills/`, its folder's name, and the name in its front matter.
    names: Vec<String>,
}

/// Every name of the skill that a call names, since Hermes takes any of them.
pub fn names(subject: &Subject, given: &str) -> Vec<String> {
    let mut names = spellings(given);
    names.extend(installed(subject, given).flat_map(|skill| skill.names));
    names
}

/// The files of skills that the call changes, or else those that it reads.
pub(super) fn files(subject: &Subject, changed: bool) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for used in reach::skill_files(&subject.hermes_tool, &subject.args) {
        if used.is_changed == changed && !used.skill.is_empty() {
            let new = subject.home.root().join("skills").join(&used.category).join(&used.skill);
            let folders = installed(subject, &used.skill).map(|skill| skill.folder).chain([new]);
            files.extend(folders.map(|folder| toolmap::absolute(&used.file, Some(&folder))));
        }
    }
    files
}

/// `ops/ship`, `ops:ship`, `./ops/ship/` and `ship.md` may all load the skill `ship`.
fn spellings(given: &str) -> Vec<String> {
    let path = given.trim().trim_start_matches("./").trim_end_matches("/SKILL.md");
    let path = path.trim_end_matches("/SKILL").trim_end_matches(".md").trim_end_matches('/');
    let last = path.rsplit(['/', ':']).next().unwrap_or(path);
    vec![given.to_owned(), path.replace(':', "/"), last.to_owned()]
}

fn installed(subject: &Subject, given: &str) -> impl Iterator<Item = Skill> + use<> {
    let (root, wanted) = (subject.home.root().join("skills"), spellings(given));
    let mut walk = ignore::WalkBuilder::new(&root);
    walk.standard_filters(false).hidden(true).follow_links(true).max_depth(Some(MAX_DEPTH + 1));
    let files = walk.build().flatten().filter(|entry| entry.file_name() == "SKILL.md");
    files
        .filter_map(move |file| read(&root, file.path()))
        .filter(move |skill| skill.names.contains(&wanted[1]))
}

fn read(root: &Path, file: &Path) -> Option<Skill> {
    let folder = file.parent()?;
    let text = std::fs::read_to_string(file).unwrap_or_default();
    let front = text.lines().skip(1).take_while(|line| line.trim_end() != "---");
    let declared = front.filter_map(|line| line.strip_prefix("name:"));
    let names = [folder.strip_prefix(root).ok()?.to_str()?, folder.file_name()?.to_str()?];
    let names = names.into_iter().chain(declared.map(|name| name.trim().trim_matches(['"', '\''])));
    Some(Skill { folder: folder.to_owned(), names: names.map(String::from).collect() })
}
