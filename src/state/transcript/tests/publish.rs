//! The published file.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use super::*;

fn folder() -> (TempDir, PathBuf) {
    let cache = tempfile::tempdir().unwrap();
    let dir = cache.path().join("transcripts");
    (cache, dir)
}

fn listing(dir: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

#[test]
fn no_reader_sees_a_partial_or_stale_file() {
    const LINES: usize = 2000;
    let (_cache, dir) = folder();
    let publisher = Publisher::new(dir.clone());
    let clock = AtomicUsize::new(0);
    let request = || {
        let asked_at = clock.fetch_add(1, Ordering::SeqCst) + 1;
        let build = || {
            let snapshot = clock.load(Ordering::SeqCst);
            // Slow builds finish after later ones, unless something keeps them in order.
            std::thread::sleep(Duration::from_micros(300 * (snapshot as u64 % 4)));
            Ok(format!("{snapshot}\n").repeat(LINES))
        };
        let text =
            fs::read_to_string(publisher.publish::<TranscriptError>("s", build).unwrap()).unwrap();
        let snapshot: usize = text.lines().next().unwrap().parse().unwrap();
        assert_eq!(text, format!("{snapshot}\n").repeat(LINES));
        assert!(snapshot >= asked_at, "asked at {asked_at}, read {snapshot}");
    };
    std::thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| (0..40).for_each(|_| request()));
        }
        scope.spawn(|| (0..200).for_each(|_| publisher.sweep()));
    });
    assert_eq!(listing(&dir).len(), 1);
}

#[test]
fn a_session_id_never_chooses_the_path() {
    let (cache, dir) = folder();
    let publisher = Publisher::new(dir.clone());
    let outside = cache.path().join("outside").display().to_string();
    let sessions = ["../outside", &outside, "", ".", "a/b", "a_b", "A_B", "\0", &"x".repeat(5000)];
    let paths =
        sessions.map(|id| publisher.publish::<TranscriptError>(id, || Ok(id.to_owned())).unwrap());
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    for (session, path) in sessions.iter().zip(paths) {
        assert_eq!(path.parent().unwrap(), dir);
        assert_eq!(fs::read_to_string(&path).unwrap(), *session);
        assert_eq!(mode(&path), 0o600);
    }
    assert_eq!(mode(&dir), 0o700);
    assert_eq!(listing(cache.path()), [dir]);
}

#[test]
fn a_failed_build_is_an_error_and_not_the_last_file() {
    let (_cache, dir) = folder();
    let publisher = Publisher::new(dir);
    publisher.publish::<TranscriptError>("s", || Ok("old".into())).unwrap();
    let failed = publisher
        .publish::<TranscriptError>("s", || Err(TranscriptError::Unreadable("why".into())));
    assert!(matches!(failed, Err(TranscriptError::Unreadable(_))));
}

#[test]
fn old_and_half_written_files_are_cleared_out() {
    let (_cache, dir) = folder();
    let publish = |publisher: &Publisher, id| {
        publisher.publish::<TranscriptError>(id, || Ok(String::new())).unwrap()
    };
    let killed = Publisher::new(dir.clone());
    let (old, recent) = (publish(&killed, "old"), publish(&killed, "recent"));
    File::open(old).unwrap().set_modified(SystemTime::now() - Duration::from_secs(3700)).unwrap();
    let [left, in_use] = [".tmpAbC123", ".tmpXyZ789"].map(|name| dir.join(name));
    File::create(left).unwrap().set_modified(SystemTime::now() - Duration::from_secs(70)).unwrap();
    File::create(&in_use).unwrap();

    let mut kept = [recent, in_use, publish(&Publisher::new(dir.clone()), "new")];
    kept.sort();
    assert_eq!(listing(&dir), kept);
}
