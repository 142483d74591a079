//! Programs that start other programs: wrappers, shells, `eval`, `xargs`, `find` and `ssh`.

use std::rc::Rc;

use super::wrappers::WRAPPERS;
use super::{Args, Command, UNKNOWN, base_name, find, packages};

/// How many of its input lines `xargs` or `parallel` is followed through.
const MAX_ITEMS: usize = 32;
const MAX_ITEM_BYTES: usize = 4096;
const SHELLS: [&str; 8] = ["sh", "bash", "zsh", "dash", "ksh", "ash", "mksh", "fish"];

/// Something that a command starts.
#[derive(Default)]
pub struct Launch {
    /// The command to run, or the arguments of `script`.
    pub words: Vec<String>,
    pub script: Option<Rc<str>>,
    pub variables: Vec<(String, String)>,
    pub folder: Option<String>,
    /// Whether what it does to variables and the directory lasts.
    pub same_shell: bool,
    /// Whether the launcher has used up the standard input.
    pub takes_stdin: bool,
    pub repeated: bool,
    pub remote: bool,
}

impl Launch {
    pub fn command(words: &[String]) -> Self {
        Self { words: words.to_vec(), ..Self::default() }
    }

    pub fn script(text: &str) -> Self {
        Self { script: Some(text.into()), ..Self::default() }
    }
}

/// What `command` starts. `file` gives the content of a file that the script wrote.
pub fn launches(command: &Command, file: impl Fn(&str) -> Option<Rc<str>>) -> Vec<Launch> {
    let (program, rest) = (command.program(), &command.words[1..]);
    let from_file = |name: &str, arguments: &[String]| {
        let takes_stdin = matches!(name, "-" | "/dev/stdin");
        Some(Launch { script: Some(file(name)?), takes_stdin, ..Launch::command(arguments) })
    };
    let launch = match program {
        "xargs" => return xargs(rest, command.stdin.as_deref()),
        "parallel" => return parallel(rest, command.stdin.as_deref()),
        "find" => return find_actions(rest),
        // An unknown word in front, such as `$SUDO`, is often a wrapper or nothing.
        UNKNOWN if !rest.is_empty() => Some(Launch::command(rest)),
        "eval" => {
            let text = Args::leading(rest, "").1.join(" ");
            Some(Launch { same_shell: true, ..Launch::script(&text) })
        }
        "source" | "." => {
            let launch = rest.first().and_then(|name| from_file(name, &[]));
            launch.map(|launch| Launch { same_shell: true, ..launch })
        }
        "trap" => Args::leading(rest, "").1.first().map(|text| Launch::script(text)),
        "watch" => {
            let text = Args::leading(rest, "-n --interval").1.join(" ");
            Some(Launch { repeated: true, ..Launch::script(&text) })
        }
        "ssh" => {
            let values = "-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w";
            let after_host = Args::leading(rest, values).1.get(1..).unwrap_or_default();
            let launch = match Args::leading(after_host, values).1 {
                [] => from_file("-", &[]),
                words => Some(Launch::script(&words.join(" "))),
            };
            launch.map(|launch| Launch { remote: true, ..launch })
        }
        "git" => git_script(command),
        "su" | "runuser" | "flock" | "script" => {
            let args = Args::plain(rest, "-c --command");
            let wrapped = wrapped(program, rest);
            // `-c` may also be an option of the command that `flock` or `runuser` starts.
            let wrapped =
                wrapped.filter(|inner| inner.words.first().is_some_and(|w| !w.starts_with('-')));
            match (wrapped, args.values("-c --command").next()) {
                (Some(wrapped), _) if program == "flock" || args.has("-u --user") => Some(wrapped),
                (_, Some(text)) => Some(Launch::script(text)),
                _ => from_file("-", &[]).filter(|_| program == "su"),
            }
        }
        _ if SHELLS.contains(&program) => {
            let (options, operands) = Args::leading(rest, "-o +o -O +O --rcfile --init-file");
            match operands {
                _ if options.has("-n --help --version") => None,
                [text, arguments @ ..] if options.has("-c") => {
                    let words = arguments.get(1..).unwrap_or_default().to_vec();
                    let variables =
                        Vec::from_iter(arguments.first().map(|name| ("0".into(), name.clone())));
                    Some(Launch { words, variables, ..Launch::script(text) })
                }
                [name, arguments @ ..] if !options.has("-s") => from_file(name, arguments),
                arguments => from_file("-", arguments),
            }
        }
        _ => wrapped(program, rest).or_else(|| packages::launch(program, rest)).or_else(|| {
            let launch =
                from_file(&command.words[0], rest).filter(|_| command.words[0].contains('/'));
            launch.filter(|launch| launch.script.as_deref().is_some_and(is_shell_script))
        }),
    };
    Vec::from_iter(launch)
}

fn is_shell_script(text: &str) -> bool {
    let interpreter = text.strip_prefix("#!").and_then(|rest| rest.lines().next());
    interpreter.is_none_or(|line| line.split(' ').any(|word| SHELLS.contains(&base_name(word))))
}

fn wrapped(program: &str, mut rest: &[String]) -> Option<Launch> {
    let is_its = |name: &str| {
        name.strip_prefix(program).is_some_and(|verb| verb.is_empty() || verb.starts_with(' '))
    };
    let &(name, values, skipped) = WRAPPERS.iter().find(|(name, ..)| is_its(name))?;
    if let Some((_, verb)) = name.split_once(' ') {
        rest = Args::leading(rest, values).1.split_first().filter(|(first, _)| *first == verb)?.1;
    }
    let (options, operands) = Args::leading(rest, values);
    let only_reports = match program {
        "command" => "-v -V",
        "sudo" => "-l --list -e --edit -V --help --version",
        _ => "--help --version",
    };
    if options.has(only_reports) {
        return None;
    }
    let mut words = operands.get(skipped..)?;
    let mut launch =
        Launch { same_shell: matches!(program, "command" | "builtin"), ..Launch::default() };
    while let [first, others @ ..] = words {
        match first.split_once('=').filter(|(name, _)| !name.contains('/')) {
            Some((name, value)) => launch.variables.push((name.to_owned(), value.to_owned())),
            None if first == "-" || first == "--" => {}
            None => break,
        }
        words = others;
    }
    let folder = if program == "sudo" { "-D --chdir" } else { "-C --chdir --directory" };
    launch.folder = options.values(folder).last().map(str::to_owned);
    launch.words = words.to_vec();
    if let Some(text) = options.values("-S --split-string").next() {
        launch.script = Some(format!("{text} \"$@\"").into());
    } else if words.is_empty() && program == "sudo" && options.has("-s -i --shell --login") {
        launch.words = vec!["sh".to_owned()];
    }
    Some(launch)
}

/// The script of `git submodule foreach`, `git rebase --exec` or `git bisect run`.
fn git_script(command: &Command) -> Option<Launch> {
    let after = |verb: &str| {
        let at = command.words.iter().position(|word| word == verb)?;
        Some(Args::leading(&command.words[at + 1..], "").1)
    };
    let launch = match command.args().operands().next()? {
        "submodule" => match after("foreach")? {
            [text] => Launch::script(text),
            words => Launch::command(words),
        },
        "bisect" => Launch::command(after("run")?),
        "rebase" => Launch::script(&Vec::from_iter(command.args().values("-x --exec")).join("\n")),
        _ => return None,
    };
    Some(Launch { repeated: true, ..launch })
}

/// One launch for each item, with the item in place of `mark`, or else at the end.
fn for_each<'a>(words: &[String], mark: &str, items: impl Iterator<Item = &'a str>) -> Vec<Launch> {
    let mut items: Vec<&str> = items.filter(|item| !item.is_empty()).take(MAX_ITEMS).collect();
    let bytes: usize = words.iter().map(|word| word.len() + 1).sum();
    if items.is_empty() || bytes > MAX_ITEM_BYTES || items.iter().any(|i| i.len() > MAX_ITEM_BYTES)
    {
        items = vec![UNKNOWN];
    }
    let launch = |item: &str| {
        let words = match mark {
            "" => [words, &[item.to_owned()]].concat(),
            _ => words.iter().map(|word| word.replace(mark, item)).collect(),
        };
        Launch { words, repeated: true, takes_stdin: true, ..Launch::default() }
    };
    items.into_iter().map(launch).collect()
}

fn xargs(rest: &[String], stdin: Option<&str>) -> Vec<Launch> {
    let values =
        "-a --arg-file -d --delimiter -E -I -J -L -n --max-args -P --max-procs -s --max-chars";
    let (options, words) = Args::leading(rest, values);
    let input = stdin.unwrap_or_default();
    let default_mark = options.has("-i --replace").then_some("{}");
    match options.values("-I -J --replace").next().or(default_mark) {
        _ if words.is_empty() => Vec::new(),
        Some(mark) => for_each(words, mark, input.lines()),
        None => {
            let items = input.split_whitespace().take(MAX_ITEMS).map(str::to_owned);
            let words = words.iter().cloned().chain(items).collect();
            vec![Launch { words, repeated: true, takes_stdin: true, ..Launch::default() }]
        }
    }
}

fn parallel(rest: &[String], stdin: Option<&str>) -> Vec<Launch> {
    let values = "-j --jobs -P -n -N -a --arg-file -S --sshlogin --delay --timeout --halt --joblog";
    let mut groups = Args::leading(rest, values).1.split(|word| word.starts_with(":::"));
    let text = groups.next().unwrap_or_default().join(" ");
    let items = groups.flatten().map(String::as_str).chain(stdin.unwrap_or_default().lines());
    let mark = if text.contains("{}") { "{}" } else { "" };
    let as_script =
        |launch: Launch| Launch { script: Some(launch.words.join(" ").into()), ..launch };
    for_each(&[text], mark, items).into_iter().map(as_script).collect()
}

fn find_actions(rest: &[String]) -> Vec<Launch> {
    let results = find::results(rest);
    let actions = find::actions(rest).take(MAX_ITEMS);
    actions.flat_map(|words| for_each(words, "{}", results.iter().map(String::as_str))).collect()
}
