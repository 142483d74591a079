//! The queue on its own, with writers that have no connection.

use std::thread::{Scope, ScopedJoinHandle};

use rusqlite::ffi::{SQLITE_BUSY, SQLITE_INTERRUPT};

use super::WaitLimit::{IdleTimeout, Timeout};
use super::*;
use crate::state::db::{Cancel, Role};

const LONG: WaitLimit = Timeout(Duration::from_secs(60));

struct TestWriter {
    control: Arc<Control>,
    turn: Mutex<Option<WriteTurn>>,
}

impl Writer for TestWriter {
    fn control(&self) -> &Control {
        &self.control
    }

    fn evict(&self, _: Instant) -> bool {
        lock(&self.turn).take().is_some()
    }
}

fn queue() -> Arc<WriteQueue> {
    WriteQueue::new(Arc::default(), Arc::default())
}

fn writer(queue: &WriteQueue, role: Role) -> Arc<TestWriter> {
    let control = Control::new(&queue.lifecycle, role, Cancel::default());
    Arc::new(TestWriter { control, turn: Mutex::default() })
}

/// Runs `wait` on a thread, and returns once it has joined the queue.
fn join<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    queue: &WriteQueue,
    wait: impl FnOnce() -> T + Send + 'scope,
) -> ScopedJoinHandle<'scope, T> {
    let length = || lock(&queue.state).waiters.len();
    let (before, thread) = (length(), scope.spawn(wait));
    while length() == before && !thread.is_finished() {
        thread::yield_now();
    }
    thread
}

#[test]
fn turns_come_in_arrival_order_and_skip_whoever_left() {
    let (queue, order) = (&queue(), &Mutex::new(Vec::new()));
    let writers: Vec<_> = (0..5).map(|_| writer(queue, Role::Client)).collect();
    let first = queue.wait(&writer(queue, Role::Client), LONG).unwrap();
    thread::scope(|scope| {
        let mut waiting = Vec::new();
        for (number, writer) in writers.iter().enumerate() {
            let wait = move || queue.wait(writer, LONG).map(|_turn| lock(order).push(number));
            waiting.push(join(scope, queue, wait));
        }
        writers[2].control.interrupt();
        assert!(waiting.remove(2).join().unwrap().unwrap_err().is(SQLITE_INTERRUPT));
        assert_eq!(queue.lifecycle.writers_waiting(), 4);
        drop(first);
    });
    assert_eq!(*lock(order), [0, 1, 3, 4]);
    let counts = queue.stats.snapshot().writes;
    assert_eq!((counts.turns, counts.refused, queue.lifecycle.writers_waiting()), (5, 1, 0));
}

#[test]
fn a_wait_ends_with_its_timeout_the_files_replacement_or_a_shutdown() {
    let queue = queue();
    let _held = queue.wait(&writer(&queue, Role::Client), LONG).unwrap();
    let refusal = |writer, limit| queue.wait(&writer, limit).err().unwrap();
    assert!(refusal(writer(&queue, Role::Client), IdleTimeout(Duration::ZERO)).is(SQLITE_BUSY));
    let stale = writer(&queue, Role::Client);
    queue.lifecycle.next_epoch();
    assert!(refusal(stale, LONG).is(SQLITE_BUSY));
    queue.lifecycle.enter(Phase::Draining);
    assert!(matches!(refusal(writer(&queue, Role::Background), LONG), Error::ShuttingDown));
    queue.lifecycle.enter(Phase::Interrupting);
    assert!(matches!(refusal(writer(&queue, Role::Client), LONG), Error::ShuttingDown));
}

#[test]
fn an_idle_holder_is_evicted_for_a_client_but_not_for_maintenance() {
    let mut queue = queue();
    Arc::get_mut(&mut queue).unwrap().idle_holder_limit = Duration::ZERO;
    let holder = writer(&queue, Role::Client);
    *lock(&holder.turn) = queue.wait(&holder, LONG).ok();
    let short = Timeout(Duration::from_millis(5));
    assert!(queue.wait(&writer(&queue, Role::Client), short).is_err(), "it is at work");
    holder.control.set_activity(Activity::Idle(Instant::now()));
    assert!(queue.wait(&writer(&queue, Role::Background), short).is_err());
    assert!(queue.wait(&writer(&queue, Role::Client), short).is_ok());
    assert_eq!(queue.stats.snapshot().writes.evicted, 1);
}

#[test]
fn only_clients_end_a_quiet_spell() {
    let queue = queue();
    drop(queue.wait(&writer(&queue, Role::Background), LONG));
    assert_eq!(queue.quiet_for(), Duration::MAX);
    let turn = queue.wait(&writer(&queue, Role::Client), LONG);
    assert_eq!(queue.quiet_for(), Duration::ZERO);
    drop(turn);
    assert!(queue.quiet_for() < Duration::MAX);
}

#[test]
fn the_deadline_depends_on_what_the_holder_does() {
    let (arrived, seconds) = (Instant::now(), Duration::from_secs);
    let later = arrived + seconds(7);
    for (limit, holder, is_maintenance, expected) in [
        (Timeout(seconds(1)), Activity::Running, false, 1),
        (Timeout(seconds(1)), Activity::Idle(later), false, 1),
        (Timeout(seconds(0)), Activity::Running, true, 5),
        (IdleTimeout(seconds(1)), Activity::Running, false, 600),
        (IdleTimeout(seconds(1)), Activity::Idle(later), false, 8),
        (IdleTimeout(seconds(1)), Activity::Blocked(later), false, 8),
        (IdleTimeout(seconds(0)), Activity::Running, false, 0),
    ] {
        let deadline = limit.deadline(arrived, holder, is_maintenance);
        assert_eq!(deadline - arrived, seconds(expected), "{holder:?}");
    }
}
