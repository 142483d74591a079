//! `pr-caller-evidence` and `pr-precommit-evidence`: lines that a new pull request's body should have.

use std::io::Read;

use super::Objection;
use crate::gate::access::harm;
use crate::gate::event::subject::Subject;
use crate::gate::shell::{Command, UNKNOWN};

const MAX_BODY_BYTES: u64 = 1 << 20;
const MAX_FILES: usize = 4;

pub fn callers(subject: &Subject) -> Objection {
    // The callers in another repository are not in this checkout to be searched.
    let lacking = subject.find_command(|command| {
        (lacks(subject, command, &["caller chain verified:"]) && !command.args().has("-R --repo"))
            .then_some(())
    })?;
    Ok(lacking.map(|()| {
        "The pull request does not say that the callers of the changed code were checked, so a reviewer \
         cannot tell what else it affects. Search for them, and put a line in the body (with --body or \
         a --body-file written earlier): `Caller chain verified: <what you searched and found>`."
            .to_owned()
    }))
}

pub fn precommit(subject: &Subject) -> Objection {
    let leads = ["pre-commit verified:", "pre-commit: verified by ci", "pre-commit: n/a"];
    let lacking = subject.find_command(|command| lacks(subject, command, &leads).then_some(()))?;
    Ok(lacking.map(|()| {
        "The pull request does not say that the pre-commit checks ran, so a failure would first show in \
         review. Run them, and put one of these lines in the body (with --body or a --body-file written \
         earlier): `Pre-commit verified: <command and result>`, `Pre-commit: verified by CI (<job>)` or \
         `Pre-commit: n/a (<why>)`."
            .to_owned()
    }))
}

/// Whether the command opens a pull request whose body has no line that starts with one of `leads`.
fn lacks(subject: &Subject, command: &Command, leads: &[&str]) -> bool {
    if !command.runs("gh pr create") && !command.runs("gh pr new") {
        return false;
    }
    let args = command.args();
    let body = match (args.values("-b --body").last(), args.values("-F --body-file").last()) {
        (_, Some(file)) => body_in_file(subject, command, file).unwrap_or_default(),
        // As in `--body "$(cat notes.md)"`.
        (Some(body), None) if body.contains(UNKNOWN) => {
            let cats = subject.reading().commands.iter().filter(|other| other.program() == "cat");
            let files = cats
                .take(MAX_FILES)
                .filter_map(|cat| body_in_file(subject, cat, cat.words.get(1)?));
            Vec::from_iter(files.chain([body.to_owned()])).join("\n")
        }
        (Some(body), None) => body.to_owned(),
        (None, None) => return !args.has("-T --template"),
    };
    let mut fenced = false;
    !body.to_lowercase().lines().map(str::trim).any(|line| {
        fenced ^= line.starts_with("```") || line.starts_with("~~~");
        !fenced
            && leads.iter().any(|lead| line.strip_prefix(lead).is_some_and(|rest| !rest.is_empty()))
    })
}

/// A file's content, unless the same script writes it, which would make what is on disk stale.
fn body_in_file(subject: &Subject, command: &Command, file: &str) -> Option<String> {
    let path = command.path(file).filter(|path| file != "-" && path.is_file())?;
    let writes = |other: &Command| {
        harm::targets(other).iter().any(|(word, reach)| {
            *reach == harm::Reach::Content && other.path(word).as_ref() == Some(&path)
        })
    };
    if subject.reading().commands.iter().any(writes) {
        return None;
    }
    let mut bytes = Vec::new();
    std::fs::File::open(&path).ok()?.take(MAX_BODY_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}
