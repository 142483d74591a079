//! Compression-veto leases.

use std::time::Duration;

use rusqlite::{OptionalExtension, Row, params};
use serde::{Deserialize, Serialize};

use super::SidecarDb;
use crate::hermes::clock::now;
use crate::state::error::{Error, Result};

const MAX_TEXT_BYTES: usize = 4096;

/// While a lease is live, its session's automatic compression is skipped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Lease {
    /// Names the lease when it is renewed or released.
    pub id: String,
    /// Hermes's id of the session.
    pub session: String,
    /// Who took it.
    pub holder: String,
    /// Why, for Hermes's log.
    pub reason: String,
    /// In Unix seconds.
    pub taken_at: f64,
    /// In Unix seconds.
    pub expires_at: f64,
}

impl Lease {
    /// The lifetime of a lease unless another is asked for.
    pub const DEFAULT_TTL: Duration = Duration::from_secs(600);
    /// The longest lifetime that can be asked for.
    pub const MAX_TTL: Duration = Duration::from_secs(24 * 3600);

    fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get("id")?,
            session: row.get("session")?,
            holder: row.get("holder")?,
            reason: row.get("reason")?,
            taken_at: row.get("taken_at")?,
            expires_at: row.get("expires_at")?,
        })
    }
}

/// A request for a lease. A holder has one lease per session, so asking again renews it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LeaseRequest {
    /// Hermes's id of the session, which need not exist yet.
    pub session: String,
    /// Who takes it.
    pub holder: String,
    /// Why.
    pub reason: String,
    /// How long it lasts from now.
    pub ttl: Duration,
}

fn expiry(ttl: Duration) -> Result<f64> {
    if ttl.is_zero() || ttl > Lease::MAX_TTL {
        let limit = Lease::MAX_TTL.as_secs();
        return Err(Error::Invalid(format!(
            "a lease lasts more than 0 and at most {limit} seconds, not {}",
            ttl.as_secs()
        )));
    }
    Ok(now() + ttl.as_secs_f64())
}

fn no_such(id: &str) -> Error {
    Error::NotFound(format!("no live lease {id:?}; it may have expired"))
}

impl SidecarDb {
    pub fn take_lease(&self, request: &LeaseRequest) -> Result<Lease> {
        let LeaseRequest { session, holder, reason, ttl } = request;
        if session.is_empty() || holder.is_empty() {
            return Err(Error::Invalid("a lease needs a session and a holder".into()));
        }
        if [session, holder, reason].iter().any(|text| text.len() > MAX_TEXT_BYTES) {
            return Err(Error::Invalid(format!(
                "a lease's session, holder and reason may have {MAX_TEXT_BYTES} bytes each"
            )));
        }
        self.with(|db| {
            let transaction = db.transaction()?;
            transaction.execute("DELETE FROM leases WHERE expires_at <= ?", [now()])?;
            let lease = transaction.query_row(
                "INSERT INTO leases VALUES (lower(hex(randomblob(8))), ?, ?, ?, ?, ?)
                 ON CONFLICT (session, holder) DO UPDATE SET reason = excluded.reason, expires_at = excluded.expires_at
                 RETURNING *",
                params![session, holder, reason, now(), expiry(*ttl)?],
                Lease::read,
            )?;
            transaction.commit()?;
            Ok(lease)
        })
    }

    pub fn renew_lease(&self, id: &str, ttl: Duration) -> Result<Lease> {
        self.with(|db| {
            db.execute(
                "UPDATE leases SET expires_at = ? WHERE id = ? AND expires_at > ?",
                params![expiry(ttl)?, id, now()],
            )?;
            let live = "SELECT * FROM leases WHERE id = ? AND expires_at > ?";
            db.query_row(live, params![id, now()], Lease::read)
                .optional()?
                .ok_or_else(|| no_such(id))
        })
    }

    pub fn release_lease(&self, id: &str) -> Result<()> {
        match self.with(|db| {
            Ok(db.execute(
                "DELETE FROM leases WHERE id = ? AND expires_at > ?",
                params![id, now()],
            )?)
        })? {
            0 => Err(no_such(id)),
            _ => Ok(()),
        }
    }

    /// The live leases, of one session or of all, oldest first.
    pub fn leases(&self, session: Option<&str>) -> Result<Vec<Lease>> {
        self.with(|db| {
            let mut query = db.prepare_cached(
                "SELECT * FROM leases WHERE (?1 IS NULL OR session = ?1) AND expires_at > ?2 ORDER BY taken_at",
            )?;
            Ok(query.query_map(params![session, now()], Lease::read)?.collect::<Result<_, _>>()?)
        })
    }
}
