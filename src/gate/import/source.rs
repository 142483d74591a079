//! What a path that is given to `gates import` holds.

use std::path::{Path, PathBuf};

use super::plugin::{self, Plugin};
use super::settings::Settings;
use super::{Offer, Part, marketplace, praxis};
use crate::hermes::home::Home;

#[derive(Default)]
pub struct Source {
    /// The path with which to import it again.
    pub path: PathBuf,
    pub parts: Vec<Part>,
    /// The identities of enabled plugins that could not be read. Their earlier packs are kept.
    pub unreadable: Vec<String>,
    pub offers: Vec<Offer>,
}

pub fn read(home: &Home, path: &Path, named: &[String]) -> Result<Source, String> {
    let single =
        |path: &Path, part| Source { path: path.into(), parts: vec![part], ..Source::default() };
    let market = marketplace::root_of(path);
    let path = market.as_deref().unwrap_or(path);
    if !named.is_empty() {
        let parts = marketplace::parts(home, path, named)?;
        return Ok(Source { path: path.into(), parts, ..Source::default() });
    }
    let mut source = if let Some(root) = praxis::checkout(path) {
        let (identity, hooks) = (root.display().to_string(), praxis::hooks(&root)?);
        single(&root, Part { identity, label: "praxis".into(), hooks, ..Part::default() })
    } else if let Some(root) = plugin::root_of(path) {
        single(root, Plugin::at(root).read(home)?)
    } else if let Some(settings) = Settings::at(path)? {
        settings.read(home)?
    } else if market.is_some() {
        Source { path: path.into(), ..Source::default() }
    } else {
        return Err(format!(
            "{} holds no hooks: expected .claude/settings.json, hooks/hooks.json, \
             .claude-plugin/plugin.json, .claude-plugin/marketplace.json or praxis's \
             hooks/manifest.json",
            path.display()
        ));
    };
    // A marketplace is often a plugin or a project as well.
    if market.is_some() {
        match marketplace::offers(home, path) {
            Ok(offers) => source.offers = offers,
            Err(cause) => source.parts.first_mut().ok_or(&cause)?.leave_out("marketplace", &cause),
        }
    }
    Ok(source)
}
