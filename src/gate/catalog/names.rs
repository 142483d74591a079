//! Names under `[gates]` that no gate or pack has.

use super::own_files::OwnFiles;
use super::{Pack, SHIPPED, has_name, shipped_packs};
use crate::config;
use crate::gate::text::spelling;

/// Reads each such name under `enable` or `decisions` as it was plainly meant, and says so.
/// One under `disable` turns nothing off, and so weakens nothing.
pub fn mend(settings: &mut config::Gates, own_packs: &[Pack], files: &OwnFiles) -> Vec<String> {
    let is_known = |name: &&String| {
        SHIPPED.iter().any(|(pack, text)| has_name(pack, text, name))
            || names_in(own_packs).any(|known| known == *name)
    };
    let given = settings.enable.iter().chain(settings.decisions.keys());
    let unknown = Vec::from_iter(given.filter(|name| !is_known(name)).cloned());
    let problem = |name: String| {
        let shipped = shipped_packs(|_, _| true);
        // The user's own names may be one letter apart, and this may be that of a deleted pack.
        let own = names_in(own_packs).find(|own| own.eq_ignore_ascii_case(&name));
        let outcome = match own.or_else(|| spelling::meant(&name, names_in(&shipped))) {
            Some(meant) => {
                settings.enable.extend(settings.enable.contains(&name).then(|| meant.into()));
                let decision = settings.decisions.remove(&name);
                settings.decisions.extend(decision.map(|action| (meant.into(), action)));
                format!("it is read as `{meant}`")
            }
            None => "correct it or take it out".into(),
        };
        let path = files.config_file();
        format!("{}, [gates]: no gate or pack is named `{name}`; {outcome}", path.display())
    };
    unknown.into_iter().map(problem).collect()
}

fn names_in(packs: &[Pack]) -> impl Iterator<Item = &str> {
    let gates = packs.iter().flat_map(|pack| &pack.manifest.gates).map(|gate| &*gate.name);
    gates.chain(packs.iter().map(|pack| &*pack.name))
}
