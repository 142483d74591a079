//! The hooks of a Claude Code plugin.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::hooks::{self, Shared};
use super::{Part, file_name, front_matter, slug};
use crate::gate::text::json::read_file;
use crate::hermes::home::Home;

const ABOUT: &str = ".claude-plugin/plugin.json";
pub const HOOKS: &str = "hooks/hooks.json";

/// The plugin that `path` is, or that it is one of the two files of.
pub fn root_of(path: &Path) -> Option<&Path> {
    let is_its_file = path.ends_with(ABOUT) || path.ends_with(HOOKS);
    let root = if is_its_file { path.ancestors().nth(2)? } else { path };
    (root.join(ABOUT).exists() || root.join(HOOKS).exists()).then_some(root)
}

pub struct Plugin<'a> {
    root: &'a Path,
    /// What a marketplace says of it, which may name hooks too.
    entry: Value,
    shared: Shared,
}

impl<'a> Plugin<'a> {
    pub fn at(root: &'a Path) -> Self {
        Self::offered(root, Value::Null)
    }

    pub fn offered(root: &'a Path, entry: Value) -> Self {
        Self { root, entry, shared: Shared::default() }
    }

    /// A plugin that some settings enable under the marketplace's `entry`.
    pub fn installed(root: &'a Path, entry: Value, shared: &Shared) -> Self {
        Self { root, entry, shared: shared.clone() }
    }

    pub fn read(mut self, home: &Home) -> Result<Part, String> {
        let file = self.root.join(ABOUT);
        let about: Value = if file.exists() { read_file(&file)? } else { json!({}) };
        let name = about["name"].as_str().or(self.entry["name"].as_str());
        let label = name.map_or_else(|| file_name(self.root), str::to_owned);
        let data = home.sidecar_dir().join("plugin-data").join(slug(&label));
        for (name, path) in [("CLAUDE_PLUGIN_ROOT", self.root), ("CLAUDE_PLUGIN_DATA", &data)] {
            self.shared.env.insert(name.into(), json!(path.to_string_lossy()));
        }
        let mut part = Part { identity: self.root.display().to_string(), label, ..Part::default() };
        for (file, document) in self.documents(&about)? {
            hooks::add(&mut part, &file, &document, &self.shared)?;
            let keys = document.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
            for key in
                keys.filter(|key| !["hooks", "hosts", "description", "$schema"].contains(key))
            {
                part.notes.push(format!("{}: gates have no use for {key}", file_name(&file)));
            }
        }
        front_matter::leave_out(&mut part, self.root);
        Ok(part)
    }

    /// `hooks/hooks.json`, and whatever `plugin.json` or the marketplace's entry names or holds.
    fn documents(&self, about: &Value) -> Result<Vec<(PathBuf, Value)>, String> {
        let usual = self.root.join(HOOKS);
        let mut files = Vec::from_iter(usual.exists().then_some(usual));
        let mut documents = Vec::new();
        for named in [&about["hooks"], &self.entry["hooks"]] {
            for entry in named.as_array().map_or(std::slice::from_ref(named), |list| list) {
                match entry {
                    Value::Null => {}
                    Value::String(path) if files.contains(&self.root.join(path)) => {}
                    Value::String(path) => files.push(self.root.join(path)),
                    inline if inline["hooks"].is_object() => {
                        documents.push((self.root.join(ABOUT), inline.clone()));
                    }
                    inline => documents.push((self.root.join(ABOUT), json!({"hooks": inline}))),
                }
            }
        }
        for file in files {
            documents.push((file.clone(), read_file(&file)?));
        }
        Ok(documents)
    }
}
