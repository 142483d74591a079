//! Claude Code's settings files, and the plugins that they enable.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::marketplace;
use super::plugin::{self, Plugin};
use super::source::Source;
use super::{Part, file_name, front_matter, hookify, hooks, permissions};
use crate::gate::text::json::read_file;
use crate::gate::text::redact::names_secret;
use crate::hermes::home::Home;

/// In rising order of precedence.
const FILES: [&str; 2] = ["settings.json", "settings.local.json"];
const MARKETPLACES: &str = "plugins/known_marketplaces.json";
const INSTALLED: &str = "plugins/installed_plugins.json";
/// The settings that an administrator makes for a machine, in the same order.
const MANAGED_FILES: [&str; 2] = ["managed-settings.json", "managed-settings.d/*.json"];
const MANAGED_FOLDER: &str = match cfg!(target_os = "macos") {
    true => "/Library/Application Support/ClaudeCode",
    false => "/etc/claude-code",
};
const READ_KEYS: [&str; 8] = [
    "$schema",
    "hooks",
    "permissions",
    "env",
    "enabledPlugins",
    "disableAllHooks",
    "allowedHttpHookUrls",
    "httpHookAllowedEnvVars",
];

pub struct Settings {
    /// What the user named: a `.claude` folder, or one file.
    path: PathBuf,
    documents: Vec<(PathBuf, Value)>,
}

/// The folder of the user's own settings.
fn user_folder() -> Option<PathBuf> {
    let chosen = std::env::var_os("CLAUDE_CONFIG_DIR").filter(|value| !value.is_empty());
    let folder = chosen.map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".claude")));
    folder?.canonicalize().ok()
}

/// Whether `path` is a folder from which Claude Code reads settings, and has some.
pub fn is_their_folder(path: &Path) -> bool {
    (path.ends_with(".claude") || user_folder().is_some_and(|own| own == path))
        && (FILES.iter().any(|name| path.join(name).exists()) || !hookify::files(path).is_empty())
}

fn managed_files(folder: &Path) -> Vec<PathBuf> {
    MANAGED_FILES.iter().flat_map(|pattern| super::files_in(folder, pattern)).collect()
}

impl Settings {
    /// The settings in a file, a `.claude` folder or a project. `None` if there are none.
    pub fn at(path: &Path) -> Result<Option<Self>, String> {
        let path = if path.join(".claude").is_dir() { path.join(".claude") } else { path.into() };
        let files = match path.is_dir() {
            true => {
                let usual = FILES.iter().map(|name| path.join(name)).filter(|file| file.exists());
                usual.chain(managed_files(&path)).collect()
            }
            false => vec![path.clone()],
        };
        let read = |file: PathBuf| read_file(&file).map(|document| (file, document));
        let mut documents = files.into_iter().map(read).collect::<Result<Vec<_>, _>>()?;
        if documents.is_empty() && !hookify::files(&path).is_empty() {
            documents.push((path.join(FILES[0]), json!({})));
        }
        Ok((!documents.is_empty()).then_some(Self { path, documents }))
    }

    #[cfg(any(test, feature = "fuzzing"))]
    pub fn of_document(path: PathBuf, document: Value) -> Self {
        Self { documents: vec![(path.clone(), document)], path }
    }

    fn folder(&self) -> &Path {
        self.documents[0].0.parent().unwrap_or(&self.path)
    }

    /// The project whose `.claude` folder holds the settings, unless they are the user's own.
    fn project(&self) -> Option<&Path> {
        let folder = Some(self.folder()).filter(|folder| folder.ends_with(".claude"))?;
        let users = [user_folder(), std::env::home_dir().map(|home| home.join(".claude"))];
        let real = folder.canonicalize().ok();
        let is_users = users.iter().flatten().any(|own| own.canonicalize().ok() == real);
        folder.parent().filter(|_| !is_users)
    }

    /// The entries of a key in all the files. A later file's entry wins.
    fn merged(&self, key: &str) -> Map<String, Value> {
        let objects = self.documents.iter().filter_map(|(_, document)| document[key].as_object());
        objects.flatten().map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    pub fn read(&self, home: &Home) -> Result<Source, String> {
        let mut part = Part {
            identity: self.documents[0].0.display().to_string(),
            label: match self.project() {
                Some(project) => file_name(project),
                None if self.is_managed() => "managed".to_owned(),
                None => "claude".to_owned(),
            },
            ..Part::default()
        };
        let shared = self.shared_by_hooks(&mut part);
        for (file, document) in &self.documents {
            hooks::add(&mut part, file, document, &shared)?;
            permissions::add(&mut part, file, document, self.project().unwrap_or(self.folder()))?;
            let keys = document.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
            let others = Vec::from_iter(keys.filter(|key| !READ_KEYS.contains(key))).join(", ");
            if !others.is_empty() {
                part.notes.push(format!("{}: gates have no use for {others}", file_name(file)));
            }
        }
        if self.path.is_dir() {
            front_matter::leave_out(&mut part, &self.path);
            hookify::add(&mut part, &self.path, shared.project.as_deref());
            let file = self.path.join(plugin::HOOKS);
            if file.exists() {
                let why = "Claude Code reads it only in a plugin; import that file to take it";
                part.leave_out(file.display().to_string(), why);
            }
        }
        let mut source = Source { path: self.path.clone(), ..Source::default() };
        for (id, enabled) in self.merged("enabledPlugins") {
            let identity = format!("{id} of {}", self.folder().display());
            let read = match enabled {
                Value::Bool(false) | Value::Null => Err("it is not enabled".to_owned()),
                _ if !self.path.is_dir() => {
                    Err(format!("import the folder {} to take it too", self.folder().display()))
                }
                _ => self
                    .installed(&id)
                    .and_then(|root| {
                        Plugin::installed(&root, self.entry_of(&id)?, &shared).read(home)
                    })
                    .inspect_err(|_| source.unreadable.push(identity.clone())),
            };
            match read {
                Ok(plugin) if plugin.hooks.is_empty() && plugin.left_out.is_empty() => {
                    part.leave_out(format!("plugin {id}"), "it has no hooks");
                }
                Ok(plugin) => source.parts.push(Part { identity, ..plugin }),
                Err(reason) => part.leave_out(format!("plugin {id}"), reason),
            }
        }
        if user_folder()
            .is_some_and(|own| self.folder().canonicalize().is_ok_and(|real| real == own))
        {
            self.add_managed(home, &mut part, &mut source);
        }
        source.parts.insert(0, part);
        Ok(source)
    }

    fn is_managed(&self) -> bool {
        self.documents[0]
            .0
            .iter()
            .any(|name| name.to_string_lossy().starts_with("managed-settings"))
    }

    /// Claude Code applies the machine's managed settings beside the user's, so they come along.
    fn add_managed(&self, home: &Home, own: &mut Part, source: &mut Source) {
        let folder = Path::new(MANAGED_FOLDER);
        let Some(first) = managed_files(folder).into_iter().next() else { return };
        let read = match self.path.is_dir() {
            _ if self.is_managed() => return,
            true => {
                Self::at(folder).and_then(|managed| managed.map(|it| it.read(home)).transpose())
            }
            false => Err(format!("import the folder {MANAGED_FOLDER} to take them")),
        };
        match read {
            Ok(managed) => {
                let managed = managed.unwrap_or_default();
                source.parts.extend(managed.parts);
                source.unreadable.extend(managed.unreadable);
            }
            Err(reason) => {
                source.unreadable.push(first.display().to_string());
                own.leave_out("the managed settings", reason);
            }
        }
    }

    /// The texts of a list in all the files; `None` if no file has the list.
    fn listed(&self, key: &str) -> Option<Vec<String>> {
        let lists = self.documents.iter().filter_map(|(_, document)| document[key].as_array());
        let texts = |list: &Vec<Value>| {
            Vec::from_iter(list.iter().filter_map(Value::as_str).map(String::from))
        };
        lists.map(texts).reduce(|all, more| [all, more].concat())
    }

    /// Claude Code gives every hook the `env` of the settings. Secrets are not copied.
    fn shared_by_hooks(&self, part: &mut Part) -> hooks::Shared {
        let mut env = Map::new();
        for (name, value) in self.merged("env") {
            if names_secret(&name) {
                let advice = "set it in Hermes's environment if a hook needs it";
                part.notes.push(format!("env.{name} may be a secret, and is not copied; {advice}"));
            } else if !value.is_null() {
                env.insert(
                    name,
                    value.as_str().map_or_else(|| value.to_string(), String::from).into(),
                );
            }
        }
        let project = self.project().map(|project| project.to_string_lossy().into_owned());
        env.extend(project.iter().map(|project| ("CLAUDE_PROJECT_DIR".into(), json!(project))));
        let mut switches = self.documents.iter().map(|(_, document)| &document["disableAllHooks"]);
        hooks::Shared {
            env,
            disabled: switches.rfind(|set| !set.is_null()) == Some(&json!(true)),
            project,
            allowed_urls: self.listed("allowedHttpHookUrls"),
            allowed_variables: self.listed("httpHookAllowedEnvVars"),
        }
    }

    /// One of the lists that Claude Code keeps of plugins; null if there is none.
    fn plugin_list(&self, name: &str) -> Result<Value, String> {
        let folders = [Some(self.folder().to_owned()), user_folder()].into_iter().flatten();
        let list = folders.map(|folder| folder.join(name)).find(|list| list.exists());
        Ok(list.map(|list| read_file(&list)).transpose()?.unwrap_or_default())
    }

    /// What its marketplace says of the plugin `name@marketplace`, which may include hooks.
    fn entry_of(&self, id: &str) -> Result<Value, String> {
        let (name, market) = id.split_once('@').unwrap_or((id, ""));
        let known = self.plugin_list(MARKETPLACES)?;
        let root = known[market]["installLocation"].as_str().map(Path::new);
        let entry = root.and_then(marketplace::root_of).map(|root| marketplace::entry(&root, name));
        Ok(entry.transpose()?.flatten().unwrap_or_else(|| json!({"name": name})))
    }

    /// Where Claude Code has installed a plugin, for this project or else for the user.
    fn installed(&self, id: &str) -> Result<PathBuf, String> {
        let list = self.plugin_list(INSTALLED)?;
        // The first version of this file has one entry for a plugin, and the second a list.
        let entries = &list["plugins"][id];
        let entries = entries.as_array().map_or(std::slice::from_ref(entries), |all| all);
        let project_of = |entry: &Value| entry["projectPath"].as_str().map(PathBuf::from);
        let entry = [self.project(), None]
            .into_iter()
            .find_map(|project| {
                entries.iter().find(|entry| project_of(entry).as_deref() == project)
            })
            .or(entries.first());
        let root = entry.and_then(|entry| entry["installPath"].as_str());
        let root = root.ok_or("it is enabled, but Claude Code has not installed it")?;
        Path::new(root).canonicalize().map_err(|error| format!("cannot open {root}: {error}"))
    }
}
