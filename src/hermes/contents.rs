//! What a home holds besides `state.db`: which files matter, and which are secret or made again.
//!
//! Every path here is relative to the home, with `/` between its parts.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::home::Home;

/// The list of Hermes's quick backup, less its credentials and what it rewrites at each start,
/// and with all that the agent and its user write.
pub const WORTH_KEEPING: &[&str] = &[
    "SOUL.md",
    "channel_aliases.json",
    "config.yaml",
    "cron/executions.db",
    JOBS,
    "cron/notepad.db",
    "gateway/discord_message_recovery.db",
    "hooks",
    "kanban.db",
    "kanban/boards",
    "kanban/current",
    "memories",
    "memory_store.db",
    "profile.yaml",
    "projects.db",
    "response_store.db",
    "scripts",
    "shared-state.db",
    "sidecar/config.toml",
    "sidecar/gates",
    "skills",
    "verification_evidence.db",
];

/// The files and folders in which Hermes keeps keys, tokens and who may talk to it.
pub const CREDENTIALS: &[&str] = &[
    ".anthropic_oauth.json",
    ".env",
    "auth",
    "auth.json",
    "feishu_comment_pairing.json",
    "mcp-tokens",
    "pairing",
    "platforms/pairing",
    "vault",
    "webhook_subscriptions.json",
];

/// Counts the [items](Treasure) of a board.
pub const COUNT_TASKS: &str = "SELECT count(*) FROM tasks";

const JOBS: &str = "cron/jobs.json";
const MEMORY_SEPARATOR: &str = "\n§\n";
const MADE_AGAIN: &[&str] = &[
    ".DS_Store",
    ".cache",
    ".curator_backups",
    ".git",
    ".locks",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".tox",
    ".venv",
    "__pycache__",
    "index-cache",
    "node_modules",
    "site-packages",
    "venv",
];

fn parts(path: &str) -> Vec<&str> {
    path.split('/').collect()
}

pub fn is_credential(path: &str) -> bool {
    let is_secret = |name: &str| match name.strip_prefix(".env.") {
        Some(rest) => !["example", "sample", "template"].contains(&rest),
        None => [".env", "auth.json"].contains(&name),
    };
    path.split('/').any(is_secret) || CREDENTIALS.iter().any(|it| Path::new(path).starts_with(it))
}

/// Whether a key in this file is there to be used, and has not leaked into it.
pub fn may_hold_keys(path: &str) -> bool {
    is_credential(path) || ["config.yaml", "sidecar/config.toml"].contains(&path)
}

/// Whether this is a cache, a lock, a file that is being written, or a worker's scratch folder.
pub fn is_disposable(path: &str) -> bool {
    match parts(path)[..] {
        ["kanban", "boards", _, "workspaces" | "logs"]
        | ["kanban", "boards", "_archived", _, "workspaces" | "logs"] => true,
        [.., name] => {
            let endings =
                [".pyc", ".tmp", ".md.lock", ".json.lock", ".init.lock", ".dispatch.lock"];
            MADE_AGAIN.contains(&name)
                || endings.iter().any(|ending| name.ends_with(ending))
                || name.contains(".db.corrupt.")
        }
        [] => false,
    }
}

/// Whether Hermes takes this for a SQLite database, whatever it holds now.
pub fn is_database(path: &str) -> bool {
    (path.ends_with(".db") && WORTH_KEEPING.contains(&path))
        || Treasure::at(path) == Some(Treasure::Board)
}

/// The databases that the home has now.
pub fn databases(home: &Home) -> Vec<String> {
    let boards = names_in(home, "kanban/boards").map(|it| format!("kanban/boards/{it}/kanban.db"));
    let all = WORTH_KEEPING.iter().map(|path| path.to_string()).chain(boards);
    all.filter(|path| is_database(path) && home.root().join(path).is_file()).collect()
}

/// Whether this is where a board was before `hermes kanban boards rm` archived it.
pub fn is_archived_board(home: &Home, path: &str) -> bool {
    let ["kanban", "boards", slug, _] = parts(path)[..] else { return false };
    let is_its = |name: String| name.strip_prefix(slug).is_some_and(|rest| rest.starts_with('-'));
    !home.root().join(path).exists() && names_in(home, "kanban/boards/_archived").any(is_its)
}

/// The profiles that `hermes profile delete` has removed from this root.
pub fn deleted_profiles(root: &Home) -> impl Iterator<Item = String> {
    names_in(root, "profiles/.deleted")
}

fn names_in(home: &Home, folder: &str) -> impl Iterator<Item = String> + use<> {
    let entries = fs::read_dir(home.root().join(folder)).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok())
}

/// The file that Hermes locks with `flock` while it reads this one and writes it back.
pub fn lock_of(path: &str) -> Option<String> {
    match Treasure::at(path)? {
        Treasure::CronJobs => Some("cron/.jobs.lock".into()),
        Treasure::Memory => Some(format!("{path}.lock")),
        Treasure::Board => None,
    }
}

/// A file whose sudden loss the user must hear of. Its items are tasks, jobs or entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treasure {
    Board,
    CronJobs,
    Memory,
}

impl Treasure {
    pub fn at(path: &str) -> Option<Self> {
        match parts(path)[..] {
            ["kanban.db"] | ["kanban", "boards", _, "kanban.db"] => Some(Self::Board),
            ["memories", "MEMORY.md" | "USER.md"] => Some(Self::Memory),
            _ => (path == JOBS).then_some(Self::CronJobs),
        }
    }

    /// What one of its items is called, and several.
    pub fn item_names(self) -> [&'static str; 2] {
        match self {
            Self::Board => ["task", "tasks"],
            Self::CronJobs => ["job", "jobs"],
            Self::Memory => ["entry", "entries"],
        }
    }
}

/// How many items a file has, if it is the cron jobs or a memory, and can be read. Jobs
/// that have all finished have no count.
pub fn count_items(path: &str, bytes: &[u8]) -> Option<u64> {
    let count = match Treasure::at(path)? {
        Treasure::Board => return None,
        Treasure::Memory => {
            let text = text(bytes).replace("\r\n", "\n");
            text.split(MEMORY_SEPARATOR).filter(|entry| !entry.trim().is_empty()).count()
        }
        Treasure::CronJobs => {
            // Hermes prunes the jobs that have run for the last time, which is no loss.
            let jobs = jobs(bytes)?;
            let to_run = jobs.iter().filter(|job| job["state"] != "completed").count();
            Some(to_run).filter(|count| *count > 0 || jobs.is_empty())?
        }
    };
    Some(count as u64)
}

fn jobs(bytes: &[u8]) -> Option<Vec<Value>> {
    // Hermes reads a bare list too, and control characters inside of strings.
    let file: Value = serde_json::from_str(&text(bytes).replace(char::is_control, " ")).ok()?;
    match file.get("jobs").unwrap_or(&file) {
        Value::Object(by_id) => Some(by_id.values().cloned().collect()),
        other => other.as_array().cloned(),
    }
}

/// The cron jobs as they were set up, without what the scheduler notes at each run.
pub fn jobs_as_set_up(bytes: &[u8]) -> Option<Vec<Value>> {
    let is_noted = |key: &str| {
        ["last_", "latest_", "_"].iter().any(|start| key.starts_with(start))
            || key.ends_with("_claim")
            || ["next_run_at", "execution_id", "failure_streak", "monitor_state", "state"]
                .contains(&key)
    };
    let mut jobs = jobs(bytes)?;
    for job in jobs.iter_mut().filter_map(Value::as_object_mut) {
        job.retain(|key, _| !is_noted(key));
        job.get_mut("repeat").and_then(Value::as_object_mut).and_then(|it| it.remove("completed"));
    }
    Some(jobs)
}

/// Whether these bytes cannot be what a file of this name is meant to hold.
pub fn is_garbled(path: &str, bytes: &[u8]) -> bool {
    match path {
        JOBS => jobs(bytes).is_none(),
        "config.yaml" => {
            let (mut parser, mut rest) = (libyaml_safer::Parser::new(), bytes);
            parser.set_input_string(&mut rest);
            parser.any(|event| event.is_err())
        }
        "sidecar/config.toml" => text(bytes).parse::<toml::Table>().is_err(),
        _ => path.ends_with(".md") && bytes.contains(&0),
    }
}

fn text(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// The names of the variables that the home's `.env` sets.
pub fn env_names(home: &Home) -> Vec<String> {
    let file = text(&fs::read(home.root().join(".env")).unwrap_or_default());
    let name = |line: &str| {
        let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
        // The last line of a key in Base64 ends in `=` too.
        let is_name = name.trim().bytes().all(|it| matches!(it, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
        (is_name && !value.trim_matches(['=', '"', '\'', ' ']).is_empty())
            .then(|| name.trim().into())
    };
    file.lines().filter_map(name).collect()
}
