//! Which of a repository's shipments to restore.

use jiff::Timestamp;
use serde::Deserialize;

use super::{
    AS_OF_TAG, BESIDE_TAG, DELETED_TAG, FILES_TAG, LAST_MESSAGE_TAG, LOSS_TAG, PROFILE_TAG,
    SINCE_TAG,
};
use crate::hermes::home::ROOT_PROFILE;

/// A row of `restic snapshots --json`.
#[derive(Clone, Deserialize)]
pub struct Shipment {
    pub id: String,
    pub short_id: String,
    #[serde(default)]
    pub hostname: String,
    time: String,
    #[serde(default)]
    tags: Vec<String>,
}

impl Shipment {
    /// The time up to which it has every commit. Shipments of 0.1.0 have only restic's own time.
    pub fn at(&self) -> i64 {
        let started = || self.time.parse().map_or(0, Timestamp::as_microsecond);
        self.number(AS_OF_TAG).unwrap_or_else(started)
    }

    /// The profiles that had been deleted from the root that shipped this.
    pub fn deleted_profiles(&self) -> impl Iterator<Item = &str> {
        self.values(DELETED_TAG)
    }

    /// `None` for the root.
    pub fn profile(&self) -> Option<&str> {
        self.values(PROFILE_TAG).next().filter(|name| *name != ROOT_PROFILE)
    }

    /// Whether it has the history of an earlier shipment's profile, which is gone. A copy is not so.
    pub(super) fn is_renamed_from(&self, earlier: &Self) -> bool {
        self.at() > earlier.at()
            && self.since().is_some_and(|since| earlier.since() == Some(since))
            && !self.values(BESIDE_TAG).any(|name| earlier.profile() == Some(name))
    }

    pub(super) fn since(&self) -> Option<i64> {
        self.number(SINCE_TAG)
    }

    /// Whether its history goes on from that of an earlier shipment, without a sudden loss.
    fn follows(&self, earlier: &Self) -> bool {
        let has_loss = |it: &Self| it.tags.iter().any(|tag| tag == LOSS_TAG);
        self.hostname == earlier.hostname
            && self.since().is_some_and(|since| since <= earlier.at())
            && (has_loss(earlier) || !has_loss(self))
    }

    /// Whether its history may have begun by this time.
    pub fn reaches_back_to(&self, at: i64) -> bool {
        self.since().is_none_or(|since| since <= at)
    }

    fn values(&self, prefix: &str) -> impl Iterator<Item = &str> {
        self.tags.iter().filter_map(move |tag| tag.strip_prefix(prefix))
    }

    fn number(&self, prefix: &str) -> Option<i64> {
        self.values(prefix).find_map(|value| value.parse().ok())
    }
}

/// The shipment to restore.
pub struct Choice {
    pub shipment: Shipment,
    /// The newest shipment, if it was passed over for lacking most of the history.
    pub passed_over: Option<Shipment>,
}

/// The newest shipment of the newest history that has had at least half as many messages as any: a
/// new machine's Hermes may have run, and shipped its empty history, before anyone thought of
/// restoring. For a home that never had a message, its files are counted.
pub fn newest<'a>(oldest_first: &[&'a Shipment]) -> Option<&'a Shipment> {
    let has_messages = oldest_first.iter().any(|it| it.number(LAST_MESSAGE_TAG) > Some(0));
    let tag = if has_messages { LAST_MESSAGE_TAG } else { FILES_TAG };
    let size = |run: &[&Shipment]| run.iter().filter_map(|it| it.number(tag)).max().unwrap_or(0);
    let mut histories = oldest_first.chunk_by(|earlier, later| later.follows(earlier));
    let most = size(oldest_first);
    histories.rfind(|history| size(history).saturating_mul(2) >= most)?.last().copied()
}

/// The first shipment whose history holds that time, or else the last one before it. Without
/// either it is the first, whose kept files may go back further than its history.
pub fn as_of<'a>(oldest_first: &[&'a Shipment], at: i64) -> Option<&'a Shipment> {
    let mut all = oldest_first.iter().copied();
    let holds = |it: &&Shipment| it.at() >= at && it.reaches_back_to(at);
    all.clone()
        .find(holds)
        .or_else(|| all.rfind(|it| it.at() < at))
        .or(oldest_first.first().copied())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each has its host, the start and the end of its history, and its last message.
    fn chosen(shipments: &[(&str, i64, i64, i64)], at: Option<i64>) -> Option<i64> {
        let all = Vec::from_iter(shipments.iter().map(|&(host, since, end, last)| {
            let tags = [(SINCE_TAG, since), (AS_OF_TAG, end), (LAST_MESSAGE_TAG, last)];
            let tags = tags.map(|(tag, value)| format!("{tag}{value}")).into();
            let [id, short_id, time] = [const { String::new() }; 3];
            Shipment { id, short_id, hostname: host.into(), time, tags }
        }));
        let all = Vec::from_iter(&all);
        at.map_or_else(|| newest(&all), |at| as_of(&all, at)).map(Shipment::at)
    }

    #[test]
    fn a_new_machine_does_not_hide_the_old_one_and_a_rollback_is_no_new_machine() {
        let old = [("a", 1, 10, 10), ("a", 1, 20, 110)];
        for (then, at, expected) in [
            (("a", 1, 30, 12), None, Some(30)),
            (("a", 25, 30, 2), None, Some(20)),
            (("b", 15, 30, 2), None, Some(20)),
            (("b", 25, 30, 60), None, Some(30)),
            (("b", 25, 30, 2), Some(5), Some(10)),
            (("b", 25, 30, 2), Some(22), Some(20)),
            (("b", 25, 30, 2), Some(27), Some(30)),
            (("b", 25, 30, 2), Some(0), Some(10)),
        ] {
            assert_eq!(chosen(&[old[0], old[1], then], at), expected, "{then:?} at {at:?}");
        }
    }
}
