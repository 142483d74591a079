//! Which files a command deletes, moves or overwrites, going by its arguments.

use std::path::Path;

use super::{archives, copies, reads, sqlite_shell};
use crate::gate::shell::{Args, Command, find};

/// How far the harm to a path goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// The file's content, through any link.
    Content,
    /// The name alone: a link goes, and what it points to stays.
    Name,
    /// The name and all below it.
    Tree,
}
use Reach::*;

/// The paths that `command` harms. They may be glob patterns.
pub fn targets(command: &Command) -> Vec<(String, Reach)> {
    let rest = command.words.get(1..).unwrap_or_default();
    let args = |values| Args::plain(rest, values);
    let operands =
        |args: &Args, reach| Vec::from_iter(args.operands().map(|word| (word.to_owned(), reach)));
    let values =
        |names| Vec::from_iter(args(names).values(names).map(|word| (word.to_owned(), Content)));
    let if_given = |flags, found| if args("").has(flags) { found } else { Vec::new() };
    let mut found = match command.program() {
        _ if rest.iter().any(|word| word == "--help") => Vec::new(),
        "rm" if args("").has("-r -R --recursive") => operands(&args(""), Tree),
        "rm" | "unlink" => operands(&args(""), Name),
        "trash" | "trash-put" => operands(&args(""), Tree),
        "truncate" => operands(&args("-r --reference -s --size"), Content),
        "shred" | "tee" | "sponge" | "fallocate" | "vi" | "vim" | "nvim" | "nano" | "emacs"
        | "ed" | "ex" | "hexedit" => operands(&args(""), Content),
        "sed" => {
            let files = reads::filter(command).1.into_iter();
            if_given("-i --in-place", files.map(|file| (file.to_owned(), Content)).collect())
        }
        "perl" | "ruby" if args("-M -m -I -r").has("-i") => operands(&args("-e"), Content),
        "unzip" if !args("").has("-l -t -p -c -v -n") => {
            let args = args("-d -x");
            let folder = args.values("-d").last().unwrap_or(".");
            args.operands().skip(1).map(|member| (format!("{folder}/{member}"), Name)).collect()
        }
        "dd" => Vec::from_iter(
            rest.iter().filter_map(|w| Some((w.strip_prefix("of=")?.into(), Content))),
        ),
        "curl" | "sort" => values("-o --output"),
        "wget" => values("-O --output-document"),
        "find" => if_given("-delete", find::results(rest).into_iter().map(|p| (p, Name)).collect()),
        "tar" => tar(rest),
        "gzip" | "gunzip" | "bzip2" | "bunzip2" | "xz" | "unxz" | "zstd" | "unzstd" => {
            compressor(command.program(), &args("-o -S --suffix"))
        }
        "cp" | "mv" | "ln" | "install" | "rsync" | "scp" => copies::targets(command, false),
        "sqlite3" | "sqlite" => {
            sqlite_shell::written(command, rest).into_iter().map(|file| (file, Content)).collect()
        }
        _ => Vec::new(),
    };
    found.extend(command.writes.iter().map(|file| (file.clone(), Content)));
    found
}

/// The paths that `command` makes or changes without harm to what is there, or only patches.
pub fn touched(command: &Command) -> Vec<(String, Reach)> {
    let (values, skipped) = match command.program() {
        "touch" => ("-d --date -r --reference -t", 0),
        "mkdir" | "rmdir" => ("-m --mode", 0),
        // A mode such as `-x` reads as an option.
        "chmod" if command.args().has("-x -w -r") => ("", 0),
        "chmod" | "chown" | "chgrp" => ("", 1),
        "cp" | "mv" if command.args().has("-n --no-clobber") => {
            return copies::targets(command, true);
        }
        "patch" => ("-i --input -p --strip -d --directory", 0),
        _ => return Vec::new(),
    };
    let args = Args::plain(&command.words[1..], values);
    args.operands().skip(skipped).map(|word| (word.to_owned(), Content)).collect()
}

/// The files that `tar` removes, or the members that it is told to unpack.
fn tar(rest: &[String]) -> Vec<(String, Reach)> {
    let words = archives::tar_words(rest);
    let args = Args::plain(&words, archives::TAR_VALUES);
    let reach = match args.has("-x --extract") && !args.has("-O --to-stdout") {
        true => Name,
        false if args.has("--remove-files") => Tree,
        false => return Vec::new(),
    };
    let folder = Path::new(args.values("-C --directory").last().unwrap_or("."));
    args.operands().map(|member| (folder.join(member).display().to_string(), reach)).collect()
}

fn compressor(program: &str, args: &Args) -> Vec<(String, Reach)> {
    if args.has("-c --stdout -t --test -l --list") {
        return Vec::new();
    }
    let unpacks = program.contains("un") || args.has("-d --decompress");
    let removes = if program.ends_with("zstd") { args.has("--rm") } else { !args.has("-k --keep") };
    let mut found = Vec::from_iter(args.values("-o").map(|file| (file.to_owned(), Content)));
    for file in args.operands() {
        match file.rsplit_once('.') {
            Some((stem, _)) if unpacks && !args.has("-o") => found.push((stem.to_owned(), Name)),
            _ if removes => found.push((file.to_owned(), if args.has("-r") { Tree } else { Name })),
            _ => {}
        }
    }
    found
}
