//! Whether the sidecar is doing its job: what `setup`, `status` and `doctor` report, and alerts.

pub mod alerts;
pub mod bypass;
pub mod doctor;
pub mod features;
pub mod files;
pub mod history;
pub mod hook_report;
mod survey;

const RUN_SETUP: &str = "Run `hermes-sidecar setup`, then restart Hermes.";
/// For a Hermes that has changed what we rely on, which `setup` cannot mend.
const UPGRADE: &str = "Upgrade hermes-sidecar. If it is the newest, go back to an earlier Hermes, \
                       and report the output of `hermes-sidecar doctor`.";
