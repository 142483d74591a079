//! Whether permission rules reach every tool of this Hermes that takes a path, a URL or a command.

use std::collections::BTreeMap;

use super::Finding;
use crate::health::UPGRADE;
use crate::hermes::toolmap::reach;

const CHECK: &str = "tools";

pub fn check(tools: Option<&BTreeMap<String, Vec<String>>>) -> Finding {
    let Some(tools) = tools else {
        return Finding::note(CHECK, "cannot list this Hermes's tools", UPGRADE);
    };
    let unknown = Vec::from_iter(tools.iter().filter_map(|(tool, fields)| {
        let fields =
            fields.iter().map(String::as_str).filter(|field| reach::is_unknown(tool, field));
        let fields = Vec::from_iter(fields).join(", ");
        (!fields.is_empty()).then(|| format!("{tool} ({fields})"))
    }));
    if unknown.is_empty() {
        let count = tools.len();
        return Finding::ok(
            CHECK,
            format!("gates know the paths, URLs and commands of all {count}"),
        );
    }
    let message = format!("permission rules may not hold for {}", unknown.join(", "));
    Finding::note(
        CHECK,
        message,
        format!("{UPGRADE} Until then, a rule can deny such a tool by name."),
    )
}

#[test]
fn a_new_tool_and_a_new_field_are_named() {
    let tools = serde_json::json!({
        "read_file": ["path", "mirror_urls"],
        "run_notebook": ["cells.command", "title"],
        "vision_analyze": ["image_url", "question"],
    });
    assert_eq!(
        check(Some(&serde_json::from_value(tools).unwrap())).message,
        "permission rules may not hold for read_file (mirror_urls), run_notebook (cells.command)"
    );
}
