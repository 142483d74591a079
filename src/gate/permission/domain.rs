//! `WebFetch(domain:pattern)`: a pattern over the host of a URL.

use crate::gate::event::subject::Subject;
use crate::gate::text::wildcard;

/// A leading `*.` stands for one label or more, and any other `*` stays within its label.
pub fn covers(pattern: &str, subject: &Subject) -> bool {
    let host = host(subject.call.input["url"].as_str().unwrap_or_default());
    let (any_depth, pattern) = pattern.strip_prefix("*.").map_or((false, pattern), |p| (true, p));
    let mut labels = host.rsplit('.');
    let mut wanted = pattern.rsplit('.');
    (pattern == "*" && !any_depth)
        || (wanted.all(|wanted| labels.next().is_some_and(|label| wildcard::fits(wanted, label)))
            && labels.next().is_some() == any_depth)
}

/// The host in lower case, without a final dot. As in a browser, the scheme may be left out.
fn host(url: &str) -> String {
    let url = url.trim().to_lowercase();
    let is_scheme = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || c == '+');
    let rest = url.split_once(":/").filter(|(scheme, _)| is_scheme(scheme)).map_or(&*url, |s| s.1);
    let authority = rest.trim_start_matches('/').split(['/', '\\', '?', '#']).next();
    let host = authority.unwrap_or_default().rsplit('@').next().unwrap_or_default();
    let is_port = |text: &str| text.chars().all(|c| c.is_ascii_digit());
    let host = host.rsplit_once(':').filter(|(_, port)| is_port(port)).map_or(host, |h| h.0);
    host.trim_end_matches('.').to_owned()
}
