//! Commands that unpack an archive, and where its members would land.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::gate::shell::{Args, Command, UNKNOWN};
use crate::gate::text::wildcard;
use crate::hermes::home::STATE_DB;
use crate::sys::process;

/// How long a call waits for the list of an archive's members.
const TIMEOUT: Duration = Duration::from_secs(10);
/// Runs a lister and keeps the lines that hold `$0`, since a whole list can be huge.
/// A last line says that the lister succeeded.
const FILTERED: &str = r#"{ "$@" && echo "$0 listed"; } | grep -F -e "$0""#;

/// A command that unpacks an archive over the files that are there.
pub struct Unpacking {
    /// `None` if it comes from standard input.
    pub archive: Option<String>,
    pub folder: String,
    /// Whether it keeps the absolute names of members, which then land outside the folder.
    pub absolute: bool,
    /// The members that it is told to unpack. None means all.
    wanted: Vec<String>,
    /// How many leading folders it takes off each name.
    stripped: usize,
}

/// The arguments of `tar`, whose first word may be options without a dash.
pub fn tar_words(rest: &[String]) -> Vec<String> {
    let Some((letters, mut others)) =
        rest.split_first().filter(|(first, _)| !first.starts_with('-'))
    else {
        return rest.to_vec();
    };
    // In that form, the values follow in the order of their letters.
    let mut words = Vec::new();
    for letter in letters.chars().take(32) {
        words.push(format!("-{letter}"));
        if let (Some((value, after)), 'f' | 'C') = (others.split_first(), letter) {
            words.push(value.clone());
            others = after;
        }
    }
    [&words, others].concat()
}

pub const TAR_VALUES: &str = "-f --file -C --directory --strip-components --exclude";

impl Unpacking {
    pub fn by(command: &Command) -> Option<Self> {
        let rest = command.words.get(1..)?;
        let new = |archive: Option<&str>, folder: Option<&str>, wanted: Vec<&str>| Self {
            archive: archive.filter(|name| *name != "-").map(String::from),
            folder: folder.unwrap_or(".").to_owned(),
            absolute: false,
            wanted: wanted.into_iter().map(String::from).collect(),
            stripped: 0,
        };
        match command.program() {
            "tar" | "gtar" | "bsdtar" => {
                let words = tar_words(rest);
                let args = Args::plain(&words, TAR_VALUES);
                let spares = args.has("-O --to-stdout -k --keep-old-files --skip-old-files")
                    || args.values("--exclude").any(may_spare_a_database);
                let last = |names| args.values(names).last();
                (args.has("-x --extract --get") && !spares).then(|| Self {
                    absolute: args.has("-P --absolute-names"),
                    stripped: last("--strip-components").and_then(|n| n.parse().ok()).unwrap_or(0),
                    ..new(last("-f --file"), last("-C --directory"), args.operands().collect())
                })
            }
            "unzip" => {
                let args = Args::plain(rest, "-d -x -P");
                let spares =
                    args.has("-l -t -p -c -v -n -Z") || args.values("-x").any(may_spare_a_database);
                let mut operands = args.operands();
                (!spares).then(|| Self {
                    stripped: if args.has("-j") { usize::MAX } else { 0 },
                    ..new(operands.next(), args.values("-d").last(), operands.collect())
                })
            }
            "7z" | "7za" | "7zz" => {
                let args = Args::plain(rest, "-o");
                let mut operands = args.operands();
                let verb = operands.next().filter(|verb| matches!(*verb, "x" | "e"))?;
                Some(Self {
                    stripped: if verb == "e" { usize::MAX } else { 0 },
                    ..new(operands.next(), args.values("-o").last(), operands.collect())
                })
            }
            "cpio" => {
                let args = Args::plain(rest, "-D --directory -F --file");
                let last = |names| args.values(names).last();
                (args.has("-i --extract") && !args.has("-t --list"))
                    .then(|| new(last("-F --file"), last("-D --directory"), Vec::new()))
            }
            python if python.starts_with("python") => {
                match Vec::from_iter(rest.iter().map(String::as_str))[..] {
                    ["-m", "zipfile" | "tarfile", "-e" | "--extract", archive, ref folder @ ..] => {
                        Some(new(Some(archive), folder.first().copied(), Vec::new()))
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// Where the member lands, from the folder, unless the command leaves it out.
    pub fn landing(&self, member: &str) -> Option<PathBuf> {
        let is_wanted = |wanted: &String| {
            wildcard::fits(wanted, member) || Path::new(member).starts_with(wanted)
        };
        let name = if self.absolute { member } else { member.trim_start_matches('/') };
        let landing = name.splitn(self.stripped.saturating_add(1), '/').last()?;
        (self.wanted.is_empty() || self.wanted.iter().any(is_wanted)).then(|| landing.into())
    }
}

pub enum Listing {
    Members(Vec<String>),
    /// It is no archive that `tar` or `unzip` can list here.
    Unreadable,
    TooSlow,
}

/// The members of an archive whose names hold `text`.
pub fn members_with(archive: &Path, text: &str) -> Listing {
    for lister in [["tar", "-tf"], ["unzip", "-Z1"]] {
        let mut command = std::process::Command::new("/bin/sh");
        command.args(["-c", FILTERED, text]).args(lister).arg(archive);
        let output = match process::run(&mut command, b"", TIMEOUT) {
            Ok(finished) => String::from_utf8_lossy(&finished.stdout).into_owned(),
            Err(process::RunError::TimedOut(_)) => return Listing::TooSlow,
            Err(_) => continue,
        };
        if let Some(members) = output.strip_suffix(&format!("{text} listed\n")) {
            return Listing::Members(members.lines().map(String::from).collect());
        }
    }
    Listing::Unreadable
}

/// Whether a pattern of files to leave alone, as `tar` and `unzip` take them, may cover `state.db`.
fn may_spare_a_database(pattern: &str) -> bool {
    let matches = |folder| {
        let path = format!("{folder}{STATE_DB}");
        glob::Pattern::new(pattern).map_or(true, |pattern| pattern.matches(&path))
    };
    pattern.contains(UNKNOWN) || ["", "/", "/.hermes/"].into_iter().any(matches)
}
