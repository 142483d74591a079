//! What the commands on kept files share: reading a path, and showing a version.

use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use indicatif::HumanBytes;
use similar::TextDiff;

use crate::cli::text::printable;
use crate::config::PathInHome;
use crate::hermes::contents::Treasure;
use crate::hermes::home::Home;
use crate::state::files::{Content, Kind, State, Store};

const LONGEST_DIFFED_BYTES: u64 = 1 << 20;
/// After this a diff is still right, but may be longer than it need be.
const DIFF_TIME: Duration = Duration::from_millis(200);

/// A path that is relative to the home, or a full one that leads into it.
pub fn path_in_home(home: &Home, given: &Path) -> anyhow::Result<String> {
    let in_user = given.strip_prefix("~").ok().zip(std::env::home_dir());
    let given = in_user.map_or(given.into(), |(rest, user)| user.join(rest));
    let root = given.ancestors().filter(|it| it.is_absolute() && Home::at(it) == *home).last();
    let relative = root.and_then(|root| given.strip_prefix(root).ok()).unwrap_or(&given);
    let path = relative.to_str().and_then(PathInHome::tidy);
    let path = path.with_context(|| format!("{given:?} is not in {}", home.root().display()))?;
    anyhow::ensure!(
        !Path::new(&path).starts_with("profiles"),
        "each profile keeps its own files; use --profile NAME, and a path within that profile"
    );
    Ok(path)
}

pub fn describe(path: &str, state: &State) -> String {
    let content = match state {
        State::Kept(content) => content,
        State::Missing => return "missing".into(),
        State::Damaged => return "damaged".into(),
        State::LeftOut { cause } => return format!("left out: {}", printable(cause)),
        State::Excluded => return "left out by the settings".into(),
    };
    let size = HumanBytes(content.bytes);
    match (content.items, Treasure::at(path)) {
        _ if content.kind == Kind::Link => "a link; what it leads to is not kept".into(),
        _ if content.garbled => format!("{size}, damaged"),
        (Some(count), Some(treasure)) => {
            format!("{size}, {count} {}", treasure.item_names()[usize::from(count != 1)])
        }
        _ => size.to_string(),
    }
}

/// A unified diff, if both are short texts and they differ.
pub fn diff(store: &Store, old: &Content, new: &Content) -> Option<String> {
    let text = |content: &Content| {
        let is_short = content.kind != Kind::Database && content.bytes <= LONGEST_DIFFED_BYTES;
        let bytes = is_short.then(|| store.read(content).ok())??;
        String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))
    };
    let (old, new) = (text(old)?, text(new)?);
    let lines = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&old, &new);
    (old != new).then(|| lines.unified_diff().missing_newline_hint(false).to_string())
}
