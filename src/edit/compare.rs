//! Comparing two sequences in bounded time.

use std::hash::Hash;
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag};

/// After this long a comparison settles for a longer, but still correct, list of steps.
pub const PATIENCE: Duration = Duration::from_secs(1);

/// The operations that turn `old` into `new`.
pub fn operations<T: Eq + Hash + Ord>(old: &[T], new: &[T]) -> Vec<DiffOp> {
    similar::capture_diff_slices_deadline(
        Algorithm::Myers,
        old,
        new,
        Some(Instant::now() + PATIENCE),
    )
}

/// The same, each as its kind and its ranges in `old` and `new`.
pub fn steps<T: Eq + Hash + Ord>(
    old: &[T],
    new: &[T],
) -> Vec<(DiffTag, Range<usize>, Range<usize>)> {
    operations(old, new).iter().map(DiffOp::as_tag_tuple).collect()
}
