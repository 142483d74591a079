//! Which files a command reads the content of, going by its arguments.

use super::{copies, git};
use crate::gate::shell::{Args, Command, find};

/// Programs that read each operand.
const READERS: &str = "cat tac nl head tail less more bat sort uniq cut paste join comm tr wc fold \
    rev column diff cmp strings xxd od hexdump base32 base64 zcat gzip gunzip bzcat xzcat zstdcat \
    tar zip source . vi vim nvim nano view gpg expand unexpand fmt pr tsort shuf split csplit iconv \
    sdiff diff3 numfmt pdftotext";
/// Programs that tell of each operand without showing its content.
const INSPECTORS: &str = "ls cd pushd stat file tree md5sum sha1sum sha224sum sha256sum sha384sum \
    sha512sum shasum b2sum cksum sum md5";
/// Programs whose first operand is a pattern or a script, unless an option gives that.
const FILTERS: &str = "grep egrep fgrep zgrep rg ag ack sed awk gawk jq yq";
const GREP_VALUES: &str = "-e --regexp -f --file -A -B -C -m --max-count --after-context \
    --before-context --context --include --exclude --exclude-dir --exclude-from -d --directories -D";
const RG_VALUES: &str = "-e --regexp -f --file -A -B -C -m --max-count --after-context \
    --before-context --context -g --glob --iglob -t --type -T --type-not --type-add -r --replace -d \
    --max-depth -M --max-columns -j --threads -E --encoding --color --sort --max-filesize \
    --ignore-file --ignore --ignore-dir";
const GREP_NAMES_ONLY: &str =
    "-l -L -c -q --files-with-matches --files-without-match --count --quiet";
const RG_NO_CONTENT: &str = "-l -c -q --files --files-with-matches --files-without-match --count \
    --count-matches --quiet -h --help -V --version --type-list";
const COPIERS: &str = "cp mv scp rsync install";
/// Options of curl and wget that send a file.
const UPLOADS: &str = "-T --upload-file --post-file --body-file";
/// Options of curl in whose value `@file` or `<file` sends a file.
const DATA: &str =
    "-d --data --data-binary --data-ascii --data-urlencode --json -F --form -H --header";

/// The paths that `command` reads. They may be glob patterns.
pub fn sources(command: &Command) -> Vec<String> {
    let (program, rest) = (command.program(), command.words.get(1..).unwrap_or_default());
    let is_among = |programs: &str| is_among(command, programs);
    let words: Vec<&str> = match program {
        "" => Vec::new(),
        "git" => return git::named(command),
        "dd" => rest.iter().filter_map(|word| word.strip_prefix("if=")).collect(),
        "curl" | "wget" => {
            let args = Args::plain(rest, &format!("{UPLOADS} {DATA}"));
            let data = args.values(DATA).filter_map(|value| value.split_once(['@', '<']));
            args.values(UPLOADS)
                .chain(data.filter_map(|(_, file)| file.split(';').next()))
                .collect()
        }
        // What follows `-x` is left out of the archive.
        "zip" => Args::plain(rest.split(|word| word == "-x").next().unwrap_or(rest), "")
            .operands()
            .collect(),
        _ if is_among(READERS) => {
            Args::plain(rest, if program == "diff" { "-x --exclude" } else { "--exclude" })
                .operands()
                .collect()
        }
        _ if is_among(FILTERS) => {
            let (args, files) = filter(command);
            files.into_iter().chain(args.values("-f --file")).collect()
        }
        _ if is_among(COPIERS) => {
            let args = copies::args(command);
            let has_destination = program == "rsync" || !args.has("-t --target-directory");
            args.operands().rev().skip(usize::from(has_destination)).collect()
        }
        _ => Vec::new(),
    };
    words.into_iter().map(str::to_owned).collect()
}

/// The arguments of a program such as `grep` or `sed`, and the operands that are files.
pub(super) fn filter(command: &Command) -> (Args<'_>, Vec<&str>) {
    let (values, scripts) = match command.program() {
        "rg" | "ag" | "ack" => (RG_VALUES, "-e --regexp -f --file --files"),
        "jq" | "yq" => ("-f --arg --argjson", "-f"),
        "sed" => ("-e --expression -f --file", "-e --expression -f --file"),
        "awk" | "gawk" => ("-e -f --file -F -v", "-e -f --file"),
        _ => (GREP_VALUES, "-e --regexp -f --file"),
    };
    let args = Args::plain(&command.words[1..], values);
    // These options of jq take a name and then a value, which reads as an operand.
    let skipped = usize::from(!args.has(scripts)) + args.given("--arg --argjson").count();
    // BSD's `sed -i ''` has an empty word before the script.
    let is_word = |word: &&str| !word.is_empty() || command.program() != "sed";
    let files = args.operands().filter(is_word).skip(skipped).collect();
    (args, files)
}

/// The paths that `command` looks at without showing their content.
pub fn inspected(command: &Command) -> Vec<String> {
    let rest = command.words.get(1..).unwrap_or_default();
    let words: Vec<&str> = match command.program() {
        "find" => find::split(rest).0,
        _ if is_among(command, INSPECTORS) => {
            Args::plain(rest, "-I --ignore --hide --exclude").operands().collect()
        }
        _ => Vec::new(),
    };
    words.into_iter().map(str::to_owned).collect()
}

/// Whether it copies or packs a folder that it is given.
pub fn takes_folders(command: &Command) -> bool {
    is_among(command, COPIERS) || is_among(command, "tar zip")
}

/// Whether it prints what is in the files that it reads.
pub(super) fn prints(command: &Command) -> bool {
    match command.program() {
        "grep" | "egrep" | "fgrep" => !filter(command).0.has(GREP_NAMES_ONLY),
        "rg" | "ag" | "ack" => !filter(command).0.has(RG_NO_CONTENT),
        "sed" => !command.args().has("-i --in-place"),
        "wc" | "cmp" | "gzip" | "gunzip" | "tar" | "zip" => false,
        _ => is_among(command, READERS) || is_among(command, FILTERS),
    }
}

fn is_among(command: &Command, programs: &str) -> bool {
    let program = command.program();
    programs.split(' ').any(|listed| listed == program)
}
