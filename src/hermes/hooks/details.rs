//! A payload's `extra`: the fields that only some hooks have.

use std::path::Path;

use serde_json::Value;

use crate::hermes::python_json;

/// The `status` of a call that was stopped before it ran.
const REFUSALS: [&str; 3] = ["blocked", "pending_approval", "approval_required"];

/// The key of what a terminal call printed, in its result.
pub const OUTPUT: &str = "output";

#[derive(Clone, Debug, Default)]
pub struct Details(Value);

#[derive(Clone, Copy, PartialEq)]
pub enum ToolOutcome {
    Succeeded,
    Failed,
    /// A hook, a guard or the user stopped it, so it never ran.
    Refused,
}

impl Details {
    pub(super) fn new(extra: Value) -> Self {
        Self(extra)
    }

    fn text(&self, key: &str) -> &str {
        self.0[key].as_str().unwrap_or_default()
    }

    /// Whether our plugin marked this shell hook's payload, to say that it runs the gates itself.
    pub fn is_gated_by_plugin(&self) -> bool {
        self.0["gated_by_sidecar_plugin"] == true
    }

    /// Whether this Hermes stores a turn only when it ends.
    pub fn transcript_lags(&self) -> bool {
        self.0["transcript_lags"] == true
    }

    /// The folder that Hermes started in.
    pub fn project_dir(&self) -> Option<&Path> {
        self.0["project_dir"].as_str().map(Path::new)
    }

    /// What `~` stands for in Hermes's tools. It is empty where they keep the process's own home.
    pub fn user_home(&self) -> Option<&Path> {
        self.0["user_home"].as_str().map(Path::new)
    }

    /// Whether this is the result of a search that the gates asked to see.
    pub fn is_to_be_screened(&self) -> bool {
        self.0["to_be_screened"] == true
    }

    /// How the environment that Hermes gives its own hooks differs from ours. `None` unsets.
    pub fn environment_changes(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        let changes = self.0["environment"].as_object().into_iter().flatten();
        changes.map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// What became of a question that the gates raised, as our plugin reports it.
    pub fn users_answer(&self) -> Option<&str> {
        self.0["users_answer"].as_str()
    }

    /// Whether the prompt was typed into a running turn, which takes no context with it.
    pub fn is_mid_turn(&self) -> bool {
        self.0["mid_turn"] == true
    }

    /// Puts another result in the place of the tool's.
    pub fn set_result(&mut self, result: Value) {
        if let Some(fields) = self.0.as_object_mut() {
            fields.insert("result".into(), result);
        }
    }

    pub fn call_id(&self) -> &str {
        self.text("tool_call_id")
    }

    pub fn in_subagent(&self) -> bool {
        self.text("platform") == "subagent" || self.text("task_id").starts_with("sa-")
    }

    /// The session that delegated to this one.
    pub fn parent_session(&self) -> Option<&str> {
        Some(self.text("parent_session_id")).filter(|session| !session.is_empty())
    }

    /// Why a session starts with this prompt, if one does, in Claude Code's words.
    pub fn session_source(&self) -> Option<&str> {
        self.0["source"].as_str().or((self.0["is_first_turn"] == true).then_some("startup"))
    }

    /// Why the session ends, in Claude Code's words.
    pub fn end_reason(&self) -> &'static str {
        match (self.text("reason"), self.text("platform")) {
            ("new_session" | "session_boundary", _) => "clear",
            ("shutdown", "cli") => "prompt_input_exit",
            _ => "other",
        }
    }

    pub fn model(&self) -> &str {
        self.text("model")
    }

    pub fn prompt(&self) -> String {
        text_of(&self.0["user_message"])
    }

    pub fn final_answer(&self) -> Option<String> {
        Some(&self.0["final_response"]).filter(|answer| !answer.is_null()).map(text_of)
    }

    /// How often hooks have already continued this turn.
    pub fn attempt(&self) -> u64 {
        self.0["attempt"].as_u64().unwrap_or(0)
    }

    /// `manual` or `auto`, and what the user asked the summary to keep.
    pub fn compression(&self) -> (&str, Option<&str>) {
        (self.0["trigger"].as_str().unwrap_or("auto"), self.0["focus_topic"].as_str())
    }

    /// What Hermes waits for, as Claude Code's type of notification and a message.
    pub fn waiting_for(&self) -> (&'static str, &'static str) {
        match self.text("kind") {
            "approval" => ("permission_prompt", "Hermes needs your permission"),
            _ => ("elicitation_dialog", "Hermes needs your answer"),
        }
    }

    pub fn duration_ms(&self) -> u64 {
        self.0["duration_ms"].as_u64().unwrap_or(0)
    }

    /// The tool's result, decoded if it is a JSON object.
    pub fn result(&self) -> Value {
        let result = &self.0["result"];
        let decoded = result.as_str().and_then(|text| python_json::parse(text.as_bytes()).ok());
        decoded.filter(Value::is_object).unwrap_or_else(|| result.clone())
    }

    /// What a terminal call printed.
    pub fn output(&self) -> String {
        text_of(&self.result()[OUTPUT])
    }

    pub fn outcome(&self) -> ToolOutcome {
        let (result, status) = (self.result(), self.text("status"));
        let has_error =
            !(result["error"].is_null() || result["error"] == "") && result["error"] != false;
        let refusal = |word: &&str| status == *word || (has_error && result["status"] == *word);
        if REFUSALS.iter().any(refusal) {
            ToolOutcome::Refused
        } else if has_error || !matches!(status, "" | "ok") || exit_code(&result).is_some() {
            ToolOutcome::Failed
        } else {
            ToolOutcome::Succeeded
        }
    }

    /// Why the tool failed. As in Claude Code, a command's first line is `Exit code N`.
    pub fn error(&self) -> String {
        let result = self.result();
        let parts = [
            exit_code(&result).map(|code| format!("Exit code {code}")).unwrap_or_default(),
            text_of(&result[OUTPUT]),
            match &result["error"] {
                Value::String(error) => error.clone(),
                error if error.is_object() => error.to_string(),
                _ => self.text("error_message").to_owned(),
            },
        ];
        Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n")
    }

    pub fn was_interrupted(&self) -> bool {
        self.text("status") == "cancelled" || exit_code(&self.result()) == Some(130)
    }

    /// The fields that hold the user's or the model's own text.
    pub fn private_texts(&self) -> [&Value; 4] {
        ["result", "user_message", "final_response", "focus_topic"].map(|key| &self.0[key])
    }
}

/// A command's exit code, unless it is 0.
fn exit_code(result: &Value) -> Option<i64> {
    result["exit_code"].as_i64().filter(|code| *code != 0)
}

/// A message's text. With images, a message is a list of blocks.
fn text_of(content: &Value) -> String {
    match content {
        Value::Array(blocks) => {
            Vec::from_iter(blocks.iter().filter_map(|block| block["text"].as_str())).join("\n")
        }
        other => other.as_str().unwrap_or_default().to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn moments_get_claude_codes_names() {
        for (reason, platform, name) in [
            ("new_session", "telegram", "clear"),
            ("session_boundary", "cli", "clear"),
            ("shutdown", "cli", "prompt_input_exit"),
            ("shutdown", "telegram", "other"),
        ] {
            assert_eq!(Details(json!({"reason": reason, "platform": platform})).end_reason(), name);
        }
        let manual = Details(json!({"trigger": "manual", "focus_topic": "tests"}));
        assert_eq!(manual.compression(), ("manual", Some("tests")));
        assert_eq!(Details(json!({"kind": "clarify"})).waiting_for().0, "elicitation_dialog");
    }
}
