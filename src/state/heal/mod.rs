//! Healing: what becomes of a `state.db` that shows a sign of damage.

mod diagnosis;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use super::db::{Case, Database, Examiner};
use super::error::{Error, Result};
use diagnosis::{Diagnosis, diagnose};

pub struct Healer {
    db: Arc<Database>,
}

impl Healer {
    /// The file calls on the healer for as long as the result is kept.
    pub fn new(db: Arc<Database>) -> Arc<Self> {
        let healer = Arc::new(Self { db });
        healer.db.file().set_examiner(Arc::downgrade(&healer) as _);
        healer
    }

    fn treat(&self, case: &Case) -> Result<bool> {
        match diagnose(&self.db, case)? {
            _ if case.is_outdated() => return Ok(false),
            Diagnosis::Sound => tracing::info!("state.db is sound"),
            Diagnosis::Replaced => {
                case.discard_wal().map_err(Error::io("remove", &case.wal()))?;
                tracing::warn!("state.db is another sound database now; going on with that");
            }
            Diagnosis::Lost(what) | Diagnosis::Damaged(what) => {
                self.db.damage().record(&what);
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Examiner for Healer {
    fn looks_into_errors(&self) -> bool {
        false
    }

    fn examine(&self, case: &mut Case) -> bool {
        self.treat(case).unwrap_or_else(|error| {
            self.db.damage().record(&format!("{}, and it cannot be checked: {error}", case.sign));
            false
        })
    }
}
