//! What every part of the state layer shares.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::actor::Signals;
use super::backup::Backups;
use super::file::DatabaseFile;
use super::pool::ReadPool;
use super::queue::Queue;
use super::schedule::Schedule;
use super::stats::Stats;
use super::store::Store;
use super::transcript::Publisher;
use super::wal::Wal;
use crate::config::Config;
use crate::hermes::home::Home;

pub struct Core {
    pub home: Home,
    pub signals: Arc<Signals>,
    pub stats: Arc<Stats>,
    pub file: Arc<DatabaseFile>,
    pub queue: Arc<Queue>,
    pub wal: Wal,
    pub pool: ReadPool,
    pub maintenance: Schedule,
    pub store: Store,
    pub transcripts: Publisher,
    pub backups: Backups,
    /// How the latest client's SQLite makes trigrams; see `sqlite/trigram.rs`.
    pub nul_ends_trigrams: AtomicBool,
}

impl Core {
    pub fn new(home: Home) -> Arc<Self> {
        let (signals, stats) = (Arc::<Signals>::default(), Arc::<Stats>::default());
        let file = DatabaseFile::new(home.state_db(), signals.clone(), stats.clone());
        Arc::new(Self {
            queue: Queue::new(signals.clone(), stats.clone()),
            wal: Wal::default(),
            pool: ReadPool::new(file.clone()),
            maintenance: Schedule::default(),
            store: Store::new(home.clone()),
            transcripts: Publisher::new(home.cache_dir().join("transcripts")),
            backups: Backups::default(),
            nul_ends_trigrams: AtomicBool::new(false),
            home,
            signals,
            stats,
            file,
        })
    }

    /// The settings as they are now; the defaults if the file is bad, which `status` reports.
    pub fn config(&self) -> Config {
        Config::load(&self.home).unwrap_or_default()
    }
}
