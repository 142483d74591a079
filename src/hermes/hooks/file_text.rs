//! The text of a file in a read's result, where each line follows its number and a bar.

use serde_json::Value;

/// The key of that text.
pub const FILE_TEXT: &str = "content";

pub struct FileText {
    /// Without the numbers.
    pub text: String,
    pub first_line: u64,
    pub total_lines: Option<u64>,
    is_numbered: bool,
}

impl FileText {
    pub fn of(result: &Value) -> Self {
        let shown = result[FILE_TEXT].as_str().unwrap_or_default();
        let lines = shown.split('\n').map(|line| numbered(line).map_or(line, |(_, text)| text));
        let first_line = numbered(shown).map(|(number, _)| number);
        Self {
            text: Vec::from_iter(lines).join("\n"),
            first_line: first_line.map_or(1, u64::from),
            total_lines: result["total_lines"].as_u64(),
            is_numbered: first_line.is_some(),
        }
    }

    /// Other text, numbered as this was.
    pub fn in_its_form(&self, text: &str) -> String {
        if !self.is_numbered {
            return text.to_owned();
        }
        let lines = (self.first_line..).zip(text.split('\n'));
        Vec::from_iter(lines.map(|(number, line)| format!("{number}|{line}"))).join("\n")
    }
}

fn numbered(line: &str) -> Option<(u32, &str)> {
    let (number, text) = line.split_once('|')?;
    Some((number.trim_start().parse().ok()?, text))
}
