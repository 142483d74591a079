//! Names in SQL.

/// A name from a schema, quoted for use as an identifier.
pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
