//! The state layer.
