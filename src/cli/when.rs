//! Times as people type and read them.

use jiff::civil::{Date, Time};
use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp, ZonedDateTime};

const SECOND: SignedDuration = SignedDuration::from_secs(1);
/// None has both the day and the month as a number in front, since countries differ on that.
const DATES: [&str; 6] = ["%Y-%m-%d", "%Y/%m/%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"];
const TIMES: [&str; 5] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%p", "%I:%M%p", "%I%p"];

/// In the local zone. It is rounded up to the second, so that `restore --at` reaches `time`.
pub fn show(time: Timestamp) -> String {
    let time = time + SECOND - SignedDuration::from_nanos(1);
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S%:z").to_string()
}

/// How long ago `time` was, rounded down, since it says how far back one can go.
pub fn age(time: Timestamp) -> String {
    let seconds = Timestamp::now().duration_since(time).as_secs().max(0);
    let units = [(24 * 3600, "day"), (3600, "hour"), (60, "minute")];
    let (size, unit) =
        units.into_iter().find(|(size, _)| seconds >= 2 * size).unwrap_or((1, "second"));
    format!("{} {unit}{}", seconds / size, if seconds == 1 { "" } else { "s" })
}

/// A time in the past. Without an offset it is local, and a day alone means its start.
pub fn parse(text: &str) -> Result<Timestamp, String> {
    parse_at(text, &ZonedDateTime::now())
}

fn parse_at(text: &str, now: &ZonedDateTime) -> Result<Timestamp, String> {
    let lower = text.to_lowercase().replace(',', " ");
    let words: Vec<_> = lower.split_whitespace().filter(|word| *word != "at").collect();
    let time = match words[..] {
        ["now"] => Some(now.timestamp()),
        [.., "ago"] => {
            let span = words.join(" ").parse::<Span>().ok();
            span.and_then(|span| now.checked_add(span).ok()).map(|time| time.timestamp())
        }
        _ => with_offset(&words).or_else(|| local(&words, now)),
    };
    match time {
        Some(time) if time > now.timestamp() + SECOND => {
            Err(format!("{} is in the future", show(time)))
        }
        Some(time) => Ok(time),
        None => Err("write it like \"10m ago\", \"14:05\", \"yesterday 6pm\", \"31 Jan 2026\", \
                     \"2026-01-31 14:05\" or \"2026-01-31T14:05:00Z\""
            .into()),
    }
}

fn with_offset(words: &[&str]) -> Option<Timestamp> {
    let text = words.join(" ").replace(" utc", "z").replace(" +", "+").replace(" -", "-");
    text.parse().ok()
}

fn local(words: &[&str], now: &ZonedDateTime) -> Option<Timestamp> {
    // The words up to some point are the date, and the rest is the time of day.
    let split = (0..=words.len()).filter(|_| !words.is_empty()).find_map(|count| {
        let (day, time) = words.split_at(count);
        Some(date(&day.join(" "), now.date())?.to_datetime(time_of_day(&time.concat())?))
    });
    let civil = split.or_else(|| words.join(" ").parse().ok())?;
    now.time_zone().to_timestamp(civil).ok()
}

fn date(text: &str, today: Date) -> Option<Date> {
    // Without a space, "jan 2027" reads as the 20th of January of the year 27.
    let read = |text: &str| {
        let mut dates = DATES.iter().filter_map(|format| Date::strptime(format, text).ok());
        dates.find(|date| date.year() >= 1970)
    };
    match text {
        "" | "today" => Some(today),
        "yesterday" => today.yesterday().ok(),
        _ => {
            let in_year = |year: i16| read(&format!("{text} {year}")).filter(|date| *date <= today);
            read(text).or_else(|| in_year(today.year())).or_else(|| in_year(today.year() - 1))
        }
    }
}

fn time_of_day(text: &str) -> Option<Time> {
    if text.is_empty() {
        return Some(Time::midnight());
    }
    TIMES.iter().find_map(|format| strtime::parse(format, text).ok()?.to_time().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String, String> {
        parse_at(text, &"2026-03-10T15:00+01:00[+01:00]".parse().unwrap()).map(|it| it.to_string())
    }

    #[test]
    fn every_spelling_gives_the_same_time() {
        for text in [
            "2026-03-09 18:00",
            " 2026-03-09T18:00:00 ",
            "2026/3/9 6PM",
            "2026-03-09T17:00:00.000000Z",
            "2026-03-09 17:00 UTC",
            "2026-03-09 12:00:00 -05:00",
            "2026-03-09 18:00:00+01:00",
            "9 Mar 2026 18:00",
            "March 9, 2026 at 6:00 pm",
            "mar 9 18:00",
            "Yesterday 6pm",
            "21h ago",
            "20 Hours, 60 minutes ago",
        ] {
            assert_eq!(read(text).as_deref(), Ok("2026-03-09T17:00:00Z"), "{text}");
        }
        assert_eq!(read("10m ago").unwrap(), "2026-03-10T13:50:00Z");
        assert_eq!(read("9:05").unwrap(), "2026-03-10T08:05:00Z");
        assert_eq!(read("2026-03-09").unwrap(), "2026-03-08T23:00:00Z");
        assert_eq!(read("Mar 1 2pm").unwrap(), "2026-03-01T13:00:00Z");
        assert_eq!(read("March 1, 9:30").unwrap(), "2026-03-01T08:30:00Z");
        assert_eq!(read("31 Dec").unwrap(), "2025-12-30T23:00:00Z");
    }

    #[test]
    fn what_is_unclear_or_still_to_come_is_refused() {
        for text in ["", "03/09/2026", "03/09/26", "10m", "ago", "2026-02-30", "25:00", "soon"] {
            assert!(read(text).unwrap_err().starts_with("write it like"), "{text}");
        }
        assert!(read("16:00").unwrap_err().ends_with("is in the future"));
    }

    #[test]
    fn an_age_is_never_rounded_up() {
        let ago = |hours| age(Timestamp::now() - SignedDuration::from_hours(hours));
        assert_eq!([ago(263), ago(47)], ["10 days", "47 hours"]);
    }

    #[test]
    fn a_time_that_is_shown_reads_as_no_earlier() {
        let time: Timestamp = "2020-01-01T00:00:00.25Z".parse().unwrap();
        assert_eq!(parse(&show(time)).unwrap().to_string(), "2020-01-01T00:00:01Z");
    }
}
