//! What must hold for any bytes in a log. The tests check it seeded, and `fuzz/` at length.

use super::log::{Context, Event, MAGIC, Reader, Record};
use crate::state::sqlite::RowChange;

/// The reader never panics, and gives only whole records, in order.
pub fn check_log(data: &[u8]) {
    read_all(data);
    // Random bytes would never pass a checksum, so they are also tried behind a good one.
    let mut sealed = MAGIC.to_vec();
    let fields = [&1u64.to_le_bytes(), data].concat();
    sealed.extend((fields.len() as u32).to_le_bytes());
    sealed.extend(&fields);
    sealed.extend(xxhash_rust::xxh3::xxh3_64_with_seed(&fields, 1).to_le_bytes());
    read_all(&sealed);

    let record = Record { seq: 1, at: 0, context: Context::default(), event: Event::Commit(data) };
    let mut written = MAGIC.to_vec();
    record.encode(1, &mut written);
    assert_eq!(read_all(&written), [record]);
}

fn read_all(segment: &[u8]) -> Vec<Record<'_>> {
    let records: Vec<_> = Reader::new(segment, 1).collect();
    for (seq, record) in (1..).zip(&records) {
        assert_eq!(record.seq, seq);
        if let Event::Commit(rows) = record.event
            && let Some(changes) = RowChange::decode_all(rows)
        {
            let mut again = Vec::new();
            changes.iter().for_each(|change| change.encode(&mut again));
            assert_eq!(again, rows);
        }
    }
    records
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rusqlite::types::ValueRef;

    use super::*;
    use crate::state::history::log::Doubt;
    use crate::state::sqlite::Action;

    proptest! {
        #![proptest_config(crate::testing::seeded::cases(256))]

        #[test]
        fn a_damaged_segment_gives_exactly_the_records_before_the_damage(
            text in any::<Vec<u8>>(),
            place in any::<prop::sample::Index>(),
            flip in 1..=255u8,
        ) {
            let values = vec![(0, ValueRef::Null), (1, ValueRef::Real(0.5)), (7, ValueRef::Text(&text))];
            let change =
                RowChange { action: Action::Update, table: "t", rowid: -1, new_rowid: 2, delta: 3, values };
            let mut rows = Vec::new();
            change.encode(&mut rows);
            prop_assert_eq!(RowChange::decode_all(&rows), Some(vec![change]));

            let checked = Event::Checked { from: 2, through: 3, agrees: true };
            let events = [Event::Mark, Event::Doubt(Doubt::Index), Event::Commit(&rows), checked];
            let (mut segment, mut seed, mut written) = (MAGIC.to_vec(), 1, Vec::new());
            for (seq, event) in (1..).zip(events) {
                let record = Record { seq, at: 9, context: Context::default(), event };
                seed = record.encode(seed, &mut segment);
                written.push((record, segment.len()));
            }
            let before = |at| written.iter().filter(move |(_, end)| *end <= at).map(|(it, _)| *it);
            prop_assert!(before(segment.len()).eq(read_all(&segment)));
            let at = place.index(segment.len());
            prop_assert!(before(at).eq(read_all(&segment[..at])));
            let mut flipped = segment.clone();
            flipped[at] ^= flip;
            prop_assert!(before(at).eq(read_all(&flipped)));

            let mut rows = rows.clone();
            *place.get_mut(&mut rows) ^= flip;
            check_log(&rows);
            check_log(&text);
        }
    }
}
