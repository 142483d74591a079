//! What gates are shown, and what they say about it.

pub(super) mod input;
pub mod payload;
pub(super) mod response;
pub(super) mod subject;
pub mod verdict;
