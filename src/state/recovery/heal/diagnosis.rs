//! Telling damage from a false alarm, and from a database that the user put in place.

use std::path::Path;

use crate::state::db::{Cancel, Case, Database, Sign};
use crate::state::error::{Error, Result};
use crate::state::history::{History, Schema};
use crate::state::recovery::check_file;
use crate::state::recovery::comparison::Comparison;
use crate::state::sqlite::{self, Access};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Diagnosis {
    /// The main file and its WAL are sound together.
    Sound,
    /// The main file is a sound database, to which the WAL does not belong.
    Replaced,
    /// It passes every check, but is not what was committed, and nothing shows why.
    Unexplained,
    /// Commits are gone, although what is left may pass every check.
    Lost(String),
    /// Some of it is damaged, and the rest is current.
    Damaged(String),
}

/// How the rows of a file that passes its check compare with the history.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rows {
    /// The history cannot tell, or a gap in it accounts for what differs.
    Unknown,
    Same,
    Overwritten,
    Different,
}

/// What can be found out about the files. Most answers are dear, so each is asked for when needed.
pub trait Evidence {
    fn sign(&self) -> &Sign;
    /// "was deleted" or the like, if there is no content.
    fn absence(&self) -> Option<&'static str>;
    /// Whether another process's commits may be in the WAL, and it may add to them at any moment.
    fn is_shared(&self) -> bool;
    fn is_another_database(&self) -> bool;
    fn wal_is_spent(&self) -> bool;
    fn wal_is_broken(&self) -> Result<bool>;
    /// SQLite would replay a spent WAL from its start, over a file that may have changed.
    fn discard_wal(&self) -> Result<()>;
    fn first_problem(&self) -> Result<Option<String>>;
    fn is_sound_without_wal(&self) -> Result<bool>;
    fn rows(&self) -> Result<Rows>;
}

pub fn diagnose(files: &impl Evidence) -> Result<Diagnosis> {
    let sign = files.sign();
    if let Some(what) = files.absence() {
        return Ok(Diagnosis::Lost(format!("state.db {what} while open")));
    }
    if *sign == Sign::SplitWal {
        return Ok(Diagnosis::Lost(sign.to_string()));
    }
    if files.is_another_database() && files.is_sound_without_wal()? {
        return Ok(Diagnosis::Replaced);
    }
    if !files.is_shared() {
        if files.wal_is_spent() {
            files.discard_wal()?;
        } else if files.wal_is_broken()? {
            return Ok(Diagnosis::Lost(Sign::BrokenWal.to_string()));
        }
    }
    let was_written_over = *sign == Sign::WrittenOver;
    Ok(match files.first_problem()? {
        Some(_) if was_written_over && !files.is_shared() && files.is_sound_without_wal()? => {
            Diagnosis::Replaced
        }
        Some(problem) => Diagnosis::Damaged(problem),
        // SQLite's checks miss bytes that were overwritten inside a value. The history does not.
        None => match files.rows()? {
            Rows::Overwritten => Diagnosis::Damaged("text in state.db was overwritten".into()),
            Rows::Different if files.is_shared() => Diagnosis::Sound,
            Rows::Different if was_written_over && files.wal_is_spent() => Diagnosis::Replaced,
            Rows::Different => Diagnosis::Unexplained,
            Rows::Same | Rows::Unknown => Diagnosis::Sound,
        },
    })
}

/// The real files.
pub struct Files<'f> {
    pub db: &'f Database,
    pub history: &'f History,
    pub case: &'f Case,
    pub is_shared: bool,
}

impl Files<'_> {
    fn problem_in(&self, path: &Path) -> Result<Option<String>> {
        Ok(check_file(self.db, path, &Cancel::default())?.into_iter().next())
    }
}

impl Evidence for Files<'_> {
    fn sign(&self) -> &Sign {
        &self.case.sign
    }

    fn absence(&self) -> Option<&'static str> {
        let what = if self.case.path.exists() { "was cut to 0 bytes" } else { "was deleted" };
        self.case.is_missing_or_empty().then_some(what)
    }

    fn is_shared(&self) -> bool {
        self.is_shared
    }

    fn is_another_database(&self) -> bool {
        self.case.is_another_database()
    }

    fn wal_is_spent(&self) -> bool {
        self.case.wal_is_spent()
    }

    fn wal_is_broken(&self) -> Result<bool> {
        self.case.wal_is_broken().map_err(Error::io("read", &self.case.wal()))
    }

    fn discard_wal(&self) -> Result<()> {
        self.case.discard_wal().map_err(Error::io("remove", &self.case.wal()))
    }

    fn first_problem(&self) -> Result<Option<String>> {
        self.problem_in(&self.case.path)
    }

    fn is_sound_without_wal(&self) -> Result<bool> {
        Ok(self.problem_in(sqlite::uri(&self.case.path, "immutable=1").as_ref())?.is_none())
    }

    fn rows(&self) -> Result<Rows> {
        let mut past = self.history.past(&Cancel::default())?;
        let is_usable = past.timeline.newest().is_ok()
            && past.timeline.open_gaps().all(|gap| gap.cause.is_minor());
        if !self.history.is_on() || !is_usable {
            return Ok(Rows::Unknown);
        }
        let (known, conn) =
            (past.fingerprints(past.last_seq())?, sqlite::open(&self.case.path, Access::ReadOnly)?);
        conn.execute_batch("BEGIN")?;
        let differing = if past.timeline.is_complete() { Rows::Different } else { Rows::Unknown };
        if Schema::read(&conn)? != known.schema {
            return Ok(differing);
        }
        let comparison = Comparison::new(&past, &conn, &known)?;
        Ok(match (comparison.overwritten.is_empty(), comparison.differences.is_empty()) {
            (false, _) => Rows::Overwritten,
            (true, true) => Rows::Same,
            (true, false) => differing,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::Diagnosis::{Damaged, Lost, Replaced, Sound, Unexplained};
    use super::*;

    /// The sign, the words that hold of the files, and how the rows compare.
    struct Facts(Sign, &'static str, Rows, Cell<bool>);

    impl Facts {
        fn has(&self, word: &str) -> bool {
            self.1.split(' ').any(|it| it == word)
        }
    }

    impl Evidence for Facts {
        fn sign(&self) -> &Sign {
            &self.0
        }
        fn absence(&self) -> Option<&'static str> {
            self.has("absent").then_some("was deleted")
        }
        fn is_shared(&self) -> bool {
            self.has("shared")
        }
        fn is_another_database(&self) -> bool {
            self.has("other")
        }
        fn wal_is_spent(&self) -> bool {
            self.has("spent")
        }
        fn wal_is_broken(&self) -> Result<bool> {
            Ok(self.has("broken"))
        }
        fn discard_wal(&self) -> Result<()> {
            self.3.set(true);
            Ok(())
        }
        fn first_problem(&self) -> Result<Option<String>> {
            Ok(self.has("fails").then(String::new))
        }
        fn is_sound_without_wal(&self) -> Result<bool> {
            Ok(self.has("sound-alone"))
        }
        fn rows(&self) -> Result<Rows> {
            Ok(self.2)
        }
    }

    #[test]
    fn each_state_of_the_files_has_its_diagnosis() {
        let (error, over) = (|| Sign::Error(String::new()), || Sign::WrittenOver);
        let (lost, damaged) = (|| Lost(String::new()), || Damaged(String::new()));
        for (sign, words, rows, expected) in [
            (Sign::Deleted(None), "absent", Rows::Unknown, lost()),
            (Sign::SplitWal, "shared", Rows::Same, lost()),
            (Sign::BrokenWal, "broken", Rows::Same, lost()),
            (Sign::BrokenWal, "broken spent", Rows::Same, Sound),
            (error(), "broken shared", Rows::Same, Sound),
            (error(), "", Rows::Unknown, Sound),
            (error(), "fails", Rows::Same, damaged()),
            (error(), "fails sound-alone", Rows::Same, damaged()),
            (error(), "spent", Rows::Overwritten, damaged()),
            (error(), "shared spent", Rows::Overwritten, damaged()),
            (error(), "spent", Rows::Different, Unexplained),
            (error(), "shared", Rows::Different, Sound),
            (over(), "other sound-alone", Rows::Different, Replaced),
            (over(), "other fails", Rows::Different, damaged()),
            (over(), "fails sound-alone", Rows::Different, Replaced),
            (over(), "fails sound-alone shared", Rows::Different, damaged()),
            (over(), "spent", Rows::Different, Replaced),
            (over(), "", Rows::Different, Unexplained),
            (over(), "spent", Rows::Same, Sound),
        ] {
            let facts = Facts(sign, words, rows, Cell::new(false));
            let found = diagnose(&facts).unwrap();
            let case = format!("{:?}, {words}, {rows:?}: {found:?}", facts.0);
            assert_eq!(std::mem::discriminant(&found), std::mem::discriminant(&expected), "{case}");
            assert_eq!(facts.3.get(), facts.has("spent") && !facts.has("shared"), "{case}");
        }
    }
}
