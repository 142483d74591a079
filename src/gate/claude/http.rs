//! Claude Code's `http` hooks, whose input is sent with curl.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::process::Command;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use tempfile::NamedTempFile;

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$(?:\{([A-Za-z_]\w*)\}|([A-Za-z_]\w*))").expect("the expression is valid")
});

#[derive(Clone, Debug, PartialEq)]
pub struct Post {
    pub url: String,
    /// A value may hold `$NAME` or `${NAME}`.
    pub headers: BTreeMap<String, String>,
}

impl Post {
    pub const PROGRAM: &str = "curl";

    /// Gives curl its arguments. The headers are in the returned file, where `ps` cannot show them.
    pub fn prepare(&self, curl: &mut Command) -> io::Result<NamedTempFile> {
        let variable = |name: &str| {
            let set = curl.get_envs().find(|(set, _)| *set == name);
            let value =
                set.map_or_else(|| std::env::var_os(name), |set| set.1.map(OsStr::to_owned));
            value.unwrap_or_default().to_string_lossy().into_owned()
        };
        let mut file = NamedTempFile::new()?;
        if !self.headers.keys().any(|name| name.eq_ignore_ascii_case("content-type")) {
            writeln!(file, "Content-Type: application/json")?;
        }
        for (name, value) in &self.headers {
            let line = format!("{name}: {}", with_variables(value, variable));
            writeln!(file, "{}", line.replace(['\r', '\n', '\0'], ""))?;
        }
        let mut headers = OsString::from("@");
        headers.push(file.path());
        // `-q` leaves out ~/.curlrc. A redirect fails, since following it would pass the headers on.
        curl.args(["-q", "--silent", "--show-error", "--fail", "--globoff"])
            .args(["--location", "--max-redirs", "0", "--data-binary", "@-"])
            .args(["--header", "Expect:", "--header"])
            .arg(headers)
            .args(["--url", &self.url]);
        let host = self.url.split_once("//").map_or("", |(_, rest)| rest);
        let is_host = |name: &&str| {
            host.strip_prefix(name)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '/']))
        };
        if ["localhost", "127.0.0.1", "[::1]"].iter().any(is_host) {
            curl.args(["--noproxy", "*"]);
        }
        Ok(file)
    }
}

/// The text with each `$NAME` and `${NAME}` replaced.
pub fn with_variables(text: &str, value: impl Fn(&str) -> String) -> String {
    let replace = |found: &Captures| value(found.extract::<1>().1[0]);
    VARIABLE.replace_all(text, replace).into_owned()
}
