//! Which features are at work in a home, and for each that is not, why and what to do.

use serde::Serialize;

use super::survey::{self, Part, Survey};
use super::{RUN_SETUP, UPGRADE, hook_report};
use crate::hermes::home::Home;
use crate::install::homes;

#[derive(Debug, Serialize)]
pub struct Feature {
    pub name: String,
    pub on: bool,
    pub reason: Option<String>,
    pub remedy: Option<String>,
    #[serde(skip)]
    part: Part,
}

/// Every feature of one home. One that is off in any of the home's Hermeses counts as off.
#[derive(Debug, Default, Serialize)]
#[serde(transparent)]
pub struct Features {
    all: Vec<Feature>,
    /// What this Hermes cannot do even with every feature on.
    #[serde(skip)]
    pub limits: Vec<String>,
}

impl Features {
    /// The features in a home that `setup` has covered. It runs Hermes's Python if that changed.
    pub fn of(home: &Home) -> anyhow::Result<Self> {
        let pythons = homes::recorded_pythons(home);
        let (present, gone): (Vec<_>, Vec<_>) = pythons.iter().partition(|path| path.exists());
        if let ([], [python, ..]) = (&present[..], &gone[..]) {
            anyhow::bail!("Hermes's Python is gone: {}", python.display());
        }
        let surveys = present.into_iter().map(|python| survey::recall(home, python));
        Ok(Self::given(home, &surveys.collect::<anyhow::Result<Vec<_>>>()?))
    }

    /// The features in a home that runs from the Hermeses of these surveys.
    pub fn given(home: &Home, surveys: &[Survey]) -> Self {
        let mut features = Self::allowed_by(surveys);
        if surveys.iter().any(|survey| !survey.shim_started) {
            features.turn_off(Part::Shim, "Hermes's Python does not start the shim", RUN_SETUP);
        }
        if let Some(fault) = homes::plugin_fault(home) {
            features.turn_off(Part::Plugin, &format!("the plugin is off: {fault}"), RUN_SETUP);
        }
        // The plugin can meet what no survey shows, such as a setting or another plugin's patch.
        for off in hook_report::read(home).iter().flat_map(hook_report::HookReport::off) {
            let is_lost = |name: &str| name == off.name || (off.stops_leases && name == "leases");
            features.mark(|feature| is_lost(&feature.name), off.reason, off.remedy);
        }
        features
    }

    fn allowed_by(surveys: &[Survey]) -> Self {
        let supports = surveys.first().map_or(&[][..], |survey| &survey.features);
        let all = supports.iter().map(|support| Feature {
            name: support.name.clone(),
            on: true,
            reason: None,
            remedy: None,
            part: support.part,
        });
        let limits = surveys.iter().flat_map(|survey| survey.limits.clone()).collect();
        let mut features = Self { all: all.collect(), limits };
        for support in surveys.iter().flat_map(|survey| &survey.features) {
            if let Some(reason) = &support.reason {
                features.mark(
                    |feature| feature.name == support.name,
                    reason,
                    support.remedy.as_deref().unwrap_or(UPGRADE),
                );
            }
        }
        features
    }

    /// Marks all that a part carries as off.
    pub fn turn_off(&mut self, part: Part, reason: &str, remedy: &str) {
        // The checkpoint hook fires from the plugin, but only for a connection of the shim's.
        let needs_the_shim = |feature: &Feature| feature.name == "pre_db_checkpoint";
        let is_lost = |feature: &Feature| {
            feature.part == part || (part == Part::Shim && needs_the_shim(feature))
        };
        self.mark(is_lost, reason, remedy);
    }

    /// A feature keeps its first reason, and what Hermes lacks comes first: no setting mends that.
    fn mark(&mut self, is_lost: impl Fn(&Feature) -> bool, reason: &str, remedy: &str) {
        for feature in self.all.iter_mut().filter(|feature| feature.on && is_lost(feature)) {
            feature.on = false;
            feature.reason = Some(reason.to_owned());
            feature.remedy = Some(remedy.to_owned());
        }
    }

    /// "on: state, gates", unless none is on.
    pub fn on(&self) -> Option<String> {
        let on = self.all.iter().filter(|feature| feature.on);
        let names: Vec<_> = on.map(|feature| feature.name.as_str()).collect();
        (!names.is_empty()).then(|| format!("on: {}", names.join(", ")))
    }

    /// Those that are off because Hermes or its installation changed, and not by a setting or for
    /// the age of this Hermes.
    pub fn lost(&self) -> Vec<&str> {
        let is_lost = |it: &&Feature| matches!(it.remedy.as_deref(), Some(UPGRADE | RUN_SETUP));
        self.all.iter().filter(is_lost).map(|feature| feature.name.as_str()).collect()
    }

    /// For each cause, "off: state, maintenance: the cause", and the remedy.
    pub fn off(&self) -> Vec<(String, &str)> {
        let mut causes: Vec<(&str, &str, Vec<&str>)> = Vec::new();
        for feature in &self.all {
            let (Some(reason), Some(remedy)) = (&feature.reason, &feature.remedy) else { continue };
            match causes.iter_mut().find(|(known, ..)| known == reason) {
                Some((.., names)) => names.push(&feature.name),
                None => causes.push((reason, remedy, vec![&feature.name])),
            }
        }
        (causes.into_iter())
            .map(|(reason, remedy, names)| (format!("off: {}: {reason}", names.join(", ")), remedy))
            .collect()
    }

    /// All of it, for a person to read.
    pub fn lines(&self) -> Vec<String> {
        let off = self.off().into_iter().flat_map(|(cause, remedy)| [cause, format!("  {remedy}")]);
        let limits = self.limits.iter().map(|limit| format!("this Hermes {limit}"));
        self.on().into_iter().chain(off).chain(limits).collect()
    }
}

/// The features of the root, and of each profile in which they differ, for a person to read.
pub fn overview(root: &Home) -> Vec<String> {
    let (mut overview, mut of_the_first) = (Vec::new(), None);
    for home in homes::all(root).into_iter().filter(Home::is_enabled) {
        let lines =
            Features::of(&home).map_or_else(|error| vec![unknown(&error)], |all| all.lines());
        match &of_the_first {
            None => overview.push("Features".to_owned()),
            Some(first) if *first == lines => continue,
            Some(_) => overview.push(format!("Features in {}", home.root().display())),
        }
        overview.extend(lines.iter().map(|line| format!("  {line}")));
        of_the_first.get_or_insert(lines);
    }
    overview
}

/// What to say when [`Features::of`] fails.
pub fn unknown(error: &anyhow::Error) -> String {
    format!("cannot tell which features are on: {error:#}. Run `hermes-sidecar doctor`.")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn survey_lacking(lacking: &[&str]) -> Survey {
        let parts = [("state", "shim"), ("pre_db_checkpoint", "plugin"), ("gates", "plugin")];
        let features = parts.map(|(name, part)| {
            let reason = lacking.contains(&name).then_some("it moved");
            json!({"name": name, "part": part, "reason": reason})
        });
        let survey =
            json!({"symbols": [], "features": features, "limits": [], "shim_started": true});
        serde_json::from_value(survey).unwrap()
    }

    #[test]
    fn a_feature_is_off_if_either_hermes_lacks_it() {
        let features = Features::allowed_by(&[survey_lacking(&[]), survey_lacking(&["gates"])]);
        let remedy = format!("  {UPGRADE}");
        assert_eq!(
            features.lines(),
            ["on: state, pre_db_checkpoint", "off: gates: it moved", &remedy]
        );
    }

    #[test]
    fn setup_is_never_the_remedy_for_what_hermes_lacks() {
        let mut features = Features::allowed_by(&[survey_lacking(&["state"])]);
        features.turn_off(Part::Shim, "no shim", RUN_SETUP);
        let expected = [
            ("off: state: it moved".to_owned(), UPGRADE),
            ("off: pre_db_checkpoint: no shim".to_owned(), RUN_SETUP),
        ];
        assert_eq!(features.off(), expected);
    }
}
