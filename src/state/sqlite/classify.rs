//! What kind of statement a piece of SQL is, from its leading words.

/// The text after any leading blanks and comments.
fn skip_blanks(mut sql: &str) -> &str {
    loop {
        sql = sql.trim_start_matches([' ', '\t', '\n', '\r', '\x0c']);
        sql = if let Some(comment) = sql.strip_prefix("--") {
            comment.split_once('\n').map_or("", |(_, rest)| rest)
        } else if let Some(comment) = sql.strip_prefix("/*") {
            comment.split_once("*/").map_or("", |(_, rest)| rest)
        } else {
            return sql;
        };
    }
}

/// Whether anything but blanks and comments follows the first `used` bytes.
pub fn continues_after(sql: &str, used: usize) -> bool {
    !skip_blanks(sql.get(used..).unwrap_or_default()).is_empty()
}

fn in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || !c.is_ascii()
}

/// The leading words and signs of a statement, in lower case.
fn tokens(mut sql: &str) -> impl Iterator<Item = String> {
    let all = std::iter::from_fn(move || {
        sql = skip_blanks(sql);
        let word = sql.find(|c| !in_word(c)).unwrap_or(sql.len());
        let (token, rest) = sql.split_at_checked(word.max(1))?;
        sql = rest;
        Some(token.to_ascii_lowercase())
    });
    all.skip_while(|token| token == ";" || token == "\u{feff}")
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StatementKind {
    Begin,
    Commit,
    /// Of the whole transaction, not to a savepoint.
    Rollback,
    RollbackTo,
    Savepoint,
    Release,
    /// INSERT, UPDATE or DELETE, perhaps after a WITH clause; or a query that starts with one.
    Change {
        replaces: bool,
    },
    /// FTS5's command to optimise the index of this name.
    Optimize(String),
    /// `CREATE ... IF NOT EXISTS`, which is safe to run twice.
    CreateIfMissing,
    Vacuum,
    /// `VACUUM INTO`, which only reads the database.
    VacuumInto,
    Pragma,
    Explain,
    Other,
}

impl StatementKind {
    pub fn of(sql: &str) -> Self {
        let words: Vec<_> = tokens(sql).take(14).take_while(|token| token != ";").collect();
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        match words[..] {
            ["begin", ..] => Self::Begin,
            ["commit" | "end", ..] => Self::Commit,
            ["rollback", ..] if !words.contains(&"to") => Self::Rollback,
            ["rollback", ..] => Self::RollbackTo,
            ["savepoint", ..] => Self::Savepoint,
            ["release", ..] => Self::Release,
            [
                "insert",
                "into",
                table,
                "(",
                column,
                ")",
                "values",
                "(",
                "'",
                "optimize",
                "'",
                ")",
            ] if table == column => Self::Optimize(table.to_owned()),
            ["insert" | "update" | "delete" | "replace" | "with", ..] => Self::Change {
                replaces: sql
                    .as_bytes()
                    .windows(7)
                    .any(|word| word.eq_ignore_ascii_case(b"replace")),
            },
            ["create", ..]
                if words.windows(3).take(4).any(|three| three == ["if", "not", "exists"]) =>
            {
                Self::CreateIfMissing
            }
            ["vacuum", ..] if words.contains(&"into") => Self::VacuumInto,
            ["vacuum", ..] => Self::Vacuum,
            ["pragma", ..] => Self::Pragma,
            ["explain", ..] => Self::Explain,
            _ => Self::Other,
        }
    }
}

pub fn may_end_transaction(sql: &str) -> bool {
    tokens(sql)
        .next()
        .is_some_and(|verb| matches!(&*verb, "commit" | "end" | "release" | "rollback"))
}

/// The name of the index, if this is FTS5's command to merge some of its segments.
pub fn index_to_merge(sql: &str) -> Option<String> {
    let words: Vec<_> = tokens(sql).take(13).collect();
    let name = words.get(2)?;
    let command = format!("insert into {name} ( {name} , rank ) values ( ' merge '");
    (words.join(" ") == command).then(|| name.clone())
}

/// Whether `name` stands in `sql` as a word or in quotes, and not just in a comment or a text.
pub fn names(mut sql: &str, name: &str) -> bool {
    loop {
        sql = skip_blanks(sql);
        let Some(first) = sql.chars().next() else { return false };
        let (word, rest) = match first {
            '\'' | '"' | '`' | '[' => {
                let end = if first == '[' { ']' } else { first };
                sql[1..].split_once(end).unwrap_or_default()
            }
            _ => sql.split_at(sql.find(|c| !in_word(c)).unwrap_or(sql.len()).max(1)),
        };
        if first != '\'' && word.eq_ignore_ascii_case(name) {
            return true;
        }
        sql = rest;
    }
}

/// Python's test for statements that open an implicit transaction and have a row count.
pub fn is_dml(sql: &str) -> bool {
    let start = skip_blanks(sql).as_bytes();
    ["insert", "update", "delete", "replace"].iter().any(|verb| {
        start.get(..verb.len()).is_some_and(|word| word.eq_ignore_ascii_case(verb.as_bytes()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_merge_command_names_an_index_to_merge() {
        for (sql, name) in [
            ("INSERT INTO F(f, rank) VALUES('merge', ?)", Some("f")),
            ("INSERT INTO f(f, rank) VALUES('usermerge', 2)", None),
            ("INSERT INTO f(text, rank) VALUES('merge', 2)", None),
            ("SELECT 'merge'", None),
        ] {
            assert_eq!(index_to_merge(sql).as_deref(), name, "{sql}");
        }
    }

    #[test]
    fn a_comment_or_a_text_names_nothing() {
        for sql in ["INSERT INTO Idx(x)", "SELECT '--', \"idx\"", "é [idx]", "main.`idx`"] {
            assert!(names(sql, "idx"), "{sql}");
        }
        for sql in ["-- idx\nx", "/* idx */", "SELECT 'it''s idx', 'idx'", "idx_data", "'idx"] {
            assert!(!names(sql, "idx"), "{sql}");
        }
    }

    #[test]
    fn kinds_survive_comments_case_and_spacing() {
        for (sql, kind) in [
            ("/* x */ -- y\n ;; CoMMit;", StatementKind::Commit),
            ("END TRANSACTION", StatementKind::Commit),
            ("rollback transaction", StatementKind::Rollback),
            ("ROLLBACK TRANSACTION TO SAVEPOINT a", StatementKind::RollbackTo),
            ("INSERT INTO f ( F ) VALUES ( 'optimize' );", StatementKind::Optimize("f".into())),
            ("INSERT INTO f(g) VALUES('optimize')", StatementKind::Change { replaces: false }),
            (
                "INSERT INTO f(f) VALUES('optimize'), ('x')",
                StatementKind::Change { replaces: false },
            ),
            ("insert or Replace into t values (1)", StatementKind::Change { replaces: true }),
            ("CREATE UNIQUE INDEX IF NOT EXISTS i ON t(x)", StatementKind::CreateIfMissing),
            ("VACUUM main INTO 'x'", StatementKind::VacuumInto),
            ("beginning", StatementKind::Other),
            ("é", StatementKind::Other),
            ("", StatementKind::Other),
        ] {
            assert_eq!(StatementKind::of(sql), kind, "{sql}");
        }
    }
}
