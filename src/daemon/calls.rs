//! Answers calls by passing them to the state layer's channel API.

mod archive;

use std::io::{self, BufRead};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use serde::Serialize;

use super::{Reader, Shared};
use crate::state::recovery::{self, Source};
use crate::state::{Cancel, Error, Handle, Pending, Progress};
use crate::sys::sync::lock;
use crate::wire::frame::{self, FrameKind, garbled};
use crate::wire::{self, Answer, Call, CatchUp, HistoryReport, RecordHead};

pub fn serve(shared: &Shared, reader: &mut Reader) -> io::Result<()> {
    let stream = *reader.get_ref();
    wait_for_first_call(shared, reader)?;
    while let Some(frame) = frame::read(reader, frame::BODY_LIMIT)? {
        if frame.kind != FrameKind::Call {
            return Err(garbled("a frame that is not a call"));
        }
        let (call, attached) = wire::decode(frame.body)?;
        // Watching the status must not keep an idle daemon alive.
        let is_use = !matches!(call, Call::Status);
        let progress = |step: Progress| {
            let _ = wire::encode(&step, &[])
                .and_then(|body| frame::write(stream, FrameKind::Progress, frame.number, &body));
        };
        shared.calls.fetch_add(is_use.into(), SeqCst);
        let body = answer(shared, stream, call, attached, progress);
        if is_use {
            *lock(&shared.last_used) = Instant::now();
            shared.calls.fetch_sub(1, SeqCst);
        }
        let body = body?;
        // A client that posts a record does not stay for the answer, and may have sent more.
        let _ = frame::write(stream, FrameKind::Answer, frame.number, &body);
    }
    Ok(())
}

/// The daemon is in use meanwhile. A Hermes that opens state.db itself connects and never calls, to
/// keep the daemon, and so the history, going for as long as it lives.
fn wait_for_first_call(shared: &Shared, reader: &mut Reader) -> io::Result<()> {
    shared.calls.fetch_add(1, SeqCst);
    let has_left = loop {
        match reader.fill_buf() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            outcome => break outcome.map(<[u8]>::is_empty),
        }
    };
    if !matches!(has_left, Ok(false)) {
        *lock(&shared.last_used) = Instant::now();
    }
    shared.calls.fetch_sub(1, SeqCst);
    has_left.map(drop)
}

fn answer(
    shared: &Shared,
    stream: &UnixStream,
    call: Call,
    attached: Vec<u8>,
    progress: impl Fn(Progress),
) -> io::Result<Vec<u8>> {
    let (state, recovery) = (&shared.state, shared.state.recovery());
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
        Call::KeepFiles => direct(recovery.files.look()),
        Call::History { catch_up } => direct(history(state, catch_up)),
        Call::PlanHistoryRestore { at } => direct(recovery::plan(recovery, at)),
        Call::RestoreFromHistory { moment } => {
            let source = moment.map_or(Source::LastCommit, Source::Moment);
            direct(aside(stream, progress, |cancel, progress| {
                recovery::restore(recovery, source, cancel, progress)
            }))
        }
        Call::Archive { call } => direct(aside(stream, progress, |cancel, progress| {
            archive::answer(state, call, cancel, progress)
        })),
        Call::PlanRestore { snapshot } => plain(state.plan_restore(snapshot)),
        Call::Restore { snapshot } => {
            let source = Source::Snapshot(&snapshot);
            direct(aside(stream, progress, |cancel, progress| {
                recovery::restore(recovery, source, cancel, progress)
            }))
        }
    }
}

fn history(state: &Handle, catch_up: CatchUp) -> Result<HistoryReport, Error> {
    let local = recovery::coverage(state.recovery(), catch_up != CatchUp::Nothing)?;
    if catch_up == CatchUp::Remote {
        // A failure is in `status`, and in the report.
        let _ = state.recovery().files.look();
        let _ = state.shipper().ship();
    }
    Ok(HistoryReport { local, remote: state.shipper().report()? })
}

/// Runs `work` on a thread of its own, so that a client that is slow to read its progress does
/// not hold it up, and with it the writers. A client cancels it by closing its end for writing.
fn aside<T: Send>(
    stream: &UnixStream,
    progress: impl Fn(Progress),
    work: impl FnOnce(&Cancel, &dyn Fn(Progress)) -> Result<T, Error> + Send,
) -> Result<T, Error> {
    let stream = stream.try_clone().map_err(|cause| Error::Unavailable(cause.to_string()))?;
    let cancel = Cancel::when(move || {
        poll(&mut [PollFd::new(stream.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO) == Ok(1)
    });
    let (sender, steps) = crossbeam_channel::unbounded();
    let outcome = std::thread::scope(|scope| {
        let cancel = &cancel;
        let worker = scope.spawn(move || work(cancel, &|step| _ = sender.send(step)));
        steps.into_iter().for_each(progress);
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    });
    let was_cancelled = |error: &Error| error.is_interruption() && cancel.is_requested();
    outcome.map_err(|error| if was_cancelled(&error) { Error::Cancelled } else { error })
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
