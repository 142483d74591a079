//! Package runners, which start a package's program: `npx`, `pnpm prisma`, `uvx`, `python -m`.

use super::launch::Launch;
use super::{Args, options};

const NPM: &str = "-p --package -c --call -w --workspace -C --prefix --registry --loglevel";
const UV: &str = "-p --python -w --with --with-editable --with-requirements --from --project \
    --package --directory --extra --group --env-file --index --index-url --color --config-file";
/// What `pnpm`, `yarn` and `bun` take for a command of their own or, in most projects, for a script.
/// Any other word may be a package's program.
const NOT_PROGRAMS: &str = "add audit bin build cache check clean config create deploy dev env \
    fetch format help import info init install link lint list ls node outdated pack patch prune \
    publish rebuild remove reset rm root serve set setup start store test uninstall unlink update \
    upgrade version view watch why";

/// The program that a package runner starts, if `program` is one.
pub fn launch(program: &str, rest: &[String]) -> Option<Launch> {
    match program {
        "npx" | "pnpx" | "bunx" => package(rest, NPM),
        "npm" => package(after(rest, NPM, &["exec", "x"])?, NPM),
        "pnpm" | "yarn" | "bun" => script_or_package(rest),
        "uvx" => package(rest, UV),
        "uv" => {
            let tool = after(rest, UV, &["tool"]).unwrap_or(rest);
            in_folder(package(after(tool, UV, &["run"])?, UV)?, rest, UV)
        }
        "pipx" => package(after(rest, "", &["run"])?, "--spec --python"),
        "mise" => {
            let mut parts = after(rest, "-C --cd", &["exec", "x"])?.splitn(2, |word| word == "--");
            parts.nth(1).map(Launch::command)
        }
        "nix" => {
            let rest = after(rest, "", &["develop", "shell"])?;
            rest.splitn(2, |word| word == "-c" || word == "--command").nth(1).map(Launch::command)
        }
        _ if program.trim_end_matches(is_version) == "python" => module(rest),
        _ => None,
    }
}

fn is_version(c: char) -> bool {
    c.is_ascii_digit() || c == '.'
}

/// `pip` for `pip3` or `pip3.12`, which are the same program. Any other name stays.
pub fn unversioned(program: &str) -> &str {
    if program.trim_end_matches(is_version) == "pip" { "pip" } else { program }
}

/// The words after the subcommand, if it is one of these.
fn after<'a>(words: &'a [String], values: &str, verbs: &[&str]) -> Option<&'a [String]> {
    let (verb, rest) = Args::leading(words, values).1.split_first()?;
    verbs.contains(&verb.as_str()).then_some(rest)
}

/// The program in words such as `-y prisma@5 migrate`.
fn package(words: &[String], values: &str) -> Option<Launch> {
    let (options, words) = Args::leading(words, values);
    if let Some(script) = options.values("-c --call").next() {
        return Some(Launch::script(script));
    }
    let (name, arguments) = words.split_first()?;
    // A scope starts with `@` too.
    let version = name.match_indices(['@', '=']).find(|(at, _)| *at > 0);
    let name = &name[..version.map_or(name.len(), |(at, _)| at)];
    let arguments = arguments.strip_prefix(&["--".to_owned()]).unwrap_or(arguments);
    Some(Launch::command(&[&[name.to_owned()], arguments].concat()))
}

fn script_or_package(rest: &[String]) -> Option<Launch> {
    let values = format!("{} --cwd", options::PNPM);
    let words = match Args::leading(rest, &values).1 {
        [verb, _name, words @ ..] if verb == "workspace" => words,
        words => words,
    };
    let launch = match after(words, "", &["exec", "dlx", "x"]) {
        Some(words) => package(words, NPM)?,
        None => {
            let launch = package(after(words, "", &["run"]).unwrap_or(words), &values)?;
            let name = launch.words.first()?;
            NOT_PROGRAMS.split(' ').all(|own| own != name).then_some(launch)?
        }
    };
    in_folder(launch, rest, &values)
}

fn in_folder(launch: Launch, words: &[String], values: &str) -> Option<Launch> {
    let (before, words) = Args::leading(words, values);
    let after = Args::leading(words.get(1..)?, values).0;
    let names = "-C --dir --cwd --directory";
    let folder = before.values(names).chain(after.values(names)).last().map(str::to_owned);
    Some(Launch { folder, ..launch })
}

/// The module that `python -m` runs.
fn module(mut words: &[String]) -> Option<Launch> {
    loop {
        let (word, rest) = words.split_first()?;
        let letters = word.strip_prefix('-').filter(|letters| !letters.starts_with('-'))?;
        words = match letters.find(['m', 'c', 'W', 'X']).map(|at| letters[at..].split_at(1)) {
            Some(("m", "")) => return Some(Launch::command(rest)),
            Some(("m", name)) => {
                return Some(Launch::command(&[&[name.to_owned()], rest].concat()));
            }
            Some(("c", _)) => return None,
            Some((_, "")) => rest.get(1..)?,
            _ => rest,
        };
    }
}
