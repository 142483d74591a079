//! Which versions go, and when. A file's newest version and its last good one never do.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::index::{Index, Kind, State, Version, Versions};
use super::store::Store;
use crate::hermes::home::Home;
use crate::state::error::Result;
use crate::state::history::time::DAY;

const HOUR: u64 = DAY / 24;

type Sizes = BTreeMap<String, u64>;

/// The places of the versions that stay however old they are.
fn lasting(versions: &Versions) -> [Option<usize>; 3] {
    [versions.last_good(), versions.last_sound(), versions.0.len().checked_sub(1)]
}

fn lasting_hashes(index: &Index) -> BTreeSet<&str> {
    let all = index.files.values().flat_map(|it| lasting(it).map(|place| it.0[place?].content()));
    all.flatten().map(|content| content.sha256.as_str()).collect()
}

pub fn lasting_bytes(index: &Index, sizes: &Sizes) -> u64 {
    lasting_hashes(index).into_iter().filter_map(|hash| sizes.get(hash)).sum()
}

/// The stored contents that may go, from the one that has been out of use for longest.
fn spare_hashes(index: &Index, sizes: &Sizes) -> Vec<String> {
    let (lasting, mut last_used) = (lasting_hashes(index), BTreeMap::new());
    for pair in index.files.values().flat_map(|versions| versions.0.windows(2)) {
        if let Some(content) = pair[0].content().filter(|it| !lasting.contains(&*it.sha256)) {
            let used = last_used.entry(&content.sha256).or_insert(0);
            *used = pair[1].seen.max(*used);
        }
    }
    let mut spare = Vec::from_iter(last_used.into_iter().filter(|it| sizes.contains_key(it.0)));
    spare.sort_by_key(|(_, used)| *used);
    spare.into_iter().map(|(hash, _)| hash.clone()).collect()
}

/// The age of each look. A clock that jumps ahead must not make all of them old, so the step from
/// one to the next counts for a day at most.
fn ages(index: &Index, now: i64) -> HashMap<i64, u64> {
    let looks = BTreeSet::from_iter(index.versions().map(|version| version.seen));
    let (mut later, mut age) = (now, 0);
    let step = |seen: i64| {
        age += later.saturating_sub(seen).clamp(0, DAY as i64) as u64;
        later = later.min(seen);
        (seen, age)
    };
    looks.into_iter().rev().map(step).collect()
}

/// Drops the versions that were replaced over `keep` ago, and then the oldest beyond `budget`.
pub fn expire(index: &mut Index, sizes: &Sizes, keep: u64, budget: u64, now: i64) {
    let ages = ages(index, now);
    index.files.retain(|_, versions| match versions.0.last() {
        Some(Version { state: State::Excluded, seen, .. }) if ages[seen] > keep => false,
        Some(Version { state: State::Missing | State::Excluded, .. }) => {
            versions.0.iter().any(|version| version.content().is_some())
        }
        last => last.is_some(),
    });
    drop_versions(index, |version, next| {
        let age = ages[&version.seen].min(ages[&next.seen]);
        // A busy database has a new version at each look. The last of each hour stays for a day,
        // and then the last of each day. What a restore replaced stays, for its undo.
        let period = if age > DAY { DAY } else { HOUR } as i64;
        let is_database = |it: &Version| it.content().is_some_and(|it| it.kind == Kind::Database);
        let is_thinned = age > HOUR
            && !(version.restored || next.restored)
            && is_database(version)
            && is_database(next)
            && version.seen / period == next.seen / period;
        age > keep || is_thinned
    });
    let mut bytes: u64 = index.hashes().into_iter().filter_map(|hash| sizes.get(hash)).sum();
    let over_budget = spare_hashes(index, sizes).into_iter().take_while(|hash| {
        let is_over = bytes > budget;
        bytes -= sizes[hash];
        is_over
    });
    let gone = BTreeSet::from_iter(over_budget);
    let is_gone = |hash: &String| gone.contains(hash) || !sizes.contains_key(hash);
    drop_versions(index, |version, _| version.content().is_some_and(|it| is_gone(&it.sha256)));
}

/// `goes` is given a version and the one that replaced it.
fn drop_versions(index: &mut Index, goes: impl Fn(&Version, &Version) -> bool) {
    for versions in index.files.values_mut().filter(|versions| versions.0.len() > 1) {
        let (lasting, all) = (lasting(versions), &versions.0);
        let stays = |at: &usize| lasting.contains(&Some(*at)) || !goes(&all[*at], &all[at + 1]);
        versions.0 = (0..all.len()).filter(stays).map(|place| all[place].clone()).collect();
    }
}

/// Frees the room of the older half of the versions that may go. False if there is none.
///
/// It writes nothing, since the disk may be full. The next look drops them from the index.
pub fn give_up_oldest(home: &Home) -> Result<bool> {
    let store = Store::of(home);
    let Some(_turn) = store.try_lock() else { return Ok(false) };
    let spare = store.index().map_or(Vec::new(), |index| spare_hashes(&index, &store.sizes()));
    spare[..spare.len().div_ceil(2)].iter().try_for_each(|hash| store.remove(hash))?;
    Ok(!spare.is_empty())
}
