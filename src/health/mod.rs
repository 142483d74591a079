//! Whether the sidecar is doing its job: what `status` and `doctor` report.

pub mod bypass;
pub mod doctor;
pub mod hook_report;
