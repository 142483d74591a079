//! Replacing a database that SQLite cannot write, while other processes have it open.
//!
//! The files keep their inodes, so nobody is left writing to one that has no name. The locks are
//! SQLite's own, as <https://sqlite.org/walformat.html> gives them.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;

use super::database::WRITE_PATIENCE;
use crate::state::history::time;
use crate::sys::files;

/// The pending, reserved and shared locks of a main file. Users of a WAL always hold the last.
const MAIN_LOCKS: (u32, u32) = (0x4000_0000, 512);
/// The write, checkpoint, recovery and read locks of a `-shm` file.
const WAL_LOCKS: (u32, u32) = (120, 8);
/// Without this start of the `-shm` file, the next reader builds its index of the WAL anew.
const WAL_INDEX_HEADER: usize = 96;
const HEADER: usize = 100;
/// Where the header has its count of changes, its schema's version, and that count again.
const COUNTERS: [usize; 3] = [24, 40, 92];
const JOURNALS: [&str; 2] = ["-wal", "-journal"];

fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).custom_flags(libc::O_NOFOLLOW).open(path)
}

fn try_lock(file: &File, (start, length): (u32, u32)) -> bool {
    let lock = libc::flock {
        l_type: libc::F_WRLCK as _,
        l_whence: libc::SEEK_SET as _,
        l_start: start.into(),
        l_len: length.into(),
        l_pid: 0,
    };
    fcntl(file, FcntlArg::F_SETLK(&lock)).is_ok()
}

/// Copies the damaged database to `aside`, and then writes `bytes` over it.
pub fn overwrite(path: &Path, bytes: &[u8], aside: &Path) -> io::Result<()> {
    let (header, rest) = bytes.split_first_chunk::<HEADER>().ok_or(io::ErrorKind::InvalidData)?;
    // Numbers that no open connection has seen make each read the schema again.
    let (mut header, unseen) = (*header, (time::now() as u32 >> 2).to_be_bytes());
    COUNTERS.iter().for_each(|at| header[*at..][..4].copy_from_slice(&unseen));
    let (main, deadline) = (open(path)?, Instant::now() + WRITE_PATIENCE);
    let shared_memory = loop {
        let shared_memory = open(&files::with_suffix(path, "-shm")).ok();
        // The second keeps out those who open the database meanwhile, too.
        if try_lock(&main, MAIN_LOCKS)
            || shared_memory.as_ref().is_some_and(|file| try_lock(file, WAL_LOCKS))
        {
            break shared_memory;
        }
        if Instant::now() > deadline {
            return Err(io::Error::other("another program keeps a transaction open on it"));
        }
        std::thread::sleep(Duration::from_millis(2));
    };
    let journals = JOURNALS.map(|suffix| (suffix, open(&files::with_suffix(path, suffix)).ok()));
    let journals = journals.iter().filter_map(|(suffix, file)| Some((*suffix, file.as_ref()?)));
    for (suffix, mut file) in journals.clone().chain([("", &main)]) {
        let mut content = Vec::new();
        io::Read::read_to_end(&mut file, &mut content)?;
        if suffix.is_empty() || !content.is_empty() {
            files::replace(&files::with_suffix(aside, suffix), &content, files::PRIVATE)?;
        }
    }
    if let Some(file) = &shared_memory {
        file.write_all_at(&[0; WAL_INDEX_HEADER], 0)?;
    }
    // Until the last write it is no database, so a kill cannot leave a mix that passes for one.
    main.write_all_at(&[0; HEADER], 0)?;
    main.sync_all()?;
    for (_, file) in journals {
        file.set_len(0).and_then(|()| file.sync_all())?;
    }
    main.write_all_at(rest, HEADER as u64)?;
    main.set_len(bytes.len() as u64).and_then(|()| main.sync_all())?;
    main.write_all_at(&header, 0).and_then(|()| main.sync_all())
}

/// Clears the place of a database that has gone. Its WAL would be applied to the next one there.
pub fn move_journals(path: &Path, aside: &Path) -> io::Result<()> {
    for suffix in JOURNALS.into_iter().chain(["-shm"]) {
        let journal = files::with_suffix(path, suffix);
        match journal.symlink_metadata() {
            Ok(about) if about.len() == 0 || suffix == "-shm" => fs::remove_file(journal)?,
            Ok(_) => fs::rename(journal, files::with_suffix(aside, suffix))?,
            Err(_) => {}
        }
    }
    Ok(())
}

/// Removes a database that nobody has open, and whose content is kept.
pub fn remove(path: &Path) -> io::Result<()> {
    let main = open(path)?;
    if !try_lock(&main, MAIN_LOCKS) {
        return Err(io::Error::other("another program has it open"));
    }
    fs::remove_file(path)?;
    for suffix in JOURNALS.into_iter().chain(["-shm"]) {
        let _ = fs::remove_file(files::with_suffix(path, suffix));
    }
    Ok(())
}
