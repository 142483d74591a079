//! Where the files of a `cp`, `mv`, `rsync` or the like land.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use glob::Pattern;

use super::expanded;
use super::harm::Reach::{self, Content, Name, Tree};
use crate::gate::shell::{Args, Command};

/// After this many files, the others count only by their endings, and a further folder as a whole.
const MAX_LANDINGS: usize = 2000;
const RSYNC_VALUES: &str = "-e --rsh -f --filter --exclude --exclude-from --include --include-from \
    --files-from --chmod --chown --link-dest --compare-dest --copy-dest --backup-dir --suffix -T \
    --temp-dir --partial-dir --log-file --out-format --info --bwlimit --timeout --port --max-size \
    --min-size --max-delete --rsync-path --password-file --modify-window -B --block-size";

pub fn args(command: &Command) -> Args<'_> {
    let values = match command.program() {
        "rsync" => RSYNC_VALUES,
        "scp" => "-i -P -o -F -J -c -l -S",
        "install" => "-t --target-directory -m --mode -o --owner -g --group",
        _ => "-t --target-directory -S --suffix",
    };
    Args::plain(&command.words[1..], values)
}

/// The paths that the command harms, and if `with_harmless` those that it only makes where nothing
/// is. They may be glob patterns.
pub fn targets(command: &Command, with_harmless: bool) -> Vec<(String, Reach)> {
    let (program, args) = (command.program(), args(command));
    let mut sources = Vec::from_iter(args.operands());
    let named_folder = args.values("-t --target-directory").next();
    let last = || if program == "ln" && sources.len() == 1 { Some(".") } else { sources.pop() };
    let Some(destination) = named_folder.or_else(last) else { return Vec::new() };
    if program == "rsync" && args.has("-n --dry-run") {
        return Vec::new();
    }
    let mut found = Vec::new();
    if program == "mv" || args.has("--remove-source-files") {
        found.extend(sources.iter().map(|source| ((*source).to_owned(), Tree)));
    }
    if program != "rsync" && args.has("-n --no-clobber") && !with_harmless {
        return found;
    }
    let reach = if matches!(program, "cp" | "scp") { Content } else { Name };
    found.push((destination.to_owned(), reach));
    let excluded = args.values("--exclude").map(|text| text.trim_end_matches('/'));
    let copy =
        Copy { command, excluded: excluded.filter_map(|it| Pattern::new(it).ok()).collect() };
    for source in sources {
        let contents_only = source == "."
            || source.ends_with("/.")
            || (program == "rsync" && source.ends_with('/'))
            || (program != "rsync" && args.has("-T --no-target-directory"));
        let landing = |source: &Path| match source.file_name().filter(|_| !contents_only) {
            Some(name) => format!("{destination}/{}", name.to_string_lossy()),
            None => destination.to_owned(),
        };
        let typed = Path::new(source.rsplit(':').next().unwrap_or(source));
        if command.words.iter().any(|word| word.starts_with("--delete")) {
            found.push((landing(typed), Tree));
            continue;
        }
        // A copied folder or pattern harms only the files that it really holds.
        let real = command.path(source).unwrap_or_default();
        let mut files = expanded(real.clone());
        files.retain(|file| file.exists());
        let is_listed = real.parent().is_some_and(Path::is_dir)
            && real.file_name().is_some_and(|name| name.as_encoded_bytes()[0] == b'*');
        if files.is_empty() && !is_listed {
            files.push(typed.into());
        }
        for file in files {
            let named = if real.exists() { typed } else { &file };
            found.extend(copy.landings(&file, landing(named)).into_iter().map(|it| (it, reach)));
        }
    }
    found
}

struct Copy<'c> {
    command: &'c Command,
    excluded: Vec<Pattern>,
}

impl Copy<'_> {
    /// What `source` overwrites, and the topmost of the files and folders that it adds.
    fn landings(&self, source: &Path, landing: String) -> BTreeSet<String> {
        let mut found = BTreeSet::new();
        let mut waiting = VecDeque::from([(source.to_owned(), landing, PathBuf::new())]);
        while let Some((from, to, below)) = waiting.pop_front() {
            let is_folder = from.is_absolute() && from.is_dir();
            let is_top = below.as_os_str().is_empty();
            if !(is_top && is_folder) && self.is_excluded(&from, &below) {
                continue;
            }
            let merges = is_folder
                && (is_top || !from.is_symlink())
                && self.command.path(&to).is_some_and(|it| it.is_dir());
            let is_past_the_limit = found.len() > MAX_LANDINGS;
            if is_past_the_limit || !merges {
                found.insert(match to.rsplit_once('/').filter(|_| is_past_the_limit) {
                    Some(_) if merges => format!("{to}/**/*"),
                    Some((folder, name)) if !name.starts_with('.') => {
                        format!("{folder}/*{}", name.rfind('.').map_or("", |dot| &name[dot..]))
                    }
                    _ => to,
                });
                continue;
            }
            for name in from.read_dir().into_iter().flatten().flatten().map(|it| it.file_name()) {
                let to = format!("{to}/{}", name.to_string_lossy());
                waiting.push_back((from.join(&name), to, below.join(name)));
            }
        }
        found
    }

    /// As in rsync, a pattern is for the name, or with a slash for the path below the source.
    fn is_excluded(&self, file: &Path, below: &Path) -> bool {
        let name = Path::new(file.file_name().unwrap_or_default());
        let spellings = [name, below, &Path::new("/").join(below)];
        self.excluded.iter().any(|pattern| spellings.iter().any(|it| pattern.matches_path(it)))
    }
}
