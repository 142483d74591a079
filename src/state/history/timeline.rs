//! What the history's files add up to: which moments can be restored, and where it has gaps.

#[cfg(test)]
mod tests;

use super::base::Base;
use super::log::{Cause, Event, Finding, Record};
use super::recorder::Position;
use super::time::{DAY, Moment};
use crate::state::error::{Error, Result};

/// A record without its rows.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    moment: Moment,
    step: Step,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Commit,
    SuspectedGap(Cause),
    /// It closes the suspected gaps in this many records, which end this many before its own.
    Compared {
        records: u32,
        distance: u32,
        finding: Finding,
    },
    Difference,
    Other,
}

impl From<&Record<'_>> for Entry {
    fn from(record: &Record) -> Self {
        let between = |from: u64, to: u64| to.saturating_sub(from).try_into().unwrap_or(u32::MAX);
        let step = match record.event {
            Event::Commit(_) | Event::Schema(_) => Step::Commit,
            Event::SuspectedGap(cause) => Step::SuspectedGap(cause),
            Event::Compared { finding: Finding::Unlogged, .. } => Step::Other,
            Event::Compared { from, through, finding } => {
                let (records, distance) = (between(from, through), between(through, record.seq));
                Step::Compared { records, distance, finding }
            }
            Event::Difference(_) => Step::Difference,
            Event::Mark => Step::Other,
        };
        Self { moment: Moment { seq: record.seq, at: record.at }, step }
    }
}

/// A base, and as much of the log as can be applied to it before the next base.
#[derive(Debug)]
pub struct Generation {
    pub base: Base,
    /// The base's moment, and then each that can be restored.
    pub moments: Vec<Moment>,
    /// The last record that was reached, of any kind.
    pub end: Moment,
    /// Whether the log leads on to the next base, or to its own last record.
    pub is_unbroken: bool,
    /// The microseconds from the base to now, in which no step of the clock counts as over a day.
    pub age: u64,
}

/// A change that the log lacked for a while, or still may.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gap {
    /// The last record before it, with the earliest time at which the change can have come.
    pub after: Moment,
    pub cause: Cause,
    /// The comparison or the base that brought the change in; `None` until one does.
    pub closed: Option<Moment>,
}

#[derive(Debug, Default)]
pub struct Timeline {
    /// Oldest first.
    pub generations: Vec<Generation>,
    /// Oldest first. A suspicion that proved false is none.
    pub gaps: Vec<Gap>,
}

impl Timeline {
    /// `entries` are the readable records, in order.
    pub fn new(bases: Vec<Base>, entries: &[Entry], position: Position, now: i64) -> Self {
        let (mut timeline, comparisons) = (Self::default(), Comparisons::among(entries));
        let from = |seq| entries.partition_point(|entry| entry.moment.seq <= seq);
        for (index, base) in bases.iter().enumerate() {
            let next = bases.get(index + 1).map(|next| next.moment);
            let last_seq = next.map_or(position.last_seq, |next| next.seq).max(base.moment.seq);
            let (start, end) = (from(base.moment.seq), from(last_seq));
            let mut generation = timeline.walk(base, &entries[start..end], &comparisons, next);
            let ends_early = generation.is_unbroken && generation.end.seq < last_seq;
            if ends_early || (generation.is_unbroken && next.is_none() && position.lacks_records) {
                timeline.gaps.push(Gap {
                    after: generation.end,
                    cause: Cause::Unlogged,
                    closed: next,
                });
                generation.is_unbroken = !ends_early;
            }
            let times = entries[start..].iter().map(|entry| entry.moment.at).chain([now]);
            generation.age = elapsed(base.moment.at, times);
            timeline.generations.push(generation);
        }
        timeline
    }

    /// Follows a generation's records, and notes its gaps.
    fn walk(
        &mut self,
        base: &Base,
        entries: &[Entry],
        comparisons: &Comparisons,
        next_base: Option<Moment>,
    ) -> Generation {
        let (mut end, mut is_unbroken) = (base.moment, true);
        let (mut moments, mut unusable_before) = (vec![end], 0);
        for &Entry { moment, step } in entries {
            if moment.seq != end.seq + 1 {
                break;
            }
            match step {
                Step::Commit => moments.extend((moment.seq >= unusable_before).then_some(moment)),
                Step::Compared { .. } if comparisons.logged_rows(moment) => {
                    moments.extend((moment.seq >= unusable_before).then_some(moment));
                }
                Step::SuspectedGap(cause) => match comparisons.closing(moment.seq) {
                    Some((_, Finding::Same)) => {}
                    closing => {
                        let closed = closing.map(|(closed, _)| closed);
                        let after =
                            if cause.is_unseen() { end } else { Moment { at: moment.at, ..end } };
                        self.gaps.push(Gap { after, cause, closed: closed.or(next_base) });
                        if closed.is_none() && next_base.is_some() {
                            is_unbroken = false;
                            break;
                        } else if !cause.is_minor() {
                            unusable_before =
                                unusable_before.max(closed.map_or(u64::MAX, |it| it.seq));
                        }
                    }
                },
                Step::Compared { .. } | Step::Difference | Step::Other => {}
            }
            // These say nothing of the database at their own time.
            let is_late = matches!(step, Step::Compared { .. });
            end = if is_late { Moment { at: end.at, ..moment } } else { moment };
        }
        Generation { base: base.clone(), moments, end, is_unbroken, age: 0 }
    }

    pub fn newest(&self) -> Result<&Generation> {
        self.generations.last().ok_or_else(|| Error::NotFound("the history has no base yet".into()))
    }

    /// The gaps that nothing has closed yet.
    pub fn open_gaps(&self) -> impl Iterator<Item = &Gap> {
        self.gaps.iter().filter(|gap| gap.closed.is_none())
    }

    /// Whether the log leads to its last record, and lacks nothing as far as is known.
    pub fn is_complete(&self) -> bool {
        !self.generations.is_empty() && self.open_gaps().next().is_none()
    }

    /// Every moment that can be restored, in order.
    pub fn moments(&self) -> impl DoubleEndedIterator<Item = Moment> {
        self.generations.iter().flat_map(|generation| generation.moments.iter().copied())
    }

    /// The moment that a user means by the time `at`, when the clock says `now`.
    ///
    /// That is the one whose time is closest before it. But while the clock is behind where it
    /// once was, a time since it went back means the moments since then.
    pub fn at_or_before(&self, at: i64, now: i64) -> Option<Moment> {
        let mut later = i64::MAX;
        let mut since_the_clock_went_back =
            self.moments().rev().take_while(|it| it.at <= std::mem::replace(&mut later, it.at));
        let is_behind = at <= now && self.moments().any(|moment| moment.at > now);
        (since_the_clock_went_back.find(|moment| moment.at <= at).filter(|_| is_behind)).or_else(
            || self.moments().filter(|moment| moment.at <= at).max_by_key(|moment| moment.at),
        )
    }

    /// A gap that may hold a change from before the time `until`, which `moment` lacks.
    pub fn gap_at(&self, moment: Moment, until: i64) -> Option<Gap> {
        let next = self.moments().find(|it| it.seq > moment.seq).map_or(u64::MAX, |it| it.seq);
        self.gaps.iter().copied().find(|Gap { after, closed, .. }| {
            closed.is_none_or(|closed| closed.seq > moment.seq)
                && (after.seq < moment.seq || (after.seq < next && after.at < until))
        })
    }

    /// Whether the log is known to have lacked nothing as of record `seq`.
    pub fn is_exact(&self, seq: u64) -> bool {
        !(self.gaps.iter())
            .any(|gap| gap.after.seq < seq && gap.closed.is_none_or(|it| it.seq > seq))
    }

    /// The bases from which the log leads to record `seq`, nearest first.
    pub fn bases_for(&self, seq: u64) -> Vec<&Base> {
        let holds = |it: &Generation| (it.base.moment.seq..=it.end.seq).contains(&seq);
        let Some(own) = self.generations.iter().rposition(holds) else { return Vec::new() };
        let earlier = self.generations[..own].iter().rev().take_while(|it| it.is_unbroken);
        [&self.generations[own]].into_iter().chain(earlier).map(|it| &it.base).collect()
    }
}

/// The first and last record that each comparison covers, its own moment, and its finding.
struct Comparisons(Vec<(u64, u64, Moment, Finding)>);

impl Comparisons {
    fn among(entries: &[Entry]) -> Self {
        // The healer, or a comparison that was cut short, may have logged what differed already.
        let mut has_difference = false;
        let comparisons = entries.iter().filter_map(|&Entry { moment, step }| {
            has_difference |= matches!(step, Step::Difference);
            let Step::Compared { records, distance, finding } = step else { return None };
            let finding =
                if std::mem::take(&mut has_difference) { Finding::Logged } else { finding };
            let through = moment.seq.saturating_sub(distance.into());
            Some((through.saturating_sub(records.into()), through, moment, finding))
        });
        Self(comparisons.collect())
    }

    fn logged_rows(&self, comparison: Moment) -> bool {
        let found = self.0.binary_search_by_key(&comparison.seq, |(.., at, _)| at.seq);
        found.is_ok_and(|index| self.0[index].3 == Finding::Logged)
    }

    /// The one that closes the suspected gap in record `seq`.
    fn closing(&self, seq: u64) -> Option<(Moment, Finding)> {
        let first = self.0.partition_point(|(_, through, ..)| *through < seq);
        self.0.get(first).filter(|(from, ..)| *from <= seq).map(|&(.., at, finding)| (at, finding))
    }
}

/// A clock that jumps ahead must not make the history look old, so a step counts for a day at most.
fn elapsed(mut last: i64, times: impl Iterator<Item = i64>) -> u64 {
    times
        .map(|at| at.saturating_sub(std::mem::replace(&mut last, at)).clamp(0, DAY as i64) as u64)
        .sum()
}
