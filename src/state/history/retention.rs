//! When the history needs a new base, and which bases it no longer needs.

/// A log this short is quick to apply, however small its base is.
const SHORT_LOG_BYTES: u64 = 64 << 20;

/// The newest base, with the log since then. Sizes are as on disk, and times in microseconds.
#[derive(Clone, Copy, Debug)]
pub struct Newest {
    pub age: u64,
    pub base_bytes: u64,
    pub log_bytes: u64,
}

/// A new base lets the start move forward later, or keeps a restore quick.
pub fn needs_new_base(newest: Newest, keep: u64, max_bytes: u64) -> bool {
    let Newest { age, base_bytes, log_bytes } = newest;
    // At the limit, a new base gains something only if the log that it replaces is of some size.
    let is_at_limit = base_bytes + log_bytes > max_bytes && log_bytes > base_bytes / 4;
    (age >= keep && log_bytes > 0)
        || log_bytes > (2 * base_bytes).max(SHORT_LOG_BYTES)
        || is_at_limit
}

/// How many of the oldest bases serve only for times that are older than `keep`.
pub fn expired(ages: &[u64], keep: u64) -> usize {
    ages.iter().skip(1).take_while(|next| **next >= keep).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_goes_once_the_next_reaches_back_far_enough() {
        for (ages, count) in [
            (&[][..], 0),
            (&[99], 0),
            (&[13, 6], 0),
            (&[14, 7], 1),
            (&[21, 14, 7, 0], 2),
            (&[99, 98, 97], 2),
        ] {
            assert_eq!(expired(ages, 7), count, "{ages:?}");
        }
    }

    #[test]
    fn a_base_is_made_by_age_by_the_logs_length_and_at_the_limit() {
        for (age, base_mb, log_mb, max_mb, expected) in [
            (6, 100, 150, 1000, false),
            (7, 100, 1, 1000, true),
            (7, 100, 0, 1000, false),
            (0, 100, 201, 1000, true),
            (0, 1, 60, 1000, false),
            (0, 100, 30, 120, true),
            (0, 100, 10, 50, false),
        ] {
            let newest = Newest { age, base_bytes: base_mb << 20, log_bytes: log_mb << 20 };
            assert_eq!(needs_new_base(newest, 7, max_mb << 20), expected, "{newest:?}");
        }
    }
}
