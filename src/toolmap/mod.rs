//! Hermes's tool calls under Claude Code's names and fields.
