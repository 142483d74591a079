//! `secrets`: a person's say before a credential reaches the model or leaves the machine.

use std::path::Path;

use super::Objection;
use crate::gate::access::{self, resolved};
use crate::gate::event::subject::Subject;
use crate::gate::shell::Command;
use crate::gate::text::wildcard;
use crate::hermes::toolmap::names;

/// The ends of paths that hold credentials. A folder counts with all that is in it.
const SECRET_PATHS: &str = ".env .env.* *.env .envrc .netrc .pgpass .npmrc .pypirc .git-credentials \
    .vault-token id_rsa id_dsa id_ecdsa id_ed25519 *.key *key.pem *.p12 *.pfx *.kdbx .ssh .ssh/* .gnupg \
    .gnupg/* .aws .aws/credentials .azure/* .kube/config .docker/config.json .config/gcloud/* \
    .config/gh/hosts.yml .cargo/credentials* .claude/.credentials.json /proc/*/environ";
/// The ends of paths among those that hold none.
const PUBLIC_PATHS: &str =
    "*.pub *.example *.sample *.template *.dist .ssh/known_hosts* .ssh/config .ssh/authorized_keys";
/// A variable is secret if one of these is a word of its name.
const SECRET_WORDS: &str = "TOKEN SECRET PASSWORD PASSWD PASSPHRASE KEY APIKEY CREDENTIALS";
/// Programs that print their arguments, or send them away.
const REVEALING: &str = "echo printf curl wget http https nc ncat socat ssh";
const PRINTING_SECRETS: [&str; 5] = [
    "gh auth token",
    "gcloud auth print-access-token",
    "aws configure export-credentials",
    "security find-generic-password",
    "op read",
];

pub fn check(subject: &Subject) -> Objection {
    // Hermes refuses these to its own reading tool, so there is nothing to approve.
    let is_refused = |file: &Path| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        subject.call.name == "Read"
            && !subject.is_alias
            && (names::read_file_refuses(&name) || in_hermes(subject, file))
    };
    let is_secret =
        |file: &Path| !is_refused(file) && (looks_secret(file) || in_hermes(subject, file));
    // A search for names shows no content.
    let files = if subject.call.name == "Glob" { Vec::new() } else { access::read(subject) };
    let file = files.into_iter().find(|file| is_secret(file) || is_secret(&resolved(file)));
    let what = match file {
        Some(file) => Some(file.display().to_string()),
        None => subject.find_command(|command| reveals(command, subject))?,
    };
    Ok(what.map(|what| {
        format!(
            "This reads or sends what may be a secret, and a secret that has been seen cannot be \
             taken back. Without approval, go on without it.\nIt is: {what}"
        )
    }))
}

fn looks_secret(file: &Path) -> bool {
    let path = file.to_string_lossy().to_lowercase();
    let name = path.rsplit('/').next().unwrap_or_default();
    let ends_like = |patterns: &str| {
        patterns.split(' ').any(|end| match end.contains('/') {
            true => wildcard::fits(&format!("*{end}"), &path),
            false => wildcard::fits(end, name),
        })
    };
    ends_like(SECRET_PATHS) && !ends_like(PUBLIC_PATHS)
}

fn in_hermes(subject: &Subject, file: &Path) -> bool {
    let inside = file.strip_prefix(subject.home.root());
    inside.is_ok_and(|rest| names::CREDENTIALS_IN_HOME.iter().any(|name| rest.starts_with(name)))
}

fn is_secret_variable(name: &str) -> bool {
    name.split('_').any(|word| SECRET_WORDS.split(' ').any(|secret| secret == word))
}

/// The secret that a command prints or sends, other than from a file.
fn reveals(command: &Command, subject: &Subject) -> Option<String> {
    let rest = command.words.get(1..)?;
    match command.program() {
        "env" | "printenv" | "set" if rest.is_empty() => Some("every variable".to_owned()),
        "printenv" => {
            rest.iter().find(|name| is_secret_variable(name)).map(|name| format!("${name}"))
        }
        // The reader does not know a variable's value, and keeps only a mark where it stood.
        program if REVEALING.split(' ').any(|listed| listed == program) => {
            rest.iter().find(|word| word.contains(crate::gate::shell::UNKNOWN))?;
            let script = subject.call.input["command"].as_str()?;
            let mut names = script.split('$').skip(1).filter_map(|after| {
                after
                    .trim_start_matches('{')
                    .split(|c: char| !c.is_alphanumeric() && c != '_')
                    .next()
            });
            names.find(|name| is_secret_variable(name)).map(|name| format!("${name}"))
        }
        _ => {
            let phrase = PRINTING_SECRETS.into_iter().find(|phrase| command.runs(phrase))?;
            Some(format!("the output of `{phrase}`"))
        }
    }
}
