//! Whether the gates that were imported still say what their sources say.

use super::report::Finding;
use crate::gate;
use crate::hermes::home::Home;

/// A note for each source that has changed. The gates go on working as they were imported.
pub fn check(home: &Home) -> Vec<Finding> {
    let changed = gate::changed_sources(home).into_iter();
    changed.map(|source| Finding::note("imports", source.what, source.remedy)).collect()
}
