//! The replies that Hermes obeys.

use serde_json::{Value, json};

/// A hook's reply. The default has no opinion.
#[derive(Default)]
pub struct Reply(serde_json::Map<String, Value>);

impl Reply {
    fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0.insert(key.to_owned(), value.into());
        self
    }

    /// Stops the call. The model gets the message as the tool's error.
    pub fn block(message: String) -> Self {
        Self::default().with("action", "block").with("message", message)
    }

    /// Asks the user, who sees the message and not the arguments. "Always" is kept under the key.
    pub fn ask(message: String, key: String) -> Self {
        Self::default().with("action", "approve").with("message", message).with("rule_key", key)
    }

    /// Sends the agent back to work after its final answer.
    pub fn keep_going(message: String) -> Self {
        Self::default().with("action", "continue").with("message", message)
    }

    pub fn skip_compression(reason: String) -> Self {
        Self::default().with("skip", true).with("reason", reason)
    }

    /// Runs the call with other arguments.
    pub fn with_args(mut self, args: Value) -> Self {
        self.0.entry("action").or_insert(json!("modify"));
        self.with("args", args)
    }

    /// Blocks the call in a Hermes that would ignore the `action` and run it.
    pub fn or_block(self, reason: String) -> Self {
        self.with("decision", "block").with("reason", reason)
    }

    /// Adds text for the model, unless it is empty.
    pub fn with_context(self, text: String) -> Self {
        if text.is_empty() { self } else { self.with("context", text) }
    }

    /// Replaces the tool's result. Only our plugin does this.
    pub fn with_result(self, result: String) -> Self {
        self.with("result", result)
    }
}

impl From<Reply> for Value {
    fn from(reply: Reply) -> Self {
        Self::Object(reply.0)
    }
}
