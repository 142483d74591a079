//! What must hold for any bytes in a log. The tests check it seeded, and `fuzz/` at length.

use super::base::Base;
use super::fingerprints::Fingerprints;
use super::log::{Context, Event, MAGIC, Reader, Record, Writer};
use super::recorder::Position;
use super::timeline::{Entry, Timeline};
use crate::state::sqlite::RowChange;

/// Nothing panics, and the reader gives only whole records, in order.
pub fn check_log(data: &[u8]) {
    count_records(data);
    if let Ok(unpacked) = zstd::Decoder::new(data) {
        let mut reader = Reader::new(std::io::Read::take(unpacked, 1 << 20), 1);
        while reader.next_record().is_some() {}
    }
    // Random bytes would never pass a checksum, so they are also tried behind good ones.
    let (mut sealed, mut seed) = (MAGIC.to_vec(), 1);
    for (seq, part) in (1u64..).zip(data.split(|byte| *byte == 0xfe)) {
        let fields = [&seq.to_le_bytes(), part].concat();
        seed = xxhash_rust::xxh3::xxh3_64_with_seed(&fields, seed);
        sealed.extend(
            [&(fields.len() as u32).to_le_bytes(), &fields[..], &seed.to_le_bytes()].concat(),
        );
    }
    count_records(&sealed);

    for event in [Event::Commit(data), Event::Difference(data), Event::Schema(data)] {
        let record = Record { seq: 1, at: 0, context: Context::default(), event };
        let mut writer = Writer::new(Vec::new());
        writer.write(&record).expect("it writes to memory");
        let written = writer.into_inner();
        assert_eq!(Reader::new(&written[..], 1).next_record(), Some(record));
        assert_eq!(count_records(&written), 1);
    }
}

/// Reads a segment as the history does.
fn count_records(segment: &[u8]) -> u64 {
    let (mut reader, mut entries) = (Reader::new(segment, 1), Vec::new());
    let mut fingerprints = Fingerprints::default();
    while let Some(record) = reader.next_record() {
        entries.push(Entry::from(&record));
        assert_eq!(record.seq, entries.len() as u64);
        let _ = fingerprints.apply(&record);
        if let Event::Commit(rows) | Event::Difference(rows) = record.event
            && let Some(changes) = RowChange::decode_all(rows)
        {
            let mut again = Vec::new();
            changes.iter().for_each(|change| change.encode(&mut again));
            assert_eq!(again, rows);
        }
    }
    let position = Position { last_seq: entries.len() as u64, ..Position::default() };
    let timeline = Timeline::new(vec![Base::default()], &entries, position, 0);
    assert!(timeline.moments().is_sorted_by(|one, next| one.seq < next.seq));
    assert!(timeline.at_or_before(0, 0).is_some_and(|moment| moment.at <= 0));
    position.last_seq
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rusqlite::types::ValueRef;

    use super::*;
    use crate::state::history::log::{Cause, Finding};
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

            let events = [
                Event::Mark,
                Event::SuspectedGap(Cause::Restored),
                Event::Schema(&text),
                Event::Commit(&rows),
                Event::Difference(&rows),
                Event::Compared { from: 2, through: 3, finding: Finding::Logged },
            ];
            let (mut writer, mut written) = (Writer::new(Vec::new()), Vec::new());
            for (seq, event) in (1..).zip(events) {
                let record = Record { seq, at: 9, context: Context::default(), event };
                writer.write(&record).unwrap();
                written.push((record, writer.bytes() as usize));
            }
            let segment = writer.into_inner();
            let at = place.index(segment.len());
            let mut flipped = segment.clone();
            flipped[at] ^= flip;
            for (bytes, end) in [(&segment[..], segment.len()), (&segment[..at], at), (&flipped, at)] {
                let mut reader = Reader::new(bytes, 1);
                for (record, _) in written.iter().filter(|(_, length)| *length <= end) {
                    prop_assert_eq!(reader.next_record(), Some(*record));
                }
                prop_assert_eq!(reader.next_record(), None);
                let is_whole = bytes.len() == MAGIC.len() || written.iter().any(|(_, length)| *length == bytes.len());
                prop_assert_eq!(reader.is_damaged(), bytes == flipped || !is_whole);
            }

            let mut rows = rows.clone();
            *place.get_mut(&mut rows) ^= flip;
            check_log(&rows);
            check_log(&text);
        }
    }
}
