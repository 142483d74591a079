//! The anchored editor.
