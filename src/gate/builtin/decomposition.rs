//! `commit-decomposition`: advice to split a commit that does several things.

use super::{Objection, commits};
use crate::gate::event::subject::Subject;

const MANY_BULLETS: usize = 3;
const TYPES: [&str; 11] =
    ["build", "chore", "ci", "docs", "feat", "fix", "perf", "refactor", "revert", "style", "test"];

pub fn check(subject: &Subject) -> Objection {
    subject.find_command(|command| {
        let args = commits(command).then(|| command.args()).filter(|args| !args.has("--amend"))?;
        let message = Vec::from_iter(args.values("-m --message")).join("\n\n");
        let mut lines = message.trim_start().lines().map(str::trim);
        let title_type = conventional_type(lines.next()?);
        let sign = if lines.clone().filter(|line| bullet(line).is_some()).count() >= MANY_BULLETS {
            "lists three or more changes"
        } else {
            let mut types = lines.filter_map(|line| conventional_type(bullet(line).unwrap_or(line)));
            types.find(|kind| Some(*kind) != title_type).map(|_| "mixes types of change")?
        };
        Some(format!(
            "The commit message {sign}, and a commit that does several things is hard to review and to \
             revert. If the changes can stand alone, split them with `git add -p` into a commit each."
        ))
    })
}

/// The text of a list item.
fn bullet(line: &str) -> Option<&str> {
    let (mark, text) = line.split_once(' ')?;
    let numbered = mark.strip_suffix(['.', ')']).is_some_and(|number| number.parse::<u8>().is_ok());
    (numbered || matches!(mark, "-" | "*" | "+" | "\u{2022}")).then_some(text)
}

/// The `fix` of `fix(parser)!: ...`.
fn conventional_type(line: &str) -> Option<&'static str> {
    let head = line.split_once(':')?.0.trim_end_matches('!');
    let name =
        head.strip_suffix(')').and_then(|head| head.split_once('(')).map_or(head, |split| split.0);
    TYPES.into_iter().find(|kind| *kind == name)
}
