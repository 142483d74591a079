//! One method for each [`Call`].

mod archive;

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::{Client, Result};
use crate::state::history::Moment;
use crate::state::recovery::Plan;
use crate::state::{
    CheckpointMode, Checkpointed, Lease, LeaseRequest, PastCall, Progress, Record, RestorePlan,
    Restored, Retention, Snapshot, Status,
};
use crate::wire::frame::{FrameKind, garbled};
use crate::wire::{Call, FailureKind, RecordHead};
use crate::wire::{CatchUp, HistoryReport};

impl Client {
    pub fn status(&mut self) -> Result<Status> {
        self.call(&Call::Status)
    }

    pub fn checkpoint(&mut self, mode: CheckpointMode) -> Result<Checkpointed> {
        self.long_call(&Call::Checkpoint { mode })
    }

    pub fn vacuum(&mut self) -> Result<()> {
        self.long_call(&Call::Vacuum)
    }

    /// A session's transcript; with `as_of`, from when that message was the newest.
    pub fn transcript(&mut self, session: &str, as_of: Option<i64>) -> Result<String> {
        let ((), text) =
            self.exchange(&Call::Transcript { session: session.into(), as_of }, &[], None)?;
        Ok(String::from_utf8(text).map_err(|_| garbled("a transcript that is not UTF-8"))?)
    }

    pub fn publish_transcript(&mut self, session: &str) -> Result<PathBuf> {
        let ((), path) =
            self.exchange(&Call::PublishTranscript { session: session.into() }, &[], None)?;
        Ok(OsString::from_vec(path).into())
    }

    pub fn past_calls(&mut self, session: Option<&str>, limit: usize) -> Result<Vec<PastCall>> {
        self.long_call(&Call::PastCalls { session: session.map(Into::into), limit })
    }

    pub fn take_lease(&mut self, request: LeaseRequest) -> Result<Lease> {
        self.call(&Call::TakeLease(request))
    }

    pub fn renew_lease(&mut self, id: &str, ttl: Duration) -> Result<Lease> {
        self.call(&Call::RenewLease { id: id.into(), ttl })
    }

    pub fn release_lease(&mut self, id: &str) -> Result<()> {
        self.call(&Call::ReleaseLease { id: id.into() })
    }

    pub fn leases(&mut self, session: Option<&str>) -> Result<Vec<Lease>> {
        self.call(&Call::Leases { session: session.map(Into::into) })
    }

    /// Adds a record to a bounded log in `sidecar.db`, and returns its id.
    pub fn append_record(&mut self, log: &str, body: &[u8], keep: Retention) -> Result<i64> {
        Ok(self.exchange(&Call::AppendRecord { log: log.into(), keep }, body, None)?.0)
    }

    /// Like [`Self::append_record`], without waiting to hear whether it was stored.
    pub fn post_record(&mut self, log: &str, body: &[u8], keep: Retention) -> Result<()> {
        self.send(FrameKind::Call, &Call::AppendRecord { log: log.into(), keep }, body)
    }

    /// Up to `limit` records with ids below `before`, newest first.
    pub fn records(&mut self, log: &str, before: Option<i64>, limit: usize) -> Result<Vec<Record>> {
        let (heads, bodies): (Vec<RecordHead>, _) =
            self.exchange(&Call::Records { log: log.into(), before, limit }, &[], None)?;
        let mut rest = &bodies[..];
        let records = heads.into_iter().map(|head| {
            Some(Record { id: head.id, at: head.at, body: rest.split_off(..head.bytes)?.into() })
        });
        Ok(records.collect::<Option<_>>().ok_or_else(|| garbled("records that are cut short"))?)
    }

    pub fn remove_record(&mut self, log: &str, id: i64) -> Result<()> {
        self.call(&Call::RemoveRecord { log: log.into(), id })
    }

    /// What is wrong with `state.db` and its full-text indexes; nothing if it is sound.
    pub fn check_integrity(&mut self) -> Result<Vec<String>> {
        self.long_call(&Call::CheckIntegrity)
    }

    pub fn backup(&mut self, progress: &mut dyn FnMut(Progress)) -> Result<Snapshot> {
        Ok(self.exchange(&Call::Backup, &[], Some(progress))?.0)
    }

    pub fn history(&mut self, catch_up: CatchUp) -> Result<HistoryReport> {
        self.long_call(&Call::History { catch_up })
    }

    pub fn plan_history_restore(&mut self, at: Option<i64>) -> Result<Option<Plan>> {
        self.long_call(&Call::PlanHistoryRestore { at })
    }

    pub fn restore_from_history(
        &mut self,
        moment: Option<Moment>,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Restored> {
        Ok(self.exchange(&Call::RestoreFromHistory { moment }, &[], Some(progress))?.0)
    }

    pub fn plan_restore(&mut self, snapshot: &Path) -> Result<RestorePlan> {
        self.long_call(&Call::PlanRestore { snapshot: snapshot.into() })
    }

    pub fn restore(
        &mut self,
        snapshot: &Path,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Restored> {
        Ok(self.exchange(&Call::Restore { snapshot: snapshot.into() }, &[], Some(progress))?.0)
    }

    /// Gives what asks the daemon, from any thread, to stop the call in hand. The answer still
    /// comes, and no further call can be made.
    pub fn canceller(&self) -> std::io::Result<impl Fn() + Send + use<>> {
        let stream = self.reader.get_ref().try_clone()?;
        Ok(move || _ = stream.shutdown(std::net::Shutdown::Write))
    }

    fn call<T: DeserializeOwned>(&mut self, call: &Call) -> Result<T> {
        Ok(self.exchange(call, &[], None)?.0)
    }

    fn long_call<T: DeserializeOwned>(&mut self, call: &Call) -> Result<T> {
        Ok(self.exchange(call, &[], Some(&mut |_| {}))?.0)
    }

    fn exchange<T: DeserializeOwned>(
        &mut self,
        call: &Call,
        attached: &[u8],
        progress: Option<&mut dyn FnMut(Progress)>,
    ) -> Result<(T, Vec<u8>)> {
        let is_short = progress.is_none();
        self.send(FrameKind::Call, call, attached)?;
        match self.receive(progress) {
            Err(error) if is_short && error.is(FailureKind::ShuttingDown) => {
                let timeout = self.reader.get_ref().read_timeout()?;
                self.wait_for_exit()?;
                *self = Self::connect_or_start(&self.home)?;
                timeout.into_iter().for_each(|timeout| self.set_timeout(timeout));
                self.send(FrameKind::Call, call, attached)?;
                self.receive(None)
            }
            other => other,
        }
    }
}
