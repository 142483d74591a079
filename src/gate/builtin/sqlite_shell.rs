//! Which files a run of the `sqlite3` shell writes.

use crate::gate::shell::{Command, UNKNOWN};

/// The database, if the command changes it, and the files that its dot commands write.
pub fn written(command: &Command, rest: &[String]) -> Vec<String> {
    let (mut operands, mut script, mut read_only) = (Vec::new(), Vec::new(), false);
    let mut words = rest.iter().map(String::as_str);
    while let Some(word) = words.next() {
        match word.strip_prefix('-').map(|option| option.trim_start_matches('-')) {
            None => operands.push(word),
            Some("readonly") => read_only = true,
            Some("cmd") => script.extend(words.next()),
            Some("init") => script.extend(words.next().map(|_| UNKNOWN)),
            Some("separator" | "newline" | "nullvalue" | "vfs" | "mmap") => drop(words.next()),
            Some(_) => {}
        }
    }
    let Some((database, statements)) = operands.split_first() else { return Vec::new() };
    script.extend(if statements.is_empty() {
        Vec::from_iter(command.stdin.as_deref())
    } else {
        statements.to_vec()
    });
    let (file, query) = match database.strip_prefix("file:") {
        Some(uri) => uri.split_once('?').unwrap_or((uri, "")),
        None => (*database, ""),
    };
    read_only |= query.contains("mode=ro") || query.contains("immutable=1");

    let (mut found, mut sql, mut writes) = (Vec::new(), String::new(), false);
    for line in script.iter().flat_map(|text| text.lines().chain([";"])) {
        let mut words = line.split_whitespace();
        match words.next() {
            Some(".backup" | ".save" | ".clone" | ".output" | ".once") => {
                found.extend(words.last().map(|file| file.trim_matches(['\'', '"']).to_owned()));
            }
            Some(".restore" | ".import" | ".read") => writes = true,
            Some(word) if word.starts_with('.') => {}
            _ => sql.extend([line, "\n"]),
        }
    }
    if !read_only && (writes || without_literals(&sql).split(';').any(changes_database)) {
        found.push(file.to_owned());
    }
    found
}

/// SQL in lower case, without its strings, quoted names and comments.
fn without_literals(mut sql: &str) -> String {
    let mut bare = String::new();
    while let Some(c) = sql.chars().next() {
        let pairs = [("'", "'"), ("\"", "\""), ("--", "\n"), ("/*", "*/")];
        match pairs.iter().find_map(|(open, close)| Some((sql.strip_prefix(open)?, close))) {
            Some((inside, close)) => {
                sql = inside.split_once(close).map_or("", |(_, after)| after);
                bare.push(' ');
            }
            None => {
                sql = &sql[c.len_utf8()..];
                bare.push(c.to_ascii_lowercase());
            }
        }
    }
    bare
}

fn changes_database(statement: &str) -> bool {
    let words = statement.split(|c: char| !(c.is_alphanumeric() || c == '_' || c == '\0'));
    let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
    let has = |names: &[&str]| words.iter().any(|word| names.contains(word));
    match words.first().copied().unwrap_or_default() {
        "insert" | "update" | "delete" | "replace" | "drop" | "alter" | "reindex" | "analyze"
        | UNKNOWN => true,
        "create" => !has(&["temp", "temporary"]),
        "with" => has(&["insert", "update", "delete", "into"]),
        "vacuum" => !has(&["into"]),
        "pragma" => {
            let stored = [
                "journal_mode",
                "user_version",
                "schema_version",
                "writable_schema",
                "auto_vacuum",
            ];
            has(&stored) && statement.contains(['=', '('])
        }
        _ => false,
    }
}
