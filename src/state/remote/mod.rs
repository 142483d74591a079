//! The copy of the history that is kept off the machine, in a restic repository.
//!
//! A *shipment* is one restic snapshot of the history's files. Those never change once they are
//! closed, so restic sends only what is new. No writer ever waits for any of this.

mod fetch;
mod restic;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

pub use fetch::fetch;

use super::db::{Cancel, Database, Phase};
use super::error::{Error, Result};
use super::history::{Extent, History};
use crate::config::Config;
use crate::hermes::home::Home;
use crate::sys::alarm::Alarm;
use crate::sys::files;
use crate::sys::sync::{lock, try_lock};
use restic::Restic;

/// The time between shipments. It is below the daemon's idle time, so that the last commit goes too.
const INTERVAL: Duration = Duration::from_secs(240);
/// How often the thread looks for something to ship, and for a repository in the settings.
const LOOK_INTERVAL: Duration = Duration::from_secs(5);
const UNSET_INTERVAL: Duration = Duration::from_secs(120);
/// By itself, restic tries an absent repository for a quarter of an hour.
const PROBE_LIMIT: Duration = Duration::from_secs(30);
const SHIPMENT_LIMIT: Duration = Duration::from_secs(12 * 3600);

/// The restic tags of a shipment: this one, its home's, and one that ends in a message's id.
const TAG: &str = "hermes-sidecar";
const LAST_MESSAGE_TAG: &str = "last-message=";

fn home_tag(home: &Home) -> String {
    format!("profile={}", home.profile().unwrap_or("default".into()))
}

/// How the copy off the machine stands.
#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    /// RFC 3339; `None` if nothing has been shipped yet.
    pub shipped_at: Option<String>,
    /// The age of the oldest commit that it lacks; 0 if it has all.
    pub lag_seconds: u64,
    /// Why the latest try failed.
    pub error: Option<String>,
}

/// What became of the shipments to one repository. It outlives the daemon.
#[derive(Default, Serialize, Deserialize)]
struct Receipt {
    repository: u64,
    shipped: Option<(Extent, String)>,
    error: Option<String>,
}

impl Receipt {
    fn path(home: &Home) -> PathBuf {
        home.cache_dir().join("shipped.json")
    }

    fn load(home: &Home, restic: &Restic) -> Self {
        let repository = restic.fingerprint();
        let stored = std::fs::read(Self::path(home)).ok();
        let stored = stored.and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok());
        stored
            .filter(|it| it.repository == repository)
            .unwrap_or(Self { repository, ..Self::default() })
    }

    fn save(&self, home: &Home) -> Result<()> {
        let (path, bytes) = (Self::path(home), serde_json::to_vec(self).expect("it is plain data"));
        files::replace(&path, &bytes, files::PRIVATE).map_err(Error::io("write", &path))
    }

    fn extent(&self) -> Option<Extent> {
        self.shipped.as_ref().map(|(extent, _)| *extent)
    }
}

/// Why the latest shipment failed, for `status`.
pub fn warning(home: &Home) -> Option<String> {
    let restic = Restic::configured(&Config::load(home).ok()?.backup)?;
    Some(format!("the copy off the machine is behind: {}", Receipt::load(home, &restic).error?))
}

pub struct Shipper {
    db: Arc<Database>,
    history: Arc<History>,
    alarm: Alarm,
    /// Held during a shipment.
    shipping: Mutex<()>,
}

impl Shipper {
    pub fn new(db: Arc<Database>, history: Arc<History>) -> Arc<Self> {
        Arc::new(Self { db, history, alarm: Alarm::default(), shipping: Mutex::default() })
    }

    /// Ships whenever there is something new and the interval has passed, until it is stopped.
    pub fn run(&self) {
        let mut last_try: Option<Instant> = None;
        self.alarm.ring_after(LOOK_INTERVAL);
        while self.alarm.wait() {
            let is_set = self.restic().is_some();
            // A failure is on the receipt and in the log.
            if last_try.is_none_or(|at| at.elapsed() >= INTERVAL)
                && !matches!(self.ship(), Ok(false))
            {
                last_try = Some(Instant::now());
            }
            self.alarm.ring_after(if is_set { LOOK_INTERVAL } else { UNSET_INTERVAL });
        }
    }

    pub fn stop(&self) {
        self.alarm.stop();
    }

    pub fn is_shipping(&self) -> bool {
        try_lock(&self.shipping).is_none()
    }

    fn restic(&self) -> Option<Restic> {
        Restic::configured(&self.db.config().backup)
    }

    /// Ships now. False if there is no repository, or nothing that it lacks.
    pub fn ship(&self) -> Result<bool> {
        let Some(restic) = self.restic() else { return Ok(false) };
        let _alone = lock(&self.shipping);
        let mut receipt = Receipt::load(self.db.home(), &restic);
        let sent = match self.history.extent() {
            _ if !self.db.config().history.enabled => {
                Err(Error::Invalid("it is a copy of the history, which is turned off".into()))
            }
            now if now.is_none() || (now == receipt.extent() && receipt.error.is_none()) => {
                return Ok(false);
            }
            _ => self.send(&restic, receipt.shipped.is_none()),
        };
        match &sent {
            Ok(extent) => {
                let now = humantime::format_rfc3339_seconds(std::time::SystemTime::now());
                (receipt.shipped, receipt.error) = (Some((*extent, now.to_string())), None);
            }
            Err(Error::ShuttingDown) => {}
            Err(error) => {
                tracing::warn!(%error, "cannot ship the history");
                receipt.error = Some(error.to_string());
            }
        }
        receipt.save(self.db.home()).and(sent).map(|_| true)
    }

    fn send(&self, restic: &Restic, is_first: bool) -> Result<Extent> {
        let frozen = self.history.freeze()?;
        let run = |arguments: &[&str], limit: Duration| {
            let (lifecycle, began) = (self.db.lifecycle().clone(), Instant::now());
            let is_over = move || lifecycle.reached(Phase::Draining) || began.elapsed() > limit;
            let result = restic.run(frozen.folder(), arguments, &Cancel::when(is_over));
            result.map_err(
                |error| if self.db.is_shutting_down() { Error::ShuttingDown } else { error },
            )
        };
        match run(&["cat", "config", "--no-lock"], PROBE_LIMIT) {
            // Only at first: a repository that goes missing later may be on an unplugged disk.
            Err(error) if is_first && !self.db.is_shutting_down() => {
                run(&["init"], PROBE_LIMIT).map_err(|_| error)?
            }
            other => other?,
        };
        let (home, last) = (home_tag(self.db.home()), frozen.last_message_id);
        let tags = format!("{TAG},{home},{LAST_MESSAGE_TAG}{last}");
        // The files are new hard links each time, which changes their ctime.
        run(&["backup", "--quiet", "--ignore-ctime", "--tag", &tags, "."], SHIPMENT_LIMIT)?;
        Ok(frozen.extent)
    }

    /// `None` if no repository is set.
    pub fn report(&self) -> Result<Option<Report>> {
        let Some(restic) = self.restic() else { return Ok(None) };
        let receipt = Receipt::load(self.db.home(), &restic);
        Ok(Some(Report {
            lag_seconds: self.history.age_beyond(receipt.extent())?.as_secs_f64().ceil() as u64,
            shipped_at: receipt.shipped.map(|(_, at)| at),
            error: receipt.error,
        }))
    }
}
