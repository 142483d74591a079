//! A regular expression's fault, in words that fit on one line.

/// The cause alone, without the lines on which `regex` draws the pattern.
pub fn cause(error: &regex::Error) -> String {
    let report = error.to_string();
    let last = report.lines().last().unwrap_or_default();
    last.trim_start_matches("error: ").trim_end_matches('.').to_owned()
}
