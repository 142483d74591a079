//! Which files a command deletes, moves or overwrites, going by its arguments.

use std::path::Path;

use super::{archives, sqlite_shell};
use crate::gate::shell::{Args, Command, find};
use crate::hermes::home::{KANBAN_DB, STATE_DB};
use crate::sys::files::DATABASE_SUFFIXES;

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
        "sed" => if_given("-i --in-place", operands(&args("-e"), Content)),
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
        "cp" | "mv" | "ln" | "install" | "rsync" | "scp" => copier(command, rest),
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

fn copier(command: &Command, rest: &[String]) -> Vec<(String, Reach)> {
    let program = command.program();
    let args = Args::plain(
        rest,
        match program {
            "rsync" => "-e --rsh --exclude --include --filter -f",
            "scp" => "-i -P -o -F -J",
            "install" => "-t --target-directory -m --mode -o --owner -g --group",
            _ => "-t --target-directory -S --suffix",
        },
    );
    let mut sources = Vec::from_iter(args.operands());
    let named_folder = args.values("-t --target-directory").next();
    let last = || if program == "ln" && sources.len() == 1 { Some(".") } else { sources.pop() };
    let Some(destination) = named_folder.or_else(last) else { return Vec::new() };
    if program == "rsync" && args.has("-n --dry-run") {
        return Vec::new();
    }
    if args.values("--exclude").any(find::may_spare_a_database) {
        return Vec::new();
    }
    let mut found = Vec::new();
    if program == "mv" || args.has("--remove-source-files") {
        found.extend(sources.iter().map(|source| ((*source).to_owned(), Tree)));
    }
    if program != "rsync" && args.has("-n --no-clobber") {
        return found;
    }
    let reach = if matches!(program, "cp" | "scp") { Content } else { Name };
    found.push((destination.to_owned(), reach));
    for source in sources {
        let contents_only = source.ends_with("/.")
            || (program == "rsync" && source.ends_with('/'))
            || args.has("-T --no-target-directory");
        let name = Path::new(source.rsplit(':').next().unwrap_or(source)).file_name();
        let landing = match name.and_then(|name| name.to_str()) {
            Some(name) if !contents_only => format!("{destination}/{name}"),
            _ => destination.to_owned(),
        };
        // A copied folder or pattern harms only the files that it really holds.
        let real = command.path(source).unwrap_or_default();
        if rest.iter().any(|word| word.starts_with("--delete")) {
            found.push((landing, Tree));
        } else if real.is_dir() {
            found.extend(listing(&real, "*").map(|name| (format!("{landing}/{name}"), reach)));
        } else if let (Some(folder), Some(pattern)) = (real.parent().filter(|f| f.is_dir()), name)
            && let Some(pattern) = pattern.to_str().filter(|name| name.starts_with('*'))
        {
            found.extend(
                listing(folder, pattern).map(|name| (format!("{destination}/{name}"), reach)),
            );
        } else {
            found.push((landing, reach));
        }
    }
    found
}

/// The names of the databases, and of their side files, in a folder.
fn listing(folder: &Path, pattern: &str) -> impl Iterator<Item = String> {
    let pattern = glob::Pattern::new(pattern).unwrap_or_default();
    DATABASE_SUFFIXES
        .into_iter()
        .flat_map(|suffix| [STATE_DB, KANBAN_DB].map(|name| format!("{name}{suffix}")))
        .filter(move |name| pattern.matches(name) && folder.join(name).exists())
}
