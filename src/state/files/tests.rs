//! Real files and databases in a scratch home. The locks between processes are tested end to end.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use rusqlite::Connection;

use super::look::{Memory, Purpose, look_if_on};
use super::*;
use crate::hermes::home::Home;
use crate::state::db::Cancel;
use crate::state::history::time::{self, DAY};
use crate::sys::mask::Mask;

const MEMORY: &str = "memories/MEMORY.md";
const JOBS: &str = "cron/jobs.json";

struct Lab {
    home: Home,
    _folder: tempfile::TempDir,
}

impl Lab {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("home")).unwrap();
        let home = Home::at(folder.path().join("home"));
        home.create_dirs().unwrap();
        Self { home, _folder: folder }
    }

    fn path(&self, path: &str) -> PathBuf {
        self.home.root().join(path)
    }

    fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), bytes).unwrap();
    }

    fn read(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.path(path)).ok()
    }

    fn look(&self) -> Index {
        look_now(&self.home).unwrap();
        Store::of(&self.home).index().unwrap()
    }

    fn restore(&self, path: &str, wanted: Wanted) -> Restored {
        restore(&self.home, &plan(&self.home, path, wanted).unwrap()).unwrap()
    }

    fn board(&self, tasks: u32) -> Connection {
        let conn = Connection::open(self.path("kanban.db")).unwrap();
        conn.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE tasks (title)").unwrap();
        for task in 0..tasks {
            conn.execute("INSERT INTO tasks VALUES (?)", [task]).unwrap();
        }
        conn
    }

    /// Makes every version older by this much.
    fn wait(&self, micros: u64) {
        let mut index = self.look();
        for version in index.files.values_mut().flat_map(|versions| &mut versions.0) {
            (version.at, version.seen) = (version.at - micros as i64, version.seen - micros as i64);
        }
        Store::of(&self.home).save(&index).unwrap();
    }

    fn losses(&self) -> Vec<String> {
        let losses = losses(&self.home, &self.look());
        losses.iter().map(|loss| format!("{} {}", loss.path, loss.what)).collect()
    }
}

fn tasks(conn: &Connection) -> u32 {
    conn.query_row("SELECT count(*) FROM tasks", [], |row| row.get(0)).unwrap()
}

#[test]
fn the_settings_choose_the_files_and_credentials_stay_out_unless_named() {
    let lab = Lab::new();
    let paths = "SOUL.md skills/a/SKILL.md skills/a/.env skills/a/.env.example skills/a/x.png \
        skills/a/.git/HEAD skills/a/uv.lock skills/big/SKILL.md .env auth.json pairing/a.json \
        platforms/pairing/b.json platforms/x notes/n logs/l state.db sidecar/sidecar.db \
        sidecar/gates/g.json kanban/boards/b/board.json kanban/boards/b/workspaces/w \
        memories/MEMORY.md.lock profiles/p/SOUL.md";
    paths.split_whitespace().for_each(|path| lab.write(path, "x"));
    lab.write(".env", "\u{feff}export A_KEY=1\r\n# B=2\r\nEMPTY=\r\nQUJD==\r\nC = 'x'\r\n");
    lab.write("scripts/large", vec![1; (1 << 20) + 1]);
    lab.write(
        "sidecar/config.toml",
        "[files]\nmax_file_mb = 1\nexclude = ['*.png', './skills/big/']\n\
         include = ['notes/', 'auth.json', 'platforms', 'sidecar', 'state.db', 'profiles']",
    );
    let index = lab.look();
    let kept = index.files.iter().filter(|(_, it)| it.last_sound().is_some()).map(|it| it.0);
    let expected = "SOUL.md auth.json kanban/boards/b/board.json notes/n platforms/x \
        sidecar/config.toml sidecar/gates/g.json skills/a/.env.example skills/a/SKILL.md \
        skills/a/uv.lock";
    assert_eq!(Vec::from_iter(kept), Vec::from_iter(expected.split_whitespace()));
    let large = index.state("scripts/large");
    assert!(matches!(large, Some(State::LeftOut { cause }) if cause.contains("max_file_mb")));
    assert_eq!(
        serde_json::to_string(&index.credentials).unwrap(),
        r#"{".env":["A_KEY","C"],"pairing":[],"platforms/pairing":[]}"#
    );
    for path in ["/etc", "../x", "~/x", ".", "*.md"] {
        lab.write("sidecar/config.toml", format!("[files]\ninclude = ['{path}']"));
        assert!(crate::config::Config::load(&lab.home).is_err(), "{path}");
    }
}

#[test]
fn a_folder_comes_back_with_its_modes_and_links_and_that_can_be_undone() {
    let lab = Lab::new();
    lab.write("skills/a/old.md", "old");
    lab.write("skills/a/run.sh", "run");
    lab.write("skills/b/SKILL.md", "one");
    fs::set_permissions(lab.path("skills/a/run.sh"), Permissions::from_mode(0o750)).unwrap();
    symlink("run.sh", lab.path("skills/a/link")).unwrap();
    lab.look();
    fs::remove_file(lab.path("skills/a/old.md")).unwrap();
    lab.look();
    fs::remove_dir_all(lab.path("skills/a")).unwrap();
    lab.look();
    lab.write("skills/b/SKILL.md", "two");

    let done = lab.restore("skills", Wanted::Before);
    assert!(done.failures.is_empty());
    let texts = || ["a/link", "a/old.md", "b/SKILL.md"].map(|it| lab.read(&format!("skills/{it}")));
    assert_eq!(texts(), [Some("run".into()), None, Some("two".into())]);
    assert_eq!(lab.path("skills/a/run.sh").metadata().unwrap().permissions().mode() & 0o777, 0o750);
    assert!(lab.path("skills/a/link").is_symlink());

    lab.write("skills/c/SKILL.md", "younger");
    lab.restore("skills", Wanted::At(done.undo_at));
    assert_eq!(texts(), [None, None, Some("two".into())]);
    assert!(lab.path("skills/c/SKILL.md").exists());
    lab.restore("skills/b", Wanted::Before);
    assert_eq!(lab.read("skills/b/SKILL.md").unwrap(), "one");
}

#[test]
fn a_restore_writes_through_no_link_and_over_nothing_that_is_not_kept() {
    let lab = Lab::new();
    ["skills/a/SKILL.md", "SOUL.md", "scripts/x"].iter().for_each(|path| lab.write(path, "ours"));
    lab.write("sidecar/config.toml", "files.max_file_mb = 1");
    lab.look();
    let before = time::now();
    lab.write("../outside/SKILL.md", "theirs");
    fs::remove_dir_all(lab.path("skills/a")).unwrap();
    fs::remove_file(lab.path("SOUL.md")).unwrap();
    symlink(lab.path("../outside"), lab.path("skills/a")).unwrap();
    symlink(lab.path("../outside/SKILL.md"), lab.path("SOUL.md")).unwrap();
    lab.write("scripts/x", vec![b'x'; 2 << 20]);

    let failures = lab.restore("", Wanted::At(before)).failures;
    assert!(failures[0].to_string().ends_with("move it away first"), "{failures:?}");
    assert!(failures[1].to_string().contains("skills/a is a link"), "{failures:?}");
    assert_eq!(lab.read("../outside/SKILL.md").unwrap(), "theirs");
    assert_eq!(lab.read("SOUL.md").unwrap(), "ours");
    assert_eq!(lab.read("scripts/x").unwrap().len(), 2 << 20);
}

#[test]
fn a_sudden_loss_is_noticed_and_ordinary_changes_are_not() {
    let two_jobs = r#"{"jobs": [{}, {}]}"#;
    let many = ["x"; 20].join("\n§\n");
    for (path, before, after, expected) in [
        (JOBS, two_jobs, Some(r#"{"jobs": []}"#), Some("has been emptied")),
        (JOBS, two_jobs, Some(r#"{"jobs": [{"#), Some("is damaged")),
        (JOBS, two_jobs, None, Some("is missing")),
        (JOBS, two_jobs, Some("\u{feff}[{\"a\": \"\t\"}]\r\n"), None),
        (JOBS, r#"{"jobs": [{}]}"#, Some(r#"{"jobs": []}"#), None),
        (JOBS, r#"{"jobs": []}"#, None, None),
        (JOBS, two_jobs, Some(r#"[{"state": "completed", "enabled": false}]"#), None),
        (JOBS, r#"[{"state": "completed"}, {"state": "completed"}]"#, Some("[]"), None),
        (MEMORY, "a\r\n§\r\nb", Some("\n"), Some("has been emptied")),
        (MEMORY, &many, Some("all gone"), Some("has been emptied")),
        (MEMORY, "a\n§\nb", Some("c"), None),
        ("skills/a/SKILL.md", "a", None, None),
    ] {
        let lab = Lab::new();
        lab.write(path, before);
        lab.look();
        after.map_or_else(|| fs::remove_file(lab.path(path)).unwrap(), |it| lab.write(path, it));
        let expected = Vec::from_iter(expected.map(|what| format!("{path} {what}")));
        assert_eq!(lab.losses(), expected, "{before} {after:?}");
        lab.restore(path, Wanted::Before);
        assert_eq!((lab.read(path).unwrap().as_str(), lab.losses()), (before, vec![]));
    }
}

#[test]
fn reading_a_database_leaves_its_files_as_they_are() {
    let lab = Lab::new();
    let (conn, wal) = (lab.board(3), lab.path("kanban.db-wal"));
    let frames = fs::read(&wal).unwrap();
    let items = |index: Index| index.files["kanban.db"].0.last().unwrap().content().unwrap().items;
    assert_eq!((items(lab.look()), fs::read(&wal).unwrap()), (Some(3), frames.clone()));
    drop(conn);
    assert_eq!(lab.look().files["kanban.db"].0.len(), 1, "a checkpoint is no new version");
    assert!(!wal.exists());

    // What a crash and a truncation leave. The WAL is all that there is to salvage.
    lab.write("kanban.db", "");
    lab.write("kanban.db-wal", &frames);
    assert_eq!(lab.losses(), ["kanban.db is damaged"]);
    assert_eq!(fs::read(&wal).unwrap(), frames);
    let aside = lab.restore("kanban.db", Wanted::Before).set_aside;
    assert!(lab.losses().is_empty() && aside.len() == 1);
    assert_eq!(fs::read(crate::sys::files::with_suffix(&aside[0], "-wal")).unwrap(), frames);

    let conn = Connection::open(lab.path("kanban.db")).unwrap();
    conn.execute("DELETE FROM tasks", []).unwrap();
    assert_eq!(lab.losses(), ["kanban.db has been emptied"]);
    let undo_at = lab.restore("kanban.db", Wanted::Before).undo_at;
    assert_eq!(tasks(&conn), 3);
    lab.restore("kanban.db", Wanted::At(undo_at));
    assert_eq!(tasks(&conn), 0);
}

#[test]
fn the_restore_of_a_board_can_be_undone_days_later() {
    let lab = Lab::new();
    let conn = lab.board(2);
    lab.look();
    conn.execute("INSERT INTO tasks VALUES ('new')", []).unwrap();
    let undo_at = lab.restore("kanban.db", Wanted::Before).undo_at;
    conn.execute("UPDATE tasks SET title = 'later'", []).unwrap();
    for _ in 0..3 {
        lab.wait(DAY);
    }
    assert_eq!(tasks(&conn), 2);
    lab.restore("kanban.db", Wanted::At(undo_at - 3 * DAY as i64));
    assert_eq!(tasks(&conn), 3);
}

#[test]
fn without_a_time_an_old_loss_or_a_run_of_a_job_does_not_hide_the_last_mistake() {
    let lab = Lab::new();
    let job = |id, run| {
        format!(r#"{{"id": {id}, "last_run_at": {run}, "repeat": {{"completed": {run}}}}}"#)
    };
    let jobs = |ids: &[u8], run| {
        format!("[{}]", Vec::from_iter(ids.iter().map(|id| job(*id, run))).join(","))
    };
    lab.write(MEMORY, ["x"; 20].join("\n§\n"));
    lab.write("skills/a/old.md", "old");
    lab.write("skills/a/SKILL.md", "good");
    lab.write(JOBS, jobs(&[1, 2, 3], 0));
    lab.look();
    lab.write(MEMORY, "merged");
    fs::remove_file(lab.path("skills/a/old.md")).unwrap();
    lab.wait(10 * DAY);
    lab.write("skills/a/SKILL.md", "ruined");
    for (run, memory) in [(0, "merged, and more"), (1, "ruined")] {
        lab.write(JOBS, jobs(&[1, 2], run));
        lab.write(MEMORY, memory);
        lab.look();
    }
    for path in ["skills/a", MEMORY, JOBS] {
        lab.restore(path, Wanted::Before);
    }
    let texts = ["skills/a/old.md", "skills/a/SKILL.md", MEMORY, JOBS].map(|it| lab.read(it));
    let expected = [None, Some("good"), Some("merged, and more"), Some(&jobs(&[1, 2, 3], 0))];
    assert_eq!(texts.each_ref().map(Option::as_deref), expected);
}

#[test]
fn a_look_at_an_idle_home_writes_nothing() {
    let (lab, mut memory) = (Lab::new(), Memory::default());
    let _open = lab.board(1);
    lab.write(MEMORY, "a");
    let store = Store::of(&lab.home);
    let mut look = || {
        look_if_on(&lab.home, &mut memory, Purpose::Routine, &Cancel::default()).unwrap();
        (store.bytes(), crate::sys::files::FileId::of(&store.folder().join("index.json.zst")))
    };
    let first = look();
    lab.write(MEMORY, "a");
    assert_eq!(look(), first);
    lab.write(MEMORY, "b");
    assert_ne!(look(), first);
}

/// Expires one file's versions, each a day and a number of items, and returns the days that stay.
fn expired(kind: Kind, versions: &[(f64, Option<u64>)], today: f64, budget: u64) -> Vec<f64> {
    let micros = |day: f64| (day * DAY as f64) as i64;
    let version = |&(day, items): &(f64, Option<u64>)| {
        let sha256 = day.to_string();
        let content = Content { kind, sha256, bytes: 1, mode: 0, items, garbled: false };
        let state = items.map_or(State::Missing, |_| State::Kept(content));
        Version { at: micros(day), seen: micros(day), restored: false, state }
    };
    let mut index = Index::default();
    index.files.insert("x".into(), Versions(versions.iter().map(version).collect()));
    let sizes = index.hashes().into_iter().map(|hash| (hash.to_owned(), 1)).collect();
    retention::expire(&mut index, &sizes, 7 * DAY, budget, micros(today));
    index.versions().map(|it| it.at as f64 / DAY as f64).collect()
}

#[test]
fn age_and_the_limit_never_cost_the_last_good_version() {
    let daily = |items| Vec::from_iter((1..=10).map(|day| (f64::from(day), items)));
    let week = [2., 3., 4., 5., 6., 7., 8., 9., 10.];
    assert_eq!(expired(Kind::File, &daily(Some(5)), 10., 99), week);
    assert_eq!(expired(Kind::File, &daily(Some(5)), 4000., 99), week[1..], "the clock jumped");
    assert_eq!(expired(Kind::File, &daily(Some(5)), 10., 2), [9., 10.]);
    let emptied = [vec![(0., Some(5))], daily(Some(0)), vec![(11., None)]].concat();
    assert_eq!(expired(Kind::File, &emptied, 11., 0), [0., 10., 11.]);

    let busy = [1.25, 1.5, 1.75, 2.5, 2.515625, 2.75, 2.984375, 2.9921875].map(|it| (it, Some(5)));
    assert_eq!(expired(Kind::Database, &busy, 3., 99), [1.75, 2.515625, 2.75, 2.984375, 2.9921875]);
}

#[test]
fn on_a_low_disk_old_versions_give_way_and_the_last_ones_stay() {
    let lab = Lab::new();
    for text in ["a", "b", "c", ""] {
        lab.write(MEMORY, text);
        lab.look();
    }
    while give_up_oldest(&lab.home).unwrap() {}
    assert_eq!(lab.look().files[MEMORY].0.len(), 2);
    lab.restore(MEMORY, Wanted::Before);
    assert_eq!(lab.read(MEMORY).unwrap(), "c");
}

#[test]
fn the_store_outlives_damage_to_itself_and_a_newer_one_is_left_alone() {
    let lab = Lab::new();
    lab.write(MEMORY, "a");
    let (index, store) = (lab.look(), Store::of(&lab.home));
    let content = index.versions().find_map(Version::content).unwrap();
    lab.write("sidecar/backups/files/index.json.zst", "garbage");
    lab.write(&format!("sidecar/backups/files/contents/{}.zst", content.sha256), "garbage");
    assert_eq!((&lab.look(), &store.read(content).unwrap()[..]), (&index, &b"a"[..]));

    for (json, expected) in [
        (r#"{"format": 2}"#, "newer"),
        (r#"{"format": 1, "credentials": {}, "files": {"../x": []}}"#, "outside the home"),
    ] {
        let packed = zstd::encode_all(json.as_bytes(), 1).unwrap();
        for name in ["index", "index-copy"] {
            lab.write(&format!("sidecar/backups/files/{name}.json.zst"), &packed);
        }
        assert!(look_now(&lab.home).unwrap_err().to_string().contains(expected));
        assert!(failure(&lab.home).unwrap().contains(expected) && store.read(content).is_ok());
    }
}

#[test]
fn format_1_reads_and_is_written_the_same() {
    let json = r#"{"files":{"a":[{"at":1,"seen":2,"state":"kept","kind":"database","sha256":"ab","bytes":3,"mode":384,"items":4},{"at":5,"seen":5,"state":"kept","kind":"file","sha256":"cd","bytes":3,"mode":384,"garbled":true},{"at":6,"seen":6,"restored":true,"state":"kept","kind":"link","sha256":"ef","bytes":3,"mode":511},{"at":7,"seen":7,"state":"missing"},{"at":8,"seen":8,"state":"damaged"},{"at":9,"seen":9,"state":"left_out","cause":"x"},{"at":10,"seen":10,"state":"excluded"}]},"credentials":{".env":["A"]}}"#;
    let index: Index = serde_json::from_str(json).unwrap();
    assert_eq!(serde_json::to_string(&index).unwrap(), json);
}

#[test]
fn a_secret_is_masked_in_every_version_and_in_the_files_themselves() {
    const SECRET: &str = "sk0123456789abcdef";
    let (lab, mask) = (Lab::new(), Mask::of_all(&[SECRET.into()]));
    let conn = lab.board(1);
    conn.execute_batch("CREATE INDEX titles ON tasks(title); CREATE VIRTUAL TABLE f USING fts5(t)")
        .unwrap();
    // At each place in a page, so that some are split between two.
    let long = format!("{SECRET} ").repeat(2000);
    conn.execute("INSERT INTO tasks VALUES (?)", [&long]).unwrap();
    conn.execute("INSERT INTO f VALUES (?)", [SECRET]).unwrap();
    lab.write(MEMORY, format!("old {SECRET}"));
    lab.write("SOUL.md", SECRET);
    lab.look();
    let before = time::now();
    lab.write(MEMORY, format!("new {SECRET}"));
    lab.write("SOUL.md", "clean");
    let found = find_text(&lab.home, &mask).unwrap();
    let found = Vec::from_iter(found.iter().map(|it| (&*it.path, it.versions, it.is_present)));
    assert_eq!(found, [("SOUL.md", 1, false), ("kanban.db", 1, true), (MEMORY, 2, true)]);

    assert_eq!(mask_text(&lab.home, &mask).unwrap(), Default::default());
    assert_eq!(find_text(&lab.home, &mask).unwrap(), []);
    let stored = fs::read_dir(Store::of(&lab.home).folder().join("contents")).unwrap();
    for bytes in stored.map(|entry| fs::read(entry.unwrap().path()).unwrap()) {
        assert!(!mask.finds(&zstd::decode_all(&bytes[..]).unwrap()));
    }
    assert_eq!(lab.read(MEMORY).unwrap(), "new ******************");
    assert!(lab.restore("", Wanted::At(before)).failures.is_empty());
    assert_eq!(lab.read(MEMORY).unwrap(), "old ******************");
    let title: String = conn.query_row("SELECT max(title) FROM tasks", [], |it| it.get(0)).unwrap();
    assert_eq!(title, long.replace(SECRET, "******************"));

    lab.write("config.yaml", format!("api_key: {SECRET}"));
    assert_eq!(mask_text(&lab.home, &mask).unwrap().in_use, ["config.yaml"]);
    assert!(lab.read("config.yaml").unwrap().contains(SECRET));
    assert_eq!(lab.look().files["config.yaml"].0.len(), 1, "no version that it never had");
    lab.write("config.yaml", "api_key: another");
    assert_eq!(mask_text(&lab.home, &mask).unwrap(), Default::default());
    assert_eq!(find_text(&lab.home, &mask).unwrap(), []);
}
