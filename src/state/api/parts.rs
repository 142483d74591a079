//! The parts of the layer, built from the bottom up. Only this folder sees them all.

use std::sync::Arc;

use crate::hermes::home::Home;
use crate::state::checkpoint::Checkpointer;
use crate::state::db::Database;
use crate::state::maintenance::{Maintenance, Merger};
use crate::state::proxy::Services;
use crate::state::recovery::{Healer, Recovery};
use crate::state::remote::Shipper;
use crate::state::schedule::Schedule;
use crate::state::sidecar_db::SidecarDb;
use crate::state::transcript::Publisher;

pub struct Parts {
    pub db: Arc<Database>,
    pub schedule: Arc<Schedule>,
    pub checkpointer: Arc<Checkpointer>,
    pub recovery: Arc<Recovery>,
    pub shipper: Arc<Shipper>,
    pub proxies: Arc<Services>,
    pub sidecar_db: SidecarDb,
    pub transcripts: Publisher,
    _healer: Arc<Healer>,
}

impl Parts {
    /// Also gives the maintenance, which needs a thread.
    pub fn new(home: Home) -> (Arc<Self>, Maintenance) {
        let (db, schedule) = (Database::new(home.clone()), Arc::<Schedule>::default());
        let checkpointer = Checkpointer::new(db.clone(), schedule.clone());
        let recovery = Recovery::new(db.clone(), checkpointer.clone());
        let history = &recovery.history;
        let merger =
            Merger::new(db.clone(), schedule.clone(), checkpointer.clone(), history.clone());
        let maintenance =
            Maintenance::new(db.clone(), schedule.clone(), checkpointer.clone(), merger.clone());
        let proxies = Services::new(
            db.clone(),
            schedule.clone(),
            checkpointer.clone(),
            merger,
            recovery.clone(),
        );
        let transcripts = Publisher::new(home.cache_dir().join("transcripts"));
        let sidecar_db = SidecarDb::new(home);
        let parts = Self {
            _healer: Healer::new(recovery.clone()),
            shipper: Shipper::new(db.clone(), history.clone()),
            db,
            schedule,
            checkpointer,
            recovery,
            proxies,
            sidecar_db,
            transcripts,
        };
        (Arc::new(parts), maintenance)
    }
}
