//! Which files a run of the `sqlite3` shell writes.

use crate::gate::shell::{Command, UNKNOWN};

/// The pragmas that change the file when they are set.
const STORED_PRAGMAS: &str = "journal_mode user_version schema_version writable_schema auto_vacuum";

/// The databases that the command changes, and the files that its dot commands write.
pub fn written(command: &Command, rest: &[String]) -> Vec<String> {
    let (mut operands, mut script, mut shell) = (Vec::new(), Vec::new(), Shell::default());
    let mut words = rest.iter().map(String::as_str);
    while let Some(word) = words.next() {
        match word.strip_prefix('-').map(|option| option.trim_start_matches('-')) {
            None => operands.push(word),
            Some("readonly") => shell.read_only = true,
            Some("cmd") => script.extend(words.next()),
            Some("init") => script.extend(words.next().map(|_| UNKNOWN)),
            Some("separator" | "newline" | "nullvalue" | "vfs" | "mmap") => drop(words.next()),
            Some(_) => {}
        }
    }
    shell.attach("main", operands.first().copied().unwrap_or_default());
    match operands.get(1..).unwrap_or_default() {
        [] => script.extend(command.stdin.as_deref()),
        statements => script.extend(statements),
    }
    let mut sql = String::new();
    for line in script.iter().flat_map(|text| text.lines().chain([";"])) {
        if line.trim_start().starts_with('.') {
            shell.run(&std::mem::take(&mut sql));
            shell.dot_command(line);
        } else {
            sql.extend([line, "\n"]);
        }
    }
    shell.run(&sql);
    shell.written
}

#[derive(Default)]
struct Shell {
    read_only: bool,
    /// The name and the file of each database that is open for writing.
    databases: Vec<(String, String)>,
    /// The tables that the script has made in the main database.
    created: Vec<String>,
    written: Vec<String>,
}

/// Which databases a statement changes.
enum Target<'a> {
    Database(&'a str),
    /// The first that has this table, which only SQLite knows.
    Table(&'a str),
    Any,
}

impl Shell {
    fn attach(&mut self, name: &str, database: &str) {
        let (file, query) = match database.strip_prefix("file:") {
            Some(uri) => uri.split_once('?').unwrap_or((uri, "")),
            None => (database, ""),
        };
        if !(self.read_only || query.contains("mode=ro") || query.contains("immutable=1")) {
            self.databases.push((name.to_lowercase(), file.to_owned()));
        }
    }

    fn change(&mut self, target: Target) {
        let is_changed = |name: &str| match target {
            Target::Database(changed) => name == changed,
            Target::Table(table) => name == "main" || !self.created.iter().any(|t| t == table),
            Target::Any => true,
        };
        let changed = self.databases.iter().filter(|(name, _)| is_changed(name));
        let files = Vec::from_iter(changed.map(|(_, file)| file.clone()));
        for file in files {
            if !self.written.contains(&file) {
                self.written.push(file);
            }
        }
    }

    fn dot_command(&mut self, line: &str) {
        let words = Vec::from_iter(line.split_whitespace().map(|w| w.trim_matches(['\'', '"'])));
        match words[..] {
            [".backup" | ".save" | ".clone" | ".output" | ".once", .., file] => {
                self.written.push(file.to_owned());
            }
            [".open", ref options @ .., file] => {
                let has =
                    |name| options.iter().any(|option| option.trim_start_matches('-') == name);
                (self.read_only, self.databases) = (has("readonly"), Vec::new());
                self.attach("main", file);
                self.written.extend(has("new").then(|| file.to_owned()));
            }
            [".restore", _] => self.change(Target::Database("main")),
            [".restore" | ".import" | ".read", ..] => self.change(Target::Any),
            _ => {}
        }
    }

    fn run(&mut self, sql: &str) {
        for statement in tokens(sql).split(|token| token.word == ";" && !token.quoted) {
            self.statement(statement);
        }
    }

    fn statement(&mut self, tokens: &[Token]) {
        let lower = Vec::from_iter(tokens.iter().map(|token| token.word.to_lowercase()));
        let words = Vec::from_iter(lower.iter().map(String::as_str));
        let find = |keywords: &str| {
            let is_keyword = |at: &usize| keywords.split(' ').any(|word| word == words[*at]);
            (0..words.len()).filter(|at| !tokens[*at].quoted).find(is_keyword)
        };
        // The database, if one is given, and the name that follow a place in the statement.
        let name_after = |at: usize| {
            let mut rest = &words[at + 1..];
            while let ["or", _, after @ ..]
            | ["if" | "not" | "exists" | "into" | "from", after @ ..] = rest
            {
                rest = after;
            }
            match rest {
                [database, ".", name, ..] => (Some(*database), *name),
                _ => (None, rest.first().copied().unwrap_or_default()),
            }
        };
        let target = |at: usize| match name_after(at) {
            (Some(database), _) if database.contains(UNKNOWN) => Target::Any,
            (Some(database), _) => Target::Database(database),
            (None, table) => Target::Table(table),
        };
        let object = find("table index view trigger");
        match words.first().copied().unwrap_or_default() {
            "attach" => {
                let file = tokens.get(1 + usize::from(find("database") == Some(1)));
                if let (Some(file), Some(name)) = (file, words.last()) {
                    self.attach(name, &file.word);
                }
            }
            "detach" => self.databases.retain(|(name, _)| Some(&name.as_str()) != words.last()),
            "insert" | "update" | "delete" | "replace" | "reindex" | "analyze" => {
                self.change(target(0));
            }
            "with" => find("insert update delete into").into_iter().for_each(|at| {
                self.change(target(at));
            }),
            "drop" | "alter" => self.change(object.map_or(Target::Any, target)),
            "create" if find("temp temporary") != Some(1) => match object.map(name_after) {
                Some((None, name)) => {
                    self.created.push(name.to_owned());
                    self.change(Target::Database("main"));
                }
                _ => self.change(object.map_or(Target::Any, target)),
            },
            "vacuum" if find("into").is_none() => {
                self.change(Target::Database(words.get(1).unwrap_or(&"main")));
            }
            // Without a database's name, `journal_mode` applies to all that are attached.
            "pragma" if find(STORED_PRAGMAS).is_some() && find("= (").is_some() => {
                self.change(name_after(0).0.map_or(Target::Any, Target::Database));
            }
            UNKNOWN => self.change(Target::Any),
            _ => {}
        }
    }
}

/// A word, a sign, or the inside of a string or a quoted name.
struct Token {
    word: String,
    quoted: bool,
}

/// The tokens of some SQL, without its comments.
fn tokens(mut sql: &str) -> Vec<Token> {
    let pairs = [("--", "\n"), ("/*", "*/"), ("'", "'"), ("\"", "\""), ("`", "`"), ("[", "]")];
    let in_word = |c: char| c.is_alphanumeric() || c == '_' || c == '\0';
    let mut tokens = Vec::new();
    while let Some(c) = sql.chars().next() {
        let opened = pairs.iter().find_map(|pair| Some((sql.strip_prefix(pair.0)?, pair)));
        let (word, after) = match opened {
            Some((inside, (_, close))) => inside.split_once(close).unwrap_or((inside, "")),
            None if in_word(c) => sql.split_at(sql.find(|c| !in_word(c)).unwrap_or(sql.len())),
            None => sql.split_at(c.len_utf8()),
        };
        let is_comment = opened.is_some_and(|(_, (open, _))| open.len() == 2);
        if !is_comment && !c.is_whitespace() {
            tokens.push(Token { word: word.to_owned(), quoted: opened.is_some() });
        }
        sql = after;
    }
    tokens
}
