//! What the history's files add up to: which moments can be restored, and why others cannot.

use super::log::{Doubt, Event};
use super::store::{Base, Store};
use super::time::Moment;
use crate::state::error::{Error, Result};

/// Why a generation ends before the log does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Doubt(Doubt),
    /// The next record cannot be read, or was never written.
    Hole,
}

impl Stop {
    pub fn cause(self) -> &'static str {
        match self {
            Self::Doubt(doubt) => doubt.cause(),
            Self::Hole => "the log is torn or damaged there, or could not be written",
        }
    }
}

/// A snapshot, and as much of the log as can be applied to it before the next snapshot.
#[derive(Debug)]
pub struct Generation {
    pub base: Base,
    /// The snapshot's moment, and then each commit's.
    pub moments: Vec<Moment>,
    /// The last record that was reached, of any kind.
    pub end: Moment,
    pub stop: Option<Stop>,
    /// Set if it passes a [`Doubt::FileChanged`] that is not settled: the moment before that.
    pub unconfirmed_after: Option<Moment>,
}

impl Generation {
    pub fn last_commit(&self) -> Moment {
        self.moments.last().copied().unwrap_or(self.end)
    }
}

/// Doubts that comparing the database with the log can settle.
#[derive(Clone, Copy, Debug)]
pub struct OpenDoubts {
    /// The first one's record.
    pub from: u64,
}

/// What the newest generation needs, to reach the log's last record for certain.
#[derive(Clone, Copy, Debug)]
pub enum Need {
    Nothing,
    Check(OpenDoubts),
    Snapshot,
}

pub struct Timeline {
    /// Oldest first.
    pub generations: Vec<Generation>,
    pub need: Need,
}

#[derive(Clone, Copy)]
enum Step {
    Commit,
    Doubt(Doubt),
    Mark,
    Check,
}

/// The log without its rows.
#[derive(Default)]
struct Outline {
    steps: Vec<(Moment, Step)>,
    /// The first and last record that each check covers, and its result.
    checks: Vec<(u64, u64, bool)>,
}

impl Timeline {
    /// The generations of `bases`, which are the newest ones, in a log that ends at `last_seq`.
    pub fn read(store: &Store, bases: &[Base], last_seq: u64) -> Result<Self> {
        let Some(oldest) = bases.first() else {
            return Ok(Self { generations: Vec::new(), need: Need::Snapshot });
        };
        let mut outline = Outline::default();
        store.visit(oldest.seq, last_seq, |record| {
            let step = match record.event {
                Event::Commit(_) => Step::Commit,
                Event::Doubt(doubt) => Step::Doubt(doubt),
                Event::Mark => Step::Mark,
                Event::Checked { from, through, agrees } => {
                    outline.checks.push((from, through, agrees));
                    Step::Check
                }
            };
            outline.steps.push((Moment { seq: record.seq, at: record.at }, step));
            Ok(())
        })?;
        let generations = bases.iter().enumerate().map(|(index, base)| {
            let next = bases.get(index + 1);
            outline.generation(base, next.map_or(last_seq, |next| next.seq), next.is_none())
        });
        let need = outline.need(bases.last().unwrap_or(oldest).seq, last_seq);
        Ok(Self { generations: generations.collect(), need })
    }

    pub fn newest(&self) -> Result<&Generation> {
        let none = || Error::NotFound("the history has no snapshot yet".into());
        self.generations.last().ok_or_else(none)
    }

    /// The last moment at or before `at` that can be restored, with its generation's index.
    pub fn at_or_before(&self, at: i64) -> Option<(usize, Moment)> {
        self.generations.iter().enumerate().rev().find_map(|(index, generation)| {
            Some((index, *generation.moments.iter().rfind(|moment| moment.at <= at)?))
        })
    }

    /// The index of the generation that holds `moment`.
    pub fn holding(&self, moment: Moment) -> Option<usize> {
        self.generations.iter().rposition(|it| (it.base.seq..=it.end.seq).contains(&moment.seq))
    }
}

impl Outline {
    fn between(&self, after: u64, through: u64) -> &[(Moment, Step)] {
        let position = |seq| self.steps.partition_point(|(moment, _)| moment.seq <= seq);
        &self.steps[position(after)..position(through.max(after))]
    }

    /// Whether the doubt in this record proved harmless; `None` if it has not been checked.
    fn verdict(&self, seq: u64) -> Option<bool> {
        let check = self.checks.iter().find(|(from, through, _)| (*from..=*through).contains(&seq));
        check.map(|(_, _, agrees)| *agrees)
    }

    fn generation(&self, base: &Base, through: u64, is_newest: bool) -> Generation {
        let mut end = Moment { seq: base.seq, at: base.at };
        let (mut moments, mut stop, mut unconfirmed_after) = (vec![end], None, None);
        for &(moment, step) in self.between(base.seq, through) {
            match step {
                _ if moment.seq != end.seq + 1 => break,
                Step::Commit => moments.push(moment),
                Step::Doubt(doubt) => match self.verdict(moment.seq) {
                    Some(true) => {}
                    // A damaged file cannot be checked, and that is when the log is needed most.
                    None if doubt == Doubt::FileChanged && is_newest => {
                        unconfirmed_after.get_or_insert(end);
                    }
                    _ => {
                        stop = Some(Stop::Doubt(doubt));
                        break;
                    }
                },
                Step::Mark | Step::Check => {}
            }
            // A check says nothing of the database at its own time.
            end = if let Step::Check = step { Moment { at: end.at, ..moment } } else { moment };
        }
        let stop = stop.or((end.seq < through).then_some(Stop::Hole));
        Generation { base: base.clone(), moments, end, stop, unconfirmed_after }
    }

    fn need(&self, base_seq: u64, last_seq: u64) -> Need {
        let steps = self.between(base_seq, last_seq);
        if base_seq + (steps.len() as u64) < last_seq {
            return Need::Snapshot;
        }
        let (mut open, mut committed_since) = (None, false);
        for &(moment, step) in steps {
            match step {
                Step::Doubt(doubt) => match self.verdict(moment.seq) {
                    Some(true) => {}
                    // Two unseen changes could cancel out, and the commits between would be wrong.
                    None if doubt.can_be_checked() && !committed_since => {
                        open.get_or_insert(OpenDoubts { from: moment.seq });
                    }
                    _ => return Need::Snapshot,
                },
                Step::Commit => committed_since = open.is_some(),
                Step::Mark | Step::Check => {}
            }
        }
        open.map_or(Need::Nothing, Need::Check)
    }
}
