//! The copy of the history that is kept off the machine, in a restic repository.
//!
//! A *shipment* is one restic snapshot of the history's files, with the versions of the home's
//! other files in `files/`. None changes once it is closed, so restic sends only what is
//! new. No writer ever waits for any of this.

mod choice;
mod fetch;
mod profiles;
mod receipt;
mod restic;
mod ssh_agent;

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};

pub use choice::{Choice, Shipment};
pub use fetch::{Fetched, Repository};
pub use profiles::{has_repository, missing_files};
pub use ssh_agent::share_ssh_agent;

use super::db::{Cancel, Database, Phase};
use super::error::{Error, Result};
use super::files::Store;
use super::history::{Extent, Frozen, History, age_beyond, time};
use super::recovery::unmended_loss;
use crate::hermes::contents::deleted_profiles;
use crate::hermes::home::{Home, ROOT_PROFILE};
use crate::hermes::schema::MESSAGES;
use crate::sys::files;
use crate::sys::sync::{lock, try_lock};
use crate::sys::ticker::Ticker;
use receipt::Receipt;
use restic::Restic;

/// The time between shipments. It is below the daemon's idle time, so that the last commit goes too.
const INTERVAL: Duration = Duration::from_secs(240);
/// How often the thread looks for something to ship, and for a repository in the settings.
const LOOK_INTERVAL: Duration = Duration::from_secs(5);
const UNSET_INTERVAL: Duration = Duration::from_secs(120);
/// By itself, restic tries an absent repository for a quarter of an hour.
const PROBE_LIMIT: Duration = Duration::from_secs(30);
const SHIPMENT_LIMIT: Duration = Duration::from_secs(12 * 3600);

/// How often a root looks for profiles that have something to ship.
const DORMANT_INTERVAL: Duration = Duration::from_secs(3600);

/// The restic tag that every shipment has. The others end in a value.
const TAG: &str = "hermes-sidecar";
const PROFILE_TAG: &str = "profile=";
/// The highest id that a message has had, and how many files are kept.
const LAST_MESSAGE_TAG: &str = "last-message=";
const FILES_TAG: &str = "files=";
/// The time up to which it has every commit, in microseconds since 1970.
const AS_OF_TAG: &str = "as-of=";
/// The time of the oldest moment of its history, if it has one.
const SINCE_TAG: &str = "since=";
/// It has this while a loss of messages is not mended.
const LOSS_TAG: &str = "after-a-loss";
/// One for each other profile that the machine had.
const BESIDE_TAG: &str = "beside=";
/// A root has one for each profile that was deleted.
const DELETED_TAG: &str = "deleted-profile=";

/// How the copy off the machine stands.
#[derive(Debug, Serialize, Deserialize)]
pub struct Shipping {
    /// RFC 3339; `None` if nothing has been shipped yet.
    pub shipped_at: Option<String>,
    /// The age of the oldest commit or version that it lacks; 0 if it has all.
    pub lag_seconds: u64,
    /// Why the latest try failed.
    pub error: Option<String>,
}

/// `None` if no repository is set.
fn receipt(home: &Home) -> Option<Receipt> {
    Some(Receipt::load(home, &Restic::configured(home, &profiles::settings(home))?))
}

/// Why the latest shipment failed, for `status`.
pub fn warning(home: &Home) -> Option<String> {
    Some(format!("the copy off the machine is behind: {}", receipt(home)?.error?))
}

/// Since when every try has failed, if the latest did.
pub fn failing_since(home: &Home) -> Option<SystemTime> {
    humantime::parse_rfc3339(&receipt(home)?.failing_since?).ok()
}

/// `None` if no repository is set; otherwise the time of its last shipment, if it has had one.
pub fn last_shipment(home: &Home) -> Option<Option<String>> {
    Some(receipt(home)?.shipped.map(|(_, at)| at))
}

/// Notes that the home's settings came back with this shipment. Their repository has then existed,
/// so the daemon makes no new one in its place, as on a disk that is not mounted yet.
pub fn note_restored(home: &Home, from: &Shipment) -> Result<()> {
    let Some(mut receipt) = receipt(home).filter(|it| it.shipped.is_none()) else { return Ok(()) };
    receipt.shipped = Some((None, time::text(from.at())));
    receipt.save(home)
}

pub struct Shipper {
    db: Arc<Database>,
    history: Arc<History>,
    ticker: Ticker,
    /// Held during a shipment.
    shipping: Mutex<()>,
}

impl Shipper {
    pub fn new(db: Arc<Database>, history: Arc<History>) -> Arc<Self> {
        Arc::new(Self { db, history, ticker: Ticker::default(), shipping: Mutex::default() })
    }

    /// Ships whenever there is something new and the interval has passed, until it is stopped.
    pub fn run(&self) {
        let (mut last_try, mut last_round) = (None::<Instant>, None::<Instant>);
        let mut interval = LOOK_INTERVAL;
        while self.ticker.sleep(interval) {
            let is_set = self.restic().is_some();
            // A failure is on the receipt and in the log.
            if last_try.is_none_or(|at| at.elapsed() >= INTERVAL)
                && !matches!(self.ship(), Ok(false))
            {
                last_try = Some(Instant::now());
            }
            if last_round.is_none_or(|at| at.elapsed() >= DORMANT_INTERVAL)
                && receipt(self.db.home()).is_some_and(|it| it.is_good())
            {
                profiles::ship_dormant(self.db.home(), &self.ticker);
                last_round = Some(Instant::now());
            }
            interval = if is_set { LOOK_INTERVAL } else { UNSET_INTERVAL };
        }
    }

    pub fn stop(&self) {
        self.ticker.stop();
    }

    pub fn is_shipping(&self) -> bool {
        try_lock(&self.shipping).is_none()
    }

    fn restic(&self) -> Option<Restic> {
        Restic::configured(self.db.home(), &profiles::settings(self.db.home()))
    }

    /// Ships now. False if there is no repository, or nothing that it lacks.
    pub fn ship(&self) -> Result<bool> {
        let Some(restic) = self.restic() else { return Ok(false) };
        let _alone = lock(&self.shipping);
        let mut receipt = Receipt::load(self.db.home(), &restic);
        let (extent, kept) = (Extent::of(&self.history), Store::of(self.db.home()).revision());
        let awaits_base = extent.is_none() && files::size(self.db.file().path()) > 0;
        let is_shipped = (extent, kept) == (receipt.extent(), receipt.files);
        let sent = if !self.db.config().history.enabled {
            Err(Error::Invalid("it is a copy of the history, which is turned off".into()))
        } else if awaits_base || (is_shipped && receipt.error.is_none()) {
            return Ok(false);
        } else {
            self.send(&restic, receipt.shipped.is_none())
        };
        let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        match &sent {
            Ok((extent, kept)) => {
                (receipt.shipped, receipt.files) = (Some((*extent, now)), *kept);
                (receipt.error, receipt.failing_since) = (None, None);
            }
            Err(Error::ShuttingDown) => {}
            Err(error) => {
                tracing::warn!(%error, "cannot ship the history");
                receipt.error = Some(error.to_string());
                receipt.failing_since.get_or_insert(now);
            }
        }
        receipt.save(self.db.home()).and(sent).map(|_| true)
    }

    /// Returns how far the history went, and the revision of the kept files.
    fn send(&self, restic: &Restic, is_first: bool) -> Result<(Option<Extent>, Option<u64>)> {
        let home = self.db.home();
        let run = |folder: &Path, arguments: &[&str], limit: Duration| {
            let (lifecycle, began) = (self.db.lifecycle().clone(), Instant::now());
            let is_over = move || lifecycle.reached(Phase::Draining) || began.elapsed() > limit;
            let result = restic.run(folder, arguments, &Cancel::when(is_over));
            result.map_err(
                |error| if self.db.is_shutting_down() { Error::ShuttingDown } else { error },
            )
        };
        let briefly = |arguments: &[&str]| run(home.root(), arguments, PROBE_LIMIT);
        let probe = || briefly(&["cat", "config", "--no-lock"]);
        match probe() {
            // Only at first: a repository that goes missing later may be on an unplugged disk.
            Err(error) if is_first && !self.db.is_shutting_down() => {
                let (_turn, may_create) = profiles::turn_to_create(home, restic);
                // Another profile may have made it meanwhile.
                let is_made = may_create && briefly(&["init"]).is_ok();
                (is_made || probe().is_ok()).then_some(()).ok_or(error)?
            }
            other => other.map(drop)?,
        };
        let (as_of, frozen) = (time::now(), Frozen::new(&self.history)?);
        let kept = Store::of(home).link_into(frozen.folder())?;
        let mut tags = vec![
            TAG.to_owned(),
            format!("{PROFILE_TAG}{}", home.profile().unwrap_or(ROOT_PROFILE.into())),
            format!("{LAST_MESSAGE_TAG}{}", frozen.counters.get(MESSAGES).unwrap_or(&0)),
            format!("{FILES_TAG}{}", kept.index().map_or(0, |index| index.files.len())),
            format!("{AS_OF_TAG}{as_of}"),
        ];
        tags.extend(frozen.since.map(|since| format!("{SINCE_TAG}{since}")));
        tags.extend(unmended_loss(home).map(|_| LOSS_TAG.into()));
        let others = home.with_relatives().into_iter().skip(1).filter_map(|it| it.profile());
        tags.extend(others.map(|name| format!("{BESIDE_TAG}{name}")));
        tags.extend(deleted_profiles(home).map(|name| format!("{DELETED_TAG}{name}")));
        let tags = tags.join(",");
        // The files are new hard links each time, which changes their ctime.
        let arguments = ["backup", "--quiet", "--ignore-ctime", "--tag", &tags, "."];
        let back_up = || run(frozen.folder(), &arguments, SHIPMENT_LIMIT);
        match back_up() {
            // `unlock` removes only the locks of a restic that has ended.
            Err(error) if restic::is_locked_out(&error) => {
                briefly(&["unlock"]).and_then(|_| back_up())?
            }
            other => other?,
        };
        Ok((frozen.extent, kept.revision()))
    }

    /// `None` if no repository is set.
    pub fn report(&self) -> Result<Option<Shipping>> {
        let Some(restic) = self.restic() else { return Ok(None) };
        let receipt = Receipt::load(self.db.home(), &restic);
        let lag =
            age_beyond(&self.history, receipt.extent())?.max(receipt.files_lag(self.db.home()));
        Ok(Some(Shipping {
            lag_seconds: lag.as_secs_f64().ceil() as u64,
            shipped_at: receipt.shipped.map(|(_, at)| at),
            error: receipt.error,
        }))
    }
}
