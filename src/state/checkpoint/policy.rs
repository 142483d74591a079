//! The checkpoint policy: which mode runs in which situation.
//!
//! | Situation | Mode |
//! |---|---|
//! | A client or a command asks | The one asked for |
//! | On close or before VACUUM, and the hook or `config.toml` says PASSIVE | PASSIVE |
//! | Hermes's routine PASSIVE | None: the background does the same, and holds no write up |
//! | Hermes's routine TRUNCATE, during a backup or with much to copy or free | None: left to the background |
//! | After VACUUM or a restore, which fill the WAL with the whole database | TRUNCATE |
//! | At shutdown, or just before the last close | PASSIVE |
//! | After a commit, if the background has fallen far behind | PASSIVE |
//! | After a commit or a background copy, if the disk is low and the WAL's file is over stock's usual size | TRUNCATE |
//! | After a slice of index merging, if the WAL is long | PASSIVE |
//! | In the background, if there is anything to copy | PASSIVE |
//! | After that copy, if a reader held it back | None |
//! | ...or else if the WAL's file is large | TRUNCATE |
//! | ...but if it is slow to cut, and writers are busy | No TRUNCATE for up to a minute |
//! | ...or else if the WAL is long and has grown again | PASSIVE, with writers held |
//! | Once a shutdown has begun | PASSIVE in place of TRUNCATE |
//!
//! One checkpoint is not decided here. When the last connection closes, SQLite itself copies
//! what is left and removes the WAL; see `db/file`.

#[cfg(test)]
mod tests;

use std::time::Duration;

use crate::state::sqlite::CheckpointMode::{self, Passive, Truncate};

/// Frames not yet copied at which a checkpoint is due: SQLite's own default.
pub const DUE_FRAMES: u32 = 1000;
/// The length at which writers are held for a moment, so that the WAL starts over.
pub const RESTART_FRAMES: u32 = 4000;
/// The length at which the background has fallen behind, and a writer checkpoints by itself.
const OVERDUE_FRAMES: u32 = 10_000;
/// A WAL file that has grown past this is cut back.
pub const LARGE_FILE_BYTES: u64 = 48 << 20;
/// On a disk that is low, the WAL's file takes little more room than that of stock SQLite.
pub const LOW_DISK_FILE_BYTES: u64 = 5 << 20;
/// Cutting a file longer than this would hold writers up, since freeing blocks is slow.
pub const SLOW_TO_CUT_BYTES: u64 = 64 << 20;
/// For how long such a file is reused, unless writers pause.
const LATEST_CUT: Duration = Duration::from_secs(60);

/// How long the WAL is, in frames.
#[derive(Clone, Copy, Debug, Default)]
pub struct WalLength {
    pub frames: u32,
    /// Those of them that the main file does not have yet.
    pub backlog: u32,
    /// A reader kept the last checkpoint from copying much. What piles up behind it is for
    /// the background to copy, and not in a writer's turn.
    pub held_back: bool,
}

/// A moment at which a checkpoint may run, with the facts that decide it.
#[derive(Clone, Copy, Debug)]
pub enum Situation {
    /// A client or a command asks.
    Asked(CheckpointMode),
    /// Hermes asks as it closes the database.
    Close {
        asked: CheckpointMode,
        prefers_passive: bool,
    },
    /// Hermes or the `vacuum` command asks before VACUUM.
    BeforeVacuum {
        asked: CheckpointMode,
        prefers_passive: bool,
    },
    /// Hermes asks after every so many writes, while the latest write waits to return.
    Routine {
        asked: CheckpointMode,
        backup_running: bool,
        wal: WalLength,
        file_bytes: u64,
    },
    /// VACUUM or a restore has rewritten the database.
    AfterRewrite,
    Shutdown,
    /// The last client has left, and the file is about to be closed.
    BeforeLastClose,
    /// A writer has committed, and still has its turn.
    AfterCommit {
        wal: WalLength,
        is_upkeep: bool,
    },
    /// The disk is nearly full, and the WAL's file is over [`LOW_DISK_FILE_BYTES`].
    LowDisk {
        wal: WalLength,
    },
    /// A slice of index merging has committed, and still has its turn.
    AfterMergeSlice {
        wal: WalLength,
    },
    /// The maintenance thread has woken up.
    Background {
        wal: WalLength,
    },
    /// The maintenance thread has copied what it could while writers went on.
    AfterBackgroundCopy {
        wal: WalLength,
        file_bytes: u64,
        /// For how long the file has been over [`SLOW_TO_CUT_BYTES`], if it is.
        slow_to_cut_for: Option<Duration>,
        writers_paused: bool,
    },
}

/// The mode to run, or `None` for no checkpoint now.
pub fn decide(situation: Situation, shutting_down: bool) -> Option<CheckpointMode> {
    let mode = match situation {
        Situation::Asked(asked) => Some(asked),
        Situation::Close { asked, prefers_passive }
        | Situation::BeforeVacuum { asked, prefers_passive } => {
            Some(if prefers_passive { Passive } else { asked })
        }
        Situation::Routine { asked: Passive, .. } => None,
        Situation::Routine { asked, backup_running, wal, file_bytes } => {
            let would_be_long =
                backup_running || wal.backlog >= RESTART_FRAMES || file_bytes > SLOW_TO_CUT_BYTES;
            (!would_be_long).then_some(asked)
        }
        Situation::AfterRewrite => Some(Truncate),
        Situation::Shutdown | Situation::BeforeLastClose => Some(Passive),
        // Upkeep is followed by a checkpoint of its own.
        Situation::AfterCommit { wal, is_upkeep } => {
            (wal.frames >= OVERDUE_FRAMES && !wal.held_back && !is_upkeep).then_some(Passive)
        }
        Situation::LowDisk { wal } => (!wal.held_back).then_some(Truncate),
        Situation::AfterMergeSlice { wal } => (wal.frames >= RESTART_FRAMES).then_some(Passive),
        Situation::Background { wal } => (wal.backlog > 0 || wal.held_back).then_some(Passive),
        Situation::AfterBackgroundCopy { wal, .. } if wal.held_back => None,
        Situation::AfterBackgroundCopy { wal, file_bytes, slow_to_cut_for, writers_paused } => {
            let awaits_pause =
                !writers_paused && slow_to_cut_for.is_some_and(|time| time < LATEST_CUT);
            if file_bytes > LARGE_FILE_BYTES && !awaits_pause {
                Some(Truncate)
            } else {
                // The WAL starts over only if a writer finds all of it copied, which never
                // happens while writers follow one another without a gap.
                (wal.frames >= RESTART_FRAMES && wal.backlog > 0).then_some(Passive)
            }
        }
    };
    // TRUNCATE waits for readers and writers, and a shutdown has a deadline.
    mode.map(|mode| if shutting_down { Passive } else { mode })
}

impl Situation {
    /// Whether someone waits for the answer, and so has a timeout.
    pub fn is_asked(self) -> bool {
        matches!(
            self,
            Self::Asked(_) | Self::Close { .. } | Self::BeforeVacuum { .. } | Self::Routine { .. }
        )
    }

    /// Whether the checkpoint stands in for one of SQLite's automatic ones.
    pub fn is_automatic(self) -> bool {
        !self.is_asked()
            && !matches!(self, Self::AfterRewrite | Self::Shutdown | Self::BeforeLastClose)
    }

    /// Its name in the log and in pause points.
    pub fn name(self) -> &'static str {
        match self {
            Self::Asked(_) | Self::Routine { .. } => "request",
            Self::Close { .. } => "close",
            Self::BeforeVacuum { .. } => "vacuum",
            Self::AfterRewrite => "after-vacuum",
            Self::Shutdown => "shutdown",
            Self::BeforeLastClose => "last-close",
            _ => "background",
        }
    }
}
