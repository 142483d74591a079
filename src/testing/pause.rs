//! Points at which a test can hold the process, to land a signal or a fault there.
//!
//! A test arms a point by creating `$HERMES_SIDECAR_PAUSE_DIR/NAME`. The first
//! thread to get there moves that file to `NAME.reached`, which then holds the
//! process id, and waits until the test removes it. If the armed file says
//! `panic`, the thread panics instead. Release builds contain none of this.

pub const ENABLED: bool = cfg!(debug_assertions);

#[cfg(debug_assertions)]
pub fn point(name: &str) {
    use std::fs;

    let Some(folder) = std::env::var_os("HERMES_SIDECAR_PAUSE_DIR") else { return };
    let file = |suffix: &str| std::path::Path::new(&folder).join(format!("{name}{suffix}"));
    let (claimed, reached) = (file(".claimed"), file(".reached"));
    if fs::rename(file(""), &claimed).is_err() {
        return;
    }
    if fs::read(&claimed).is_ok_and(|order| order.starts_with(b"panic")) {
        panic!("a test asked for a panic at {name}");
    }
    let _ = fs::write(&claimed, std::process::id().to_string())
        .and_then(|()| fs::rename(&claimed, &reached));
    while reached.exists() {
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
}

#[cfg(not(debug_assertions))]
#[inline(always)]
pub fn point(_name: &str) {}
