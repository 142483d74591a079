//! A session's messages as a person reads them.

use rusqlite::{Connection, Result};
use serde::{Deserialize, Serialize};

use super::{calls, text};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Said {
    pub role: String,
    /// In Unix seconds.
    pub at: Option<f64>,
    pub text: String,
    /// Each as its tool's name and its arguments.
    pub calls: Vec<String>,
}

/// Those that a compression has hidden from the model are among them, and those that were rewound are not.
pub fn messages(conn: &Connection, session: &str) -> Result<Vec<Said>> {
    let has = |column| conn.column_exists(Some("main"), "messages", column) == Ok(true);
    let shown = match (has("active"), has("compacted")) {
        (true, true) => "active IS NOT 0 OR compacted",
        (true, false) => "active IS NOT 0",
        (false, _) => "1",
    };
    let sql = format!(
        "SELECT role, CAST(timestamp AS REAL), content, tool_calls FROM messages
         WHERE session_id = ? AND ({shown}) ORDER BY rowid"
    );
    let mut query = conn.prepare(&sql)?;
    let all = query.query_map([session], |row| {
        let string = |at| {
            Ok::<_, rusqlite::Error>(String::from_utf8_lossy(
                row.get_ref(at)?.as_bytes().unwrap_or_default(),
            ))
        };
        let calls =
            calls::parse(&string(3)?).into_iter().map(|it| format!("{} {}", it.name, it.arguments));
        let text = text::plain(&string(2)?).into_owned();
        Ok(Said { role: string(0)?.into(), at: row.get(1)?, text, calls: calls.collect() })
    })?;
    all.collect()
}
