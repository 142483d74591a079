//! Answers calls by passing them to the state layer's channel API.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use serde::Serialize;

use super::{Reader, Shared};
use crate::state::{Error, Handle, Pending, Progress};
use crate::sys::sync::lock;
use crate::wire::frame::{self, Kind, garbled};
use crate::wire::{self, Answer, Call, CatchUp, HistoryReport, RecordHead};

pub fn serve(shared: &Shared, reader: &mut Reader) -> io::Result<()> {
    let stream = *reader.get_ref();
    while let Some(frame) = frame::read(reader, frame::BODY_LIMIT)? {
        if frame.kind != Kind::Call {
            return Err(garbled("a frame that is not a call"));
        }
        let (call, attached) = wire::decode(frame.body)?;
        // Watching the status must not keep an idle daemon alive.
        let is_use = !matches!(call, Call::Status);
        let progress = |step: Progress| {
            let _ = wire::encode(&step, &[])
                .and_then(|body| frame::write(stream, Kind::Progress, frame.number, &body));
        };
        shared.calls.fetch_add(is_use.into(), SeqCst);
        let body = answer(shared, call, attached, progress);
        if is_use {
            *lock(&shared.last_used) = Instant::now();
            shared.calls.fetch_sub(1, SeqCst);
        }
        let body = body?;
        // A client that posts a record does not stay for the answer, and may have sent more.
        let _ = frame::write(stream, Kind::Answer, frame.number, &body);
    }
    Ok(())
}

fn answer(
    shared: &Shared,
    call: Call,
    attached: Vec<u8>,
    progress: impl Fn(Progress),
) -> io::Result<Vec<u8>> {
    let state = &shared.state;
    match call {
        Call::Status => plain(state.status()),
        Call::Checkpoint { mode } => plain(state.checkpoint(mode)),
        Call::Vacuum => plain(state.vacuum()),
        Call::Interrupt { connection } => {
            lock(&shared.controls).get(&connection).inspect(|(control, _)| control.interrupt());
            encode(Ok(((), Vec::new())))
        }
        Call::Transcript { session, as_of } => {
            encode(state.transcript_as_of(session, as_of).wait().map(|text| ((), text.into())))
        }
        Call::PublishTranscript { session } => encode(
            state
                .publish_transcript(session)
                .wait()
                .map(|path| ((), path.as_os_str().as_bytes().into())),
        ),
        Call::PastCalls { session, limit } => plain(state.past_calls(session, limit)),
        Call::TakeLease(request) => plain(state.take_lease(request)),
        Call::RenewLease { id, ttl } => plain(state.renew_lease(id, ttl)),
        Call::ReleaseLease { id } => plain(state.release_lease(id)),
        Call::Leases { session } => plain(state.leases(session)),
        Call::AppendRecord { log, keep } => plain(state.append_record(log, attached, keep)),
        Call::Records { log, before, limit } => {
            encode(state.records(log, before, limit).wait().map(|records| {
                let heads = records.iter().map(|record| RecordHead {
                    id: record.id,
                    at: record.at,
                    bytes: record.body.len(),
                });
                (
                    heads.collect::<Vec<_>>(),
                    records.into_iter().map(|record| record.body).collect::<Vec<_>>().concat(),
                )
            }))
        }
        Call::RemoveRecord { log, id } => plain(state.remove_record(log, id)),
        Call::CheckIntegrity => plain(state.check_integrity()),
        Call::Backup => {
            let (sender, steps) = crossbeam_channel::unbounded();
            let snapshot = state.backup_with_progress(sender);
            steps.into_iter().for_each(progress);
            plain(snapshot)
        }
        Call::History { catch_up } => direct(history(state, catch_up)),
        Call::PlanHistoryRestore(wanted) => direct(state.history().plan(wanted)),
        Call::RestoreFromHistory(plan) => {
            direct(aside(progress, |progress| state.history().restore(&plan, progress)))
        }
        Call::CheckForgettable { session } => direct(state.history().check_forgettable(&session)),
        Call::Forget { session } => {
            direct(aside(progress, |progress| state.forget(&session, progress)))
        }
        Call::PlanRestore { snapshot } => plain(state.plan_restore(snapshot)),
        Call::Restore { snapshot } => plain(state.restore(snapshot)),
    }
}

fn history(state: &Handle, catch_up: CatchUp) -> Result<HistoryReport, Error> {
    let local = state.history().report(catch_up != CatchUp::Nothing)?;
    if catch_up == CatchUp::Remote {
        // A failure is in the report.
        let _ = state.shipper().ship();
    }
    Ok(HistoryReport { local, remote: state.shipper().report()? })
}

/// Runs `work` on a thread of its own, so that a client that is slow to read its progress does
/// not hold it up, and with it the writers.
fn aside<T: Send>(
    progress: impl Fn(Progress),
    work: impl FnOnce(&dyn Fn(Progress)) -> T + Send,
) -> T {
    let (sender, steps) = crossbeam_channel::unbounded();
    std::thread::scope(|scope| {
        let worker = scope.spawn(move || work(&|step| _ = sender.send(step)));
        steps.into_iter().for_each(progress);
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn plain<T: Serialize>(reply: Pending<T>) -> io::Result<Vec<u8>> {
    direct(reply.wait())
}

fn direct<T: Serialize>(result: Result<T, Error>) -> io::Result<Vec<u8>> {
    encode(result.map(|value| (value, Vec::new())))
}

fn encode<T: Serialize>(reply: Result<(T, Vec<u8>), Error>) -> io::Result<Vec<u8>> {
    match reply {
        Ok((value, attached)) => wire::encode(&Answer::Ok(value), &attached),
        Err(error) => wire::encode(&Answer::<T>::Error(error.into()), &[]),
    }
}
