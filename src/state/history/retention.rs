//! When a generation ends, and which ones are removed.

use super::store::{self, Base};
use super::{History, time};
use crate::config::HistorySettings;
use crate::state::error::Result;
use crate::sys::sync::lock;

/// A log this short is quick to apply, however small its snapshot is.
const SHORT_LOG_BYTES: u64 = 16 << 20;

/// Whether the generation of `base`, which takes up `bytes` with its log, should be the last.
pub fn is_due(base: &Base, bytes: u64, settings: &HistorySettings) -> bool {
    let snapshot = store::size(&base.path);
    // Applying a row costs as much as writing it did, so a long log makes a restore slow.
    bytes.saturating_sub(snapshot) > (snapshot / 4).max(SHORT_LOG_BYTES)
        || time::now().abs_diff(base.at) > settings.keep_micros()
}

/// How many of the oldest generations go. `bytes_from` is the size of one and all after it.
fn expired(
    bases: &[Base],
    bytes_from: impl Fn(&Base) -> u64,
    max_bytes: u64,
    keep_since: i64,
) -> usize {
    // A generation is needed for the times up to the start of the next.
    let is_expired = |pair: &&[Base]| pair[1].at < keep_since || bytes_from(&pair[0]) > max_bytes;
    bases.windows(2).take_while(is_expired).count()
}

impl History {
    /// Removes generations by age and size, but never the newest.
    pub(super) fn prune(&self) -> Result<()> {
        let Some(config) = self.db.config_if_valid() else { return Ok(()) };
        let _files = lock(&self.files);
        let (settings, bases) = (config.history, self.store.bases());
        let largest = bases.iter().map(|base| store::size(&base.path)).max();
        let Some(max_bytes) = largest.map(|bytes| settings.max_bytes(bytes)) else { return Ok(()) };
        let keep_since = time::now().saturating_sub_unsigned(settings.keep_micros());
        let count = expired(&bases, |base| self.store.bytes_from(base.seq), max_bytes, keep_since);
        self.store.remove_before(bases[count].seq)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generations_expire_by_age_and_size_but_never_the_newest() {
        let base = |at| Base { path: "".into(), seq: 0, at, messages: 0, digest: 0, checksum: 0 };
        let bases = [10, 20, 30].map(base);
        let count = |max, since| expired(&bases, |base| (40 - base.at) as u64, max, since);
        assert_eq!([count(30, 20), count(30, 21), count(30, 99)], [0, 1, 2]);
        assert_eq!([count(29, 0), count(20, 0), count(1, 0)], [1, 1, 2]);
    }
}
