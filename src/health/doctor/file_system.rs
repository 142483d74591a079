//! Whether state.db lies on a file system where SQLite's WAL mode is unsafe.
//!
//! WAL needs shared memory and locks that every user of the file agrees on. Network and
//! host-to-guest file systems cannot promise them.

use std::path::Path;

use super::Finding;
use crate::hermes::home::Home;

const CHECK: &str = "file_system";
const UNSAFE: &[&str] = &[
    "9p",
    "afpfs",
    "afs",
    "ceph",
    "cifs",
    "davfs",
    "drvfs",
    "fakeowner",
    "glusterfs",
    "gpfs",
    "lustre",
    "nfs",
    "nfs4",
    "prl_fs",
    "smb3",
    "smbfs",
    "vboxsf",
    "virtiofs",
    "webdav",
];
/// FUSE file systems that only put a layer over a local disk.
const LOCAL_FUSE: &[&str] = &["fuse-overlayfs", "gocryptfs", "encfs", "bindfs", "zfs"];

pub fn check(home: &Home) -> Finding {
    let db = crate::sys::files::companion(&home.state_db(), "");
    let mounts = std::fs::read("/proc/self/mounts").unwrap_or_default();
    judge(&String::from_utf8_lossy(&mounts), &db)
}

fn judge(mounts: &str, db: &Path) -> Finding {
    let Some(kind) = kind_at(mounts, db) else {
        return Finding::note(
            CHECK,
            "not checked on this system",
            "Keep the home on a local disk.",
        );
    };
    let remote_fuse = kind == "fuse"
        || kind.strip_prefix("fuse.").is_some_and(|name| !LOCAL_FUSE.contains(&name));
    if remote_fuse || UNSAFE.contains(&kind) {
        return Finding::problem(
            CHECK,
            format!("state.db is on {kind}, where SQLite's WAL mode is unsafe"),
            "Stop Hermes, move the home to a local disk and point HERMES_HOME at it. \
             In a container, use a named volume.",
        );
    }
    Finding::ok(CHECK, kind)
}

/// The type of the innermost mount that covers `path`; of two on one point, the later.
fn kind_at<'a>(mounts: &'a str, path: &Path) -> Option<&'a str> {
    let covering = mounts.lines().filter_map(|line| {
        let mut fields = line.split(' ').skip(1);
        let escapes = [("\\040", " "), ("\\011", "\t"), ("\\012", "\n"), ("\\134", "\\")];
        let point = escapes
            .iter()
            .fold(fields.next()?.to_owned(), |point, (code, text)| point.replace(code, text));
        path.starts_with(&point).then_some((point.len(), fields.next()?))
    });
    covering.max_by_key(|&(depth, _)| depth).map(|(_, kind)| kind)
}

#[cfg(test)]
mod tests {
    use super::super::report::Level;
    use super::*;

    const MOUNTS: &str = "\
systemd-1 /home autofs rw 0 0
server:/export /home nfs4 rw,vers=4.2 0 0
/dev/vda / ext4 rw 0 0
/dev/vdb /home/local xfs rw 0 0
C:\\134 /mnt/c 9p rw,aname=drvfs 0 0
me@box: /mnt/my\\040box fuse.sshfs rw 0 0
/vault /mnt/plain fuse.gocryptfs rw 0 0
";

    #[test]
    fn the_innermost_mount_decides() {
        for (home, level, kind) in [
            ("/home/me", Level::Problem, "nfs4"),
            ("/home/local/me", Level::Ok, "xfs"),
            ("/homework", Level::Ok, "ext4"),
            ("/mnt/c/Users/me", Level::Problem, "9p"),
            ("/mnt/my box", Level::Problem, "fuse.sshfs"),
            ("/mnt/plain", Level::Ok, "fuse.gocryptfs"),
        ] {
            let finding = judge(MOUNTS, &Path::new(home).join("state.db"));
            assert_eq!(finding.level, level, "{home}");
            assert!(finding.message.contains(kind), "{home}: {}", finding.message);
        }
        assert_eq!(judge("", Path::new("/state.db")).level, Level::Note);
    }
}
