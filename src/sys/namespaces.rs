//! Which processes and files a process sees. Containers that share a home differ in both.

use std::fs;

/// Two processes with the same name for it mean the same by a process id. Empty outside Linux.
pub fn of_pids() -> String {
    name("pid")
}

/// Two processes with the same name for it mean the same by a path. Empty outside Linux.
pub fn of_files() -> String {
    name("mnt")
}

/// Such as `pid:[4026531836]`.
fn name(kind: &str) -> String {
    let link = fs::read_link(format!("/proc/self/ns/{kind}"));
    link.map(|name| name.to_string_lossy().into()).unwrap_or_default()
}
