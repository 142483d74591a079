//! What a path that is given to `gates import` holds.

use std::path::{Path, PathBuf};

use super::plugin::{self, Plugin};
use super::settings::{self, Settings};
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
    let market = marketplace::root_of(path);
    let path = market.as_deref().unwrap_or(path);
    let single = |root: &Path, mut part: Part| {
        let of_project = root.join(".claude");
        if settings::is_their_folder(&of_project) {
            let advice = format!("import the folder {} to take them", of_project.display());
            part.leave_out("the project's own settings", advice);
        }
        let path = if settings::is_their_folder(root) { path } else { root };
        Source { path: path.into(), parts: vec![part], ..Source::default() }
    };
    if !named.is_empty() {
        let parts = marketplace::parts(home, path, named)?;
        return Ok(Source { path: path.into(), parts, ..Source::default() });
    }
    // A folder of settings may hold a plugin's files too. Those count only when they are named.
    let checkout = Some(path).filter(|path| !settings::is_their_folder(path));
    let mut source = if let Some(root) = checkout.and_then(praxis::checkout) {
        let (identity, hooks) = (root.display().to_string(), praxis::hooks(&root)?);
        single(&root, Part { identity, label: "praxis".into(), hooks, ..Part::default() })
    } else if let Some(root) = checkout.and_then(plugin::root_of) {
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
