//! What became of a home's shipments. It outlives the daemon.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::restic::Restic;
use crate::hermes::home::Home;
use crate::state::error::{Error, Result};
use crate::state::files::Store;
use crate::state::history::{Extent, time};
use crate::sys::files;

#[derive(Default, Serialize, Deserialize)]
pub struct Receipt {
    repository: u64,
    /// How far the history went in the last shipment, and when that was.
    pub shipped: Option<(Option<Extent>, String)>,
    /// The revision of the kept files in it.
    pub files: Option<u64>,
    pub error: Option<String>,
    /// When the first try after the last shipment failed, in RFC 3339.
    pub failing_since: Option<String>,
}

impl Receipt {
    fn path(home: &Home) -> PathBuf {
        home.cache_dir().join("shipped.json")
    }

    /// The receipt for this repository; a blank one if the last was for another.
    pub fn load(home: &Home, restic: &Restic) -> Self {
        let repository = restic.fingerprint();
        let stored = std::fs::read(Self::path(home)).ok();
        let stored = stored.and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok());
        stored
            .filter(|it| it.repository == repository)
            .unwrap_or(Self { repository, ..Self::default() })
    }

    pub fn save(&self, home: &Home) -> Result<()> {
        let (path, bytes) = (Self::path(home), serde_json::to_vec(self).expect("it is plain data"));
        files::replace(&path, &bytes, files::PRIVATE).map_err(Error::io("write", &path))
    }

    pub fn extent(&self) -> Option<Extent> {
        self.shipped.as_ref().and_then(|(extent, _)| *extent)
    }

    /// The age of the oldest version of a file that was kept after the last shipment.
    pub fn files_lag(&self, home: &Home) -> Duration {
        let store = Store::of(home);
        if store.revision() == self.files {
            return Duration::ZERO;
        }
        let shipped = self.shipped.as_ref().and_then(|(_, at)| at.parse().ok());
        let (index, shipped) =
            (store.index().unwrap_or_default(), shipped.map_or(0, Timestamp::as_microsecond));
        let oldest = index.versions().map(|it| it.seen).filter(|seen| *seen >= shipped).min();
        Duration::from_micros(oldest.map_or(1, |seen| time::now().abs_diff(seen)))
    }

    /// Whether a shipment has arrived, and none has failed since.
    pub fn is_good(&self) -> bool {
        self.shipped.is_some() && self.error.is_none()
    }
}
