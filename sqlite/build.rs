//! Compiles the SQLite source that `libsqlite3-sys` bundles, with our options.

use std::env;
use std::path::PathBuf;

const OPTIONS: &[&str] = &[
    // What the SQLite of a Python has, so that a statement means the same on both.
    "SQLITE_ENABLE_COLUMN_METADATA",
    "SQLITE_ENABLE_DBSTAT_VTAB",
    "SQLITE_ENABLE_FTS3",
    "SQLITE_ENABLE_FTS3_PARENTHESIS",
    "SQLITE_ENABLE_FTS5",
    "SQLITE_ENABLE_MATH_FUNCTIONS",
    "SQLITE_ENABLE_RTREE",
    "SQLITE_ENABLE_STAT4",
    "SQLITE_SOUNDEX",
    "SQLITE_USE_URI",
    // Hermes makes `IN (?, ...)` lists of any length, and Debian's SQLite takes this many.
    "SQLITE_MAX_VARIABLE_NUMBER=250000",
    // For recording the row changes of each commit.
    "SQLITE_ENABLE_PREUPDATE_HOOK",
    // Misuse of the C API gives an error, not a crash.
    "SQLITE_ENABLE_API_ARMOR",
    // A statement's undo journal stays in memory up to here, and not only to 64 KiB, which every
    // other message passes. It moves to a file in one write, and one write takes under 128 KiB.
    "SQLITE_STMTJRNL_SPILL=131000",
    // Counting memory takes one lock for all threads on every allocation.
    "SQLITE_DEFAULT_MEMSTATUS=0",
    "SQLITE_THREADSAFE=1",
    "HAVE_ISNAN",
    "HAVE_LOCALTIME_R",
    "HAVE_USLEEP=1",
];

fn main() {
    let bundle = env::var_os("DEP_SQLITE3_INCLUDE").expect("libsqlite3-sys names its source");
    let source = PathBuf::from(bundle).join("sqlite3.c");
    println!("cargo::rerun-if-changed={}", source.display());

    let mut build = cc::Build::new();
    build.file(source).warnings(false).link_lib_modifier("+whole-archive");
    for option in OPTIONS {
        build.flag(format!("-D{option}"));
    }
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        build.flag("-DHAVE_FDATASYNC=1");
    }
    build.compile("hermes_sidecar_sqlite");
}
