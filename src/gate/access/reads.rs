//! Which files a command reads the content of, going by its arguments.

use crate::gate::shell::{Args, Command};

/// Programs that read each operand.
const READERS: &str = "cat tac nl head tail less more bat sort uniq cut paste join comm tr wc fold \
    rev column diff cmp strings xxd od hexdump base32 base64 zcat gzip gunzip bzcat xzcat zstdcat \
    tar zip source . vi vim nvim nano view gpg";
/// Programs whose first operand is a pattern or a script, unless an option gives that.
const FILTERS: &str = "grep egrep fgrep zgrep rg ag sed awk gawk jq yq";
const COPIERS: &str = "cp mv scp rsync install";
/// Options of curl and wget that send a file.
const UPLOADS: &str = "-T --upload-file --post-file --body-file";
/// Options of curl in whose value `@file` or `<file` sends a file.
const DATA: &str =
    "-d --data --data-binary --data-ascii --data-urlencode --json -F --form -H --header";

/// The paths that `command` reads. They may be glob patterns.
pub fn sources(command: &Command) -> Vec<String> {
    let (program, rest) = (command.program(), command.words.get(1..).unwrap_or_default());
    let is_among = |programs: &str| programs.split(' ').any(|listed| listed == program);
    let words: Vec<&str> = match program {
        "" => Vec::new(),
        "dd" => rest.iter().filter_map(|word| word.strip_prefix("if=")).collect(),
        "curl" | "wget" => {
            let args = Args::plain(rest, &format!("{UPLOADS} {DATA}"));
            let data = args.values(DATA).filter_map(|value| value.split_once(['@', '<']));
            args.values(UPLOADS)
                .chain(data.filter_map(|(_, file)| file.split(';').next()))
                .collect()
        }
        _ if is_among(READERS) => Args::plain(rest, "--exclude").operands().collect(),
        _ if is_among(FILTERS) => {
            let counts =
                if program.ends_with("grep") || program == "rg" { " -A -B -C -m" } else { "" };
            let scripts = if program.ends_with('q') { "-f" } else { "-e --regexp -f --file" };
            let args = Args::plain(rest, &format!("{scripts} --exclude -g --glob{counts}"));
            let files = args.operands().skip(usize::from(!args.has(scripts)));
            files.chain(args.values("-f --file")).collect()
        }
        _ if is_among(COPIERS) => {
            let own = if program == "scp" { "-i -F -o -P" } else { "-t --target-directory" };
            let args = Args::plain(rest, &format!("{own} -e --exclude"));
            let has_destination = program == "rsync" || !args.has("-t --target-directory");
            args.operands().rev().skip(usize::from(has_destination)).collect()
        }
        _ => Vec::new(),
    };
    words.into_iter().map(str::to_owned).collect()
}
