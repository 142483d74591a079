//! Correcting the path of an edit from its result.
//!
//! A relative path follows the terminal's `cd`, which `state.db` does not record.
//! Only the result says which file was written.

use std::path::Path;

use serde_json::Value;

/// The file among `written` that a call for `guessed` must have meant, if that is another.
pub fn correction<'a>(guessed: &str, written: &'a [String]) -> Option<&'a str> {
    let name = Path::new(guessed).file_name()?;
    let mut alike = written.iter().filter(|path| Path::new(path).file_name() == Some(name));
    let only = alike.next().filter(|_| alike.next().is_none())?;
    (only != guessed && Path::new(only).is_absolute()).then_some(only)
}

/// Sets `file_path` in the line that starts at `start`, for each (tool use id, path).
pub fn rewrite(out: &mut Vec<u8>, start: usize, paths: &[(String, &str)]) -> Option<()> {
    let end = start + memchr::memchr(b'\n', &out[start..])?;
    let mut line: Value = serde_json::from_slice(&out[start..end]).ok()?;
    for block in line["message"]["content"].as_array_mut()? {
        if let Some((_, path)) = paths.iter().find(|(id, _)| block["id"] == **id) {
            block["input"]["file_path"] = (*path).into();
        }
    }
    out.splice(start..end, line.to_string().into_bytes());
    Some(())
}
