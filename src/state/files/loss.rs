//! Noticing that a database is damaged, or that a board, the cron jobs or a memory has gone.

use super::index::{Index, State, Versions};
use crate::hermes::contents::{self, Treasure};
use crate::hermes::home::Home;
use crate::state::history::time::{self, DAY};

pub struct Loss {
    pub path: String,
    /// `None` for another of Hermes's databases.
    pub treasure: Option<Treasure>,
    /// Such as "is missing".
    pub what: &'static str,
    /// When it was first seen, and the time of the version to go back to, if there is one.
    pub seen: i64,
    pub good_at: Option<i64>,
    /// Damage counts until it is mended. The rest may have been meant, and counts for a day.
    pub is_damage: bool,
}

pub fn losses(home: &Home, index: &Index) -> Vec<Loss> {
    let all = index.files.iter().filter_map(|(path, versions)| loss(path, versions));
    let is_news = |loss: &Loss| loss.is_damage || time::now().abs_diff(loss.seen) < DAY;
    all.filter(|loss| is_news(loss) && !contents::is_archived_board(home, &loss.path)).collect()
}

fn loss(path: &str, versions: &Versions) -> Option<Loss> {
    let (treasure, newest, back) = (Treasure::at(path), versions.0.last()?, versions.way_back());
    let had = back.and_then(|place| versions.0[place].content()?.items).unwrap_or(0);
    let what = match &newest.state {
        _ if treasure.is_none() && !contents::is_database(path) => return None,
        _ if newest.is_damaged() => "is damaged",
        State::Missing if had > 0 => "is missing",
        // The last job or entry often goes on purpose.
        State::Kept(_) if had > 1 => "has been emptied",
        _ => return None,
    };
    Some(Loss {
        path: path.into(),
        treasure,
        what,
        seen: back.map_or(newest.seen, |place| versions.0[place + 1].seen),
        good_at: back.map(|place| versions.0[place].at),
        is_damage: newest.is_damaged(),
    })
}
