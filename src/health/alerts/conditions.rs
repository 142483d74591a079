//! What raises an alert. To add a condition, add a row here and one to docs/alerts.md.

use std::time::Duration;

use crate::gate;
use crate::health::features::Features;
use crate::hermes::contents::Treasure;
use crate::hermes::home::Home;
use crate::state::{self, files, remote};

const MINUTE: Duration = Duration::from_secs(60);
const DAY: Duration = Duration::from_secs(24 * 3600);

pub const CONDITIONS: &[Condition] = &[
    Condition::new("healing", healing),
    // Most damage is healed at once, and the healing is then the only news.
    Condition { patience: MINUTE, ..Condition::new("damage", damage) },
    Condition::new("loss", loss),
    Condition::new("file-loss", file_loss),
    Condition::new("reach", lost_reach),
    Condition::new("shipping", failed_shipping),
    Condition { is_shared: true, ..Condition::new("settings", broken_settings) },
    Condition { is_shared: true, is_slow: true, ..Condition::new("features", lost_features) },
];

pub struct Condition {
    pub name: &'static str,
    /// What holds now. It runs every half minute, so it starts no daemon and reads little.
    pub find: fn(&Home) -> Found,
    /// For how long a finding must hold before it is told.
    pub patience: Duration,
    /// Whether `find` may take seconds. It is then left to a thorough look.
    pub is_slow: bool,
    /// Whether one key means one thing in every profile, so that a chat need hear it only once.
    pub is_shared: bool,
}

impl Condition {
    pub const fn new(name: &'static str, find: fn(&Home) -> Found) -> Self {
        Self { name, find, patience: Duration::ZERO, is_slow: false, is_shared: false }
    }
}

/// An error means that it cannot be told now, and what was found earlier stands.
pub type Found = anyhow::Result<Vec<Finding>>;

pub struct Finding {
    /// Tells occurrences apart. Each is told once, and again only after it has been absent.
    pub key: String,
    /// Strangers may read it, so it is in our own words: no path, error text or excerpt.
    pub text: String,
    /// What the user's own terminal shows instead. It holds no text of a conversation either.
    pub detail: Option<String>,
}

impl Finding {
    pub fn new(key: impl Into<String>, text: impl Into<String>) -> Self {
        Self { key: key.into(), text: text.into(), detail: None }
    }
}

fn if_any(key: Option<impl Into<String>>, text: &str) -> Found {
    Ok(Vec::from_iter(key.map(|key| Finding::new(key, text))))
}

fn healing(home: &Home) -> Found {
    if_any(
        state::healing_notice(home),
        "Hermes's database was damaged, and has been healed. If it happens again, check the disk.",
    )
}

fn damage(home: &Home) -> Found {
    if_any(state::damage_warning(home), "Hermes's database may be damaged, and is not healed.")
}

fn loss(home: &Home) -> Found {
    if_any(
        state::unmended_loss(home).map(|kept| kept.taken_at),
        "Hermes's database has lost messages that nobody deleted. They can be brought back.",
    )
}

fn file_loss(home: &Home) -> Found {
    let finding = |loss: files::Loss| {
        let file = match loss.treasure {
            Some(Treasure::Board) => "A kanban board",
            Some(Treasure::CronJobs) => "The list of cron jobs",
            Some(Treasure::Memory) => "The agent's memory",
            None => "One of Hermes's smaller databases",
        };
        let kept = if loss.good_at.is_some() { " Its last good version is kept." } else { "" };
        Finding::new(format!("{} {}", loss.path, loss.seen), format!("{file} {}.{kept}", loss.what))
    };
    Ok(files::losses(home, &files::Store::of(home).index()?).into_iter().map(finding).collect())
}

fn lost_reach(home: &Home) -> Found {
    // A history at its limit loses some every day. Only another cause is news.
    let notice = state::lost_reach(home);
    if_any(
        notice.as_deref().and_then(|notice| notice.rsplit(": ").next()),
        "The history had to give up its oldest part, so you cannot go back as far as you should.",
    )
}

fn failed_shipping(home: &Home) -> Found {
    let since = remote::failing_since(home);
    let overdue = since.filter(|since| since.elapsed().is_ok_and(|time| time >= DAY));
    if_any(
        overdue.map(|since| humantime::format_rfc3339_seconds(since).to_string()),
        "The copy off the machine is behind: no shipment has got through for a day or more.",
    )
}

fn broken_settings(home: &Home) -> Found {
    let finding = |slip: String| {
        // By file, so that each try at mending it is not another alert.
        let place = slip.split(": ").next().unwrap_or_default();
        let file = place.split(", line ").next().unwrap_or_default();
        let what = if file.ends_with("config.toml") { "config.toml" } else { "A gate manifest" };
        let text = format!("{what} has a mistake, so it is not in force as written.");
        Finding { detail: Some(slip.clone()), ..Finding::new(file, text) }
    };
    Ok(gate::slips(home).into_iter().map(finding).collect())
}

fn lost_features(home: &Home) -> Found {
    let names = Features::of(home)?.lost().join(", ");
    let text = format!("These features are off with Hermes as it is now installed: {names}.");
    if_any(Some(&names).filter(|names| !names.is_empty()), &text)
}
