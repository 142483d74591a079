//! Times as Hermes stores them: seconds since 1970, with a fraction.

use std::time::{Duration, UNIX_EPOCH};

/// The start of the year 10000, which RFC 3339 cannot show.
const END_OF_TIME: f64 = 253_402_300_800.0;

pub fn now() -> f64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

/// The time in RFC 3339, to the second; `None` before 1970 and after 9999.
pub fn text(seconds: f64) -> Option<String> {
    (0.0..END_OF_TIME).contains(&seconds).then(|| {
        humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs_f64(seconds)).to_string()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_time_that_cannot_be_shown_has_no_text() {
        assert_eq!(text(END_OF_TIME - 0.5).unwrap(), "9999-12-31T23:59:59Z");
        assert_eq!(
            [END_OF_TIME, -1.0, f64::NAN, f64::INFINITY].map(text),
            [None, None, None, None]
        );
    }
}
