//! One test for each row of the policy's table, with the values on both sides of each limit.

use super::Situation::*;
use super::*;

const MIB: u64 = 1 << 20;

fn mode(situation: Situation) -> Option<CheckpointMode> {
    decide(situation, false)
}

fn wal(frames: u32, backlog: u32) -> WalLength {
    WalLength { frames, backlog, held_back: false }
}

fn held_back(frames: u32) -> WalLength {
    WalLength { frames, backlog: frames, held_back: true }
}

fn routine(backup_running: bool, backlog: u32, file_bytes: u64) -> Situation {
    Routine { asked: Truncate, backup_running, wal: wal(backlog, backlog), file_bytes }
}

fn after_copy(wal: WalLength, file_bytes: u64) -> Situation {
    AfterBackgroundCopy { wal, file_bytes, slow_to_cut_for: None, writers_paused: false }
}

#[test]
fn a_request_gets_the_mode_that_it_asks_for() {
    for asked in [Passive, Truncate] {
        assert_eq!(mode(Asked(asked)), Some(asked));
        assert_eq!(mode(Close { asked, prefers_passive: false }), Some(asked));
        assert_eq!(mode(BeforeVacuum { asked, prefers_passive: false }), Some(asked));
    }
}

#[test]
fn close_and_vacuum_are_passive_when_that_is_preferred() {
    assert_eq!(mode(Close { asked: Truncate, prefers_passive: true }), Some(Passive));
    assert_eq!(mode(BeforeVacuum { asked: Truncate, prefers_passive: true }), Some(Passive));
}

#[test]
fn a_routine_checkpoint_that_would_be_long_is_left_to_the_background() {
    assert_eq!(mode(routine(false, 3999, 64 * MIB)), Some(Truncate));
    assert_eq!(mode(routine(true, 0, 0)), None);
    assert_eq!(mode(routine(false, 4000, 0)), None);
    assert_eq!(mode(routine(false, 0, 64 * MIB + 1)), None);
}

#[test]
fn a_routine_passive_checkpoint_is_always_left_to_the_background() {
    let asked = Routine { asked: Passive, backup_running: false, wal: wal(9, 9), file_bytes: 0 };
    assert_eq!(mode(asked), None);
}

#[test]
fn a_rewrite_is_followed_by_truncate() {
    assert_eq!(mode(AfterRewrite), Some(Truncate));
}

#[test]
fn shutdown_and_the_last_close_are_passive() {
    assert_eq!(mode(BeforeLastClose), Some(Passive));
    assert_eq!(mode(Shutdown), Some(Passive));
}

#[test]
fn a_writer_checkpoints_only_when_the_background_is_far_behind() {
    let after = |wal, is_upkeep| mode(AfterCommit { wal, is_upkeep });
    assert_eq!(after(wal(10_000, 1), false), Some(Passive));
    assert_eq!(after(wal(9999, 9999), false), None);
    assert_eq!(after(held_back(10_000), false), None);
    assert_eq!(after(wal(10_000, 1), true), None);
}

#[test]
fn on_a_low_disk_the_file_is_cut_unless_a_reader_needs_it() {
    assert_eq!(mode(LowDisk { wal: wal(0, 0) }), Some(Truncate));
    assert_eq!(mode(LowDisk { wal: held_back(2000) }), None);
}

#[test]
fn a_merge_slice_checkpoints_a_long_wal() {
    assert_eq!(mode(AfterMergeSlice { wal: wal(4000, 1) }), Some(Passive));
    assert_eq!(mode(AfterMergeSlice { wal: wal(3999, 3999) }), None);
}

#[test]
fn the_background_copies_whatever_there_is() {
    assert_eq!(mode(Background { wal: wal(1, 1) }), Some(Passive));
    assert_eq!(mode(Background { wal: held_back(0) }), Some(Passive));
    assert_eq!(mode(Background { wal: wal(5000, 0) }), None);
}

#[test]
fn nothing_follows_a_copy_that_a_reader_held_back() {
    assert_eq!(mode(after_copy(held_back(50_000), 200 * MIB)), None);
}

#[test]
fn a_large_file_is_cut() {
    assert_eq!(mode(after_copy(wal(0, 0), 48 * MIB + 1)), Some(Truncate));
    assert_eq!(mode(after_copy(wal(0, 0), 48 * MIB)), None);
}

#[test]
fn a_file_that_is_slow_to_cut_waits_a_minute_for_a_pause() {
    let after = |wal, seconds, writers_paused| {
        let slow_to_cut_for = Some(Duration::from_secs(seconds));
        mode(AfterBackgroundCopy { wal, file_bytes: 65 * MIB, slow_to_cut_for, writers_paused })
    };
    assert_eq!(after(wal(0, 0), 59, false), None);
    assert_eq!(after(wal(4000, 1), 59, false), Some(Passive));
    assert_eq!(after(wal(0, 0), 59, true), Some(Truncate));
    assert_eq!(after(wal(0, 0), 60, false), Some(Truncate));
}

#[test]
fn a_long_wal_that_grew_during_the_copy_is_copied_again() {
    assert_eq!(mode(after_copy(wal(4000, 1), 0)), Some(Passive));
    assert_eq!(mode(after_copy(wal(4000, 0), 0)), None);
    assert_eq!(mode(after_copy(wal(3999, 1), 0)), None);
}

#[test]
fn nothing_truncates_once_a_shutdown_has_begun() {
    for situation in [
        Asked(Truncate),
        Close { asked: Truncate, prefers_passive: false },
        BeforeVacuum { asked: Truncate, prefers_passive: false },
        routine(false, 0, 0),
        AfterRewrite,
        after_copy(wal(0, 0), 49 * MIB),
    ] {
        assert_eq!([mode(situation), decide(situation, true)], [Some(Truncate), Some(Passive)]);
    }
    assert_eq!(decide(routine(true, 0, 0), true), None);
}
