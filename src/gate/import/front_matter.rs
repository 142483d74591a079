//! Hooks in the front matter of skills, commands and agents, which are listed and not imported.

use std::path::Path;

use super::Part;

const FILES: [&str; 3] = ["skills/*/SKILL.md", "commands/**/*.md", "agents/**/*.md"];

/// Lists each such file of the plugin or `.claude` folder at `root`.
pub fn leave_out(part: &mut Part, root: &Path) {
    for file in FILES.iter().flat_map(|pattern| super::files_in(root, pattern)) {
        let why = match std::fs::read(&file) {
            Ok(bytes) if !declares_hooks(&String::from_utf8_lossy(&bytes)) => continue,
            Ok(_) => "hooks in front matter hold only while their skill or agent runs".to_owned(),
            Err(error) => format!("it cannot be read: {error}"),
        };
        part.leave_out(file.strip_prefix(root).unwrap_or(&file).display().to_string(), why);
    }
}

fn declares_hooks(text: &str) -> bool {
    let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim_end);
    lines.next() == Some("---")
        && lines.take_while(|line| *line != "---").any(|line| line.starts_with("hooks:"))
}
