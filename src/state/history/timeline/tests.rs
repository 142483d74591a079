use super::*;
use crate::state::history::log::Context;

/// A timeline from a sketch with one letter for each record, whose time is ten times its number:
///
/// `B` a base, `c` a commit, `d` a difference, `.` a mark, `_` a record that cannot be read; `o`, `s` and `u` a gap
/// suspected from an outside commit, the schema and unlogged records; `=`, `+` and `!` a comparison
/// of all since the last one or the base, which found the same, logged what differed, or did not.
fn timeline(sketch: &str) -> Timeline {
    with_times(sketch, &Vec::from_iter((1..=sketch.len() as i64).map(|seq| 10 * seq)), 1000)
}

fn with_times(sketch: &str, times: &[i64], now: i64) -> Timeline {
    let (mut bases, mut entries, mut from) = (Vec::new(), Vec::new(), 0);
    for ((seq, letter), &at) in (1..).zip(sketch.chars()).zip(times) {
        let compared = |finding| Event::Compared { from, through: seq - 1, finding };
        let event = match letter {
            'c' => Event::Commit(&[]),
            'd' => Event::Difference(&[]),
            'o' => Event::SuspectedGap(Cause::OutsideCommit),
            's' => Event::SuspectedGap(Cause::Schema),
            'u' => Event::SuspectedGap(Cause::Unlogged),
            '=' => compared(Finding::Same),
            '+' => compared(Finding::Logged),
            '!' => compared(Finding::Unlogged),
            '_' => continue,
            _ => Event::Mark,
        };
        from = if "B=+".contains(letter) { seq } else { from };
        bases.extend(
            (letter == 'B').then(|| Base { moment: Moment { seq, at }, ..Base::default() }),
        );
        entries.push(Entry::from(&Record { seq, at, context: Context::default(), event }));
    }
    let position = Position { last_seq: sketch.len() as u64, ..Position::default() };
    Timeline::new(bases, &entries, position, now)
}

#[test]
fn each_moment_is_exact_approximate_or_out_of_reach() {
    // Under each record: `E` if it restores exactly, `~` if it may lack a change.
    for (sketch, expected, is_complete) in [
        ("cB.cc", " E EE", true),
        ("Bcoc=c", "EE E E", true),
        ("Bcoc+c", "EE ~EE", true),
        ("Bcocd=c", "EE ~ EE", true),
        ("Bcsc+c", "EE  EE", true),
        ("Bcsc=c", "EE E E", true),
        ("Bcuc+c", "EE  EE", true),
        ("Bcoc", "EE ~", false),
        ("Bcsc", "EE  ", false),
        ("Bc_cc", "EE   ", false),
        ("Bc_cBc", "EE  EE", true),
        ("Bcoc!cBc", "EE    EE", true),
        ("Bco!c+", "EE  ~E", true),
        ("Bo+o+oc", "E E E ~", false),
        ("ccc", "   ", false),
    ] {
        let timeline = timeline(sketch);
        let found =
            (1..=sketch.len() as u64).map(|seq| match timeline.moments().any(|it| it.seq == seq) {
                true if timeline.is_exact(seq) => 'E',
                true => '~',
                false => ' ',
            });
        assert_eq!(
            (&*found.collect::<String>(), timeline.is_complete()),
            (expected, is_complete),
            "{sketch}"
        );
    }
}

#[test]
fn a_time_in_a_gap_says_so() {
    for (sketch, at, seq, cause) in [
        ("Bco+c", 20, 2, None),
        ("Bco+c", 25, 2, Some(Cause::OutsideCommit)),
        ("Bco+c", 45, 4, None),
        ("Bco=c", 25, 2, None),
        ("Bcsc+", 25, 2, None),
        ("Bcsc+", 45, 2, Some(Cause::Schema)),
        ("Bcco+", 25, 2, None),
        ("Bc_cB", 45, 2, Some(Cause::Unlogged)),
    ] {
        let timeline = timeline(sketch);
        let moment = timeline.at_or_before(at, 1000).unwrap();
        let gap = timeline.gap_at(moment, at);
        assert_eq!((moment.seq, gap.map(|gap| gap.cause)), (seq, cause), "{sketch} at {at}");
    }
    assert_eq!(timeline("cBc").at_or_before(15, 1000), None);
}

#[test]
fn a_clock_that_jumps_never_gives_a_later_state() {
    for (times, now, at, seq) in [
        // It went back, and has stayed so or been put right.
        ([100, 110, 120, 50, 55], 60, 115, 2),
        ([100, 110, 120, 50, 55], 200, 115, 2),
        ([100, 110, 120, 50, 55], 60, 52, 4),
        ([50, 58, 120, 51, 55], 60, 60, 5),
        // It was once far ahead.
        ([100, 110, 9000, 120, 130], 140, 125, 4),
        ([100, 110, 9000, 120, 130], 140, 115, 2),
        ([100, 110, 9000, 120, 130], 140, 140, 5),
    ] {
        let found = with_times("Bcccc", &times, now).at_or_before(at, now);
        assert_eq!(found.map(|it| it.seq), Some(seq), "{times:?} at {at}, now {now}");
    }
}

#[test]
fn a_jump_of_the_clock_ages_a_base_by_a_day_at_most() {
    for (days, now, age) in
        [([0, 1, 2], 3, 3), ([0, 30, 1], 1, 1), ([0, 1, 1], 31, 2), ([9, 0, 1], 1, 1)]
    {
        let timeline = with_times("Bcc", &days.map(|day| day * DAY as i64), now * DAY as i64);
        assert_eq!(timeline.generations[0].age, age * DAY, "{days:?}");
    }
}

#[test]
fn an_earlier_base_serves_only_across_an_unbroken_log() {
    for (sketch, bases) in
        [("BcBc", vec![3, 1]), ("B_Bc", vec![3]), ("BoBc", vec![3]), ("B_cc", vec![])]
    {
        let timeline = timeline(sketch);
        assert_eq!(Vec::from_iter(timeline.bases_for(4).iter().map(|it| it.moment.seq)), bases);
    }
}
