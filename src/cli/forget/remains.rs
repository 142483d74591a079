//! The last step of forgetting: our own passing files go, and all others that have the text are named.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::cli::output::say;
use crate::cli::text::one_line;
use crate::hermes::home::Home;
use crate::state::{files, remote};
use crate::sys::mask::Mask;

/// Folders in our cache whose files are made again, or not missed.
const PASSING: [&str; 2] = ["transcripts", "gate-messages"];
/// Folders of a home that hold programs, other homes, or our own packed copies.
const PASSED_OVER: [&str; 8] = [
    "hermes-agent",
    "installs",
    "tools",
    "node",
    "profiles",
    "sidecar/backups/history",
    "sidecar/backups/files",
    "sidecar/.cache/spare",
];
/// How many files are named.
const MAX_FILES: usize = 40;

/// `text` is the secret or a conversation's prompts. A file also counts if it is named for one of `sessions`.
pub fn report(home: &Home, text: &Mask, sessions: &[String]) -> anyhow::Result<()> {
    let is_named = |path: &Path| {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        sessions.iter().any(|id| name == **id || (id.len() >= 8 && name.contains(id.as_str())))
    };
    let has_text =
        |path: &Path| File::open(path).and_then(|file| text.finds_in(file)).unwrap_or(false);
    let (mut holding, mut archives) = (Vec::new(), Vec::new());
    for path in files_of(home) {
        let is_passing =
            PASSING.iter().any(|folder| path.starts_with(home.cache_dir().join(folder)));
        if path.extension().is_some_and(|it| ["zip", "gz", "tgz"].iter().any(|known| it == *known))
        {
            archives.push(path);
        } else if (is_named(&path) || has_text(&path))
            && !(is_passing && fs::remove_file(&path).is_ok())
        {
            holding.push(path);
        }
    }
    name("These files, which the sidecar does not edit, still have some of the text:", &holding)?;
    if holding.contains(&home.state_db()) && !sessions.is_empty() {
        let search = home.command("history search");
        say!("Another conversation has it too, such as a branch; `{search}` finds that.");
    }
    if !sessions.is_empty() {
        let kept =
            Vec::from_iter(files::find_text(home, text)?.into_iter().map(|it| it.path.into()));
        let forget = home.command("forget");
        name(
            &format!("Kept versions of these files have some of it; `{forget} --text` masks that:"),
            &kept,
        )?;
    }
    name("These archives were not searched:", &archives)?;
    if remote::has_repository(home) {
        say!(
            "The restic repository keeps it until you remove its older snapshots, with `restic forget --prune`."
        );
    }
    Ok(())
}

fn files_of(home: &Home) -> impl Iterator<Item = PathBuf> {
    let passed_over = PASSED_OVER.map(|folder| home.root().join(folder));
    let mut walk = ignore::WalkBuilder::new(home.root());
    walk.standard_filters(false).sort_by_file_name(Ord::cmp).filter_entry(move |entry| {
        entry.file_name() != "node_modules"
            && !passed_over.iter().any(|folder| folder == entry.path())
    });
    walk.build().flatten().map(ignore::DirEntry::into_path).filter(|path| path.is_file())
}

fn name(heading: &str, paths: &[PathBuf]) -> anyhow::Result<()> {
    if !paths.is_empty() {
        say!("{heading}");
    }
    for path in paths.iter().take(MAX_FILES) {
        say!("  {}", one_line(&path.to_string_lossy()));
    }
    if paths.len() > MAX_FILES {
        say!("  and {} more", paths.len() - MAX_FILES);
    }
    Ok(())
}
