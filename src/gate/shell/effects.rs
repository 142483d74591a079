//! What a few common commands do to the shell and print, so that later commands can be read.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::walk::Walker;
use super::{Args, Command, UNKNOWN, find, locate, words};
use crate::hermes::toolmap;

const MAX_PRINTF_BYTES: usize = 1 << 20;
/// Any of the results of a `find` may come out of these.
const LINE_FILTERS: [&str; 14] = [
    "sort", "uniq", "head", "tail", "tac", "shuf", "tr", "cut", "awk", "sed", "grep", "egrep",
    "fgrep", "rg",
];

impl Walker {
    pub fn change_folder(&mut self, folder: &str) {
        let path = locate(folder, self.scope.cwd.as_deref());
        let new = path.map(|path| toolmap::absolute(&path.to_string_lossy(), None).into());
        self.scope.previous_cwd = std::mem::replace(&mut self.scope.cwd, new);
    }

    fn file_key(&self, name: &str) -> PathBuf {
        toolmap::absolute(name, self.scope.cwd.as_deref().or(Some(Path::new("/"))))
    }

    /// The content of a file that the script itself wrote.
    pub fn file(&self, name: &str) -> Option<Rc<str>> {
        match name {
            "-" | "/dev/stdin" => self.scope.stdin.clone(),
            _ if self.files.is_empty() => None,
            _ => self.files.get(&self.file_key(name)).cloned(),
        }
    }

    pub fn write(&mut self, name: &str, content: &str, appends: bool) {
        let old = self.file(name).filter(|_| appends).unwrap_or_default();
        if !name.starts_with("/dev/") && self.spend(old.len() + content.len() + name.len()) {
            self.files.insert(self.file_key(name), format!("{old}{content}").into());
        }
    }

    /// Does what a few common commands do to the shell, and returns what they print.
    pub fn builtin(&mut self, command: &Command) -> String {
        let rest = &command.words[1..];
        let operands = || Args::plain(rest, "").operands().map(str::to_owned).collect::<Vec<_>>();
        match command.program() {
            "cd" | "pushd" | "popd" => match operands().first().map(String::as_str) {
                None if command.program() == "cd" => {
                    let home = self.scope.variables.get("HOME").map(|home| home.concat());
                    self.change_folder(&home.unwrap_or_default());
                }
                None | Some("-") => {
                    std::mem::swap(&mut self.scope.cwd, &mut self.scope.previous_cwd)
                }
                Some(folder) => self.change_folder(folder),
            },
            "shift" => {
                let count = rest.first().and_then(|count| count.parse().ok()).unwrap_or(1);
                if let Some(items) = self.scope.variables.get("@").and_then(|all| all.get(count..))
                {
                    self.set("@", items.to_vec());
                }
            }
            "set" if rest.first().is_some_and(|word| word == "--") => {
                self.set("@", rest[1..].into())
            }
            "unset" => operands().iter().for_each(|name| self.set(name, Vec::new())),
            "read" => {
                let args = Args::plain(rest, "-d -n -p -t -u");
                let names = Vec::from_iter(args.operands());
                let line = command.stdin.as_deref().and_then(|text| match args.has("-d") {
                    true => Some(text),
                    false => text.lines().next(),
                });
                let line = line.filter(|_| names.len() == 1).unwrap_or(UNKNOWN);
                names.iter().for_each(|name| self.set(name, vec![line.to_owned()]));
            }
            "echo" => {
                let flags = rest.iter().take_while(|word| matches!(&word[..], "-n" | "-e" | "-ne"));
                let (count, escapes) =
                    (flags.clone().count(), flags.into_iter().any(|f| f != "-n"));
                let line = rest[count..].join(" ") + "\n";
                return if escapes { unescaped(&line) } else { line };
            }
            "printf" if !rest.is_empty() => return printf(&unescaped(&rest[0]), &rest[1..]),
            "cat" | "tee" => {
                let files = operands();
                let piped = files.is_empty() || command.program() == "tee";
                let mut output = String::new();
                let stdin = ["-".to_owned()];
                for name in if piped { &stdin[..] } else { &files } {
                    let content = self.file(name).unwrap_or_else(|| UNKNOWN.into());
                    output += if self.spend(content.len()) { &content } else { "" };
                }
                files.iter().filter(|_| piped).for_each(|name| self.write(name, &output, false));
                return output;
            }
            "pwd" => {
                return command.cwd.as_deref().and_then(Path::to_str).unwrap_or(UNKNOWN).into();
            }
            "which" | "command" | "type" | "realpath" | "readlink" | "ls" if !rest.is_empty() => {
                let names = operands();
                let lists_folder =
                    command.program() == "ls" && !names.iter().all(|n| n.contains('*'));
                return if lists_folder { UNKNOWN.to_owned() } else { names.join("\n") };
            }
            "find" => return find::results(rest).join("\n"),
            program if LINE_FILTERS.contains(&program) => {
                let found = command.stdin.as_deref().filter(|text| text.contains(find::ANY_DEPTH));
                return found.map_or(format!("{UNKNOWN}\n"), String::from);
            }
            "git" if rest == ["rev-parse", "--show-toplevel"] && !command.remote => {
                let mut above = command.cwd.iter().flat_map(|cwd| cwd.ancestors());
                let top = above.find(|folder| folder.join(".git").exists());
                return top.and_then(Path::to_str).unwrap_or(UNKNOWN).into();
            }
            _ => return format!("{UNKNOWN}\n"),
        }
        String::new()
    }
}

fn unescaped(mut rest: &str) -> String {
    let mut text = String::new();
    while let Some((plain, escape)) = rest.split_once('\\') {
        text.push_str(plain);
        rest = words::unescape(escape, &mut text);
    }
    text + rest
}

/// What `printf` prints, for formats that use only `%s`.
fn printf(format: &str, values: &[String]) -> String {
    let pieces: Vec<&str> = format.split("%s").collect();
    if format.len() * values.len() > MAX_PRINTF_BYTES {
        return UNKNOWN.to_owned();
    } else if pieces.len() == 1 || values.is_empty() {
        return pieces.concat();
    }
    let mut text = String::new();
    for round in values.chunks(pieces.len() - 1) {
        for (index, piece) in pieces.iter().enumerate() {
            text.extend([*piece, round.get(index).map_or("", String::as_str)]);
        }
    }
    text
}
