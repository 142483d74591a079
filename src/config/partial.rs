//! What can be read of a `config.toml` that has a mistake.

use serde::Deserialize;
use toml::{Table, Value};

use super::Config;

/// How many lines one list or table may take.
const MAX_LINES: usize = 200;

/// Each setting that is valid by itself. The others have their defaults.
pub fn read(text: &str) -> Config {
    let lines =
        Vec::from_iter(text.trim_start_matches('\u{feff}').split(['\n', '\r']).map(str::trim));
    let (mut kept, mut header, mut rest) = (Table::new(), "", lines.as_slice());
    while let [line, ..] = rest {
        let mut taken = 1;
        if let Some(name) = line.strip_prefix('[') {
            header = name.split([']', '#']).next().unwrap_or_default().trim();
        } else {
            let start = if header.is_empty() { String::new() } else { format!("[{header}]\n") };
            let parse = |text: &str| format!("{start}{text}").parse::<Table>().ok();
            let most = if line.contains(['[', '{']) { rest.len().min(MAX_LINES) } else { 1 };
            let whole = (1..=most).find_map(|n| Some((n, parse(&rest[..n].join("\n"))?)));
            taken = whole.as_ref().map_or(1, |whole| whole.0);
            let setting = whole.map(|whole| whole.1).or_else(|| parse(&as_list(&rest[..most])?));
            add_valid(&mut kept, &[], setting.unwrap_or_default().into());
        }
        rest = &rest[taken..];
    }
    Config::deserialize(kept).unwrap_or_default()
}

/// The gates to enable, from a list that lacks its quotes, commas or brackets. No other setting
/// is guessed at.
fn as_list(lines: &[&str]) -> Option<String> {
    let first = lines[0].strip_prefix("enable")?.trim_start().strip_prefix(['=', ':'])?;
    let further = lines[1..].iter().copied().take_while(|line| !line.contains(['=', '[']));
    let lines = std::iter::once(first).chain(further).filter_map(|line| line.split('#').next());
    let words =
        lines.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"-_/".contains(c)));
    Some(format!("enable = {}", Value::from(Vec::from_iter(words.filter(|word| !word.is_empty())))))
}

/// Adds the parts of a value that leave the settings valid. One item may stand for a list.
fn add_valid(kept: &mut Table, path: &[&str], value: Value) {
    match value {
        Value::Table(entries) => {
            for (key, value) in entries {
                add_valid(kept, &[path, &[key.as_str()]].concat(), value);
            }
        }
        Value::Array(mut items) => {
            if !set(kept, path, items.clone().into()) {
                items.retain(|item| set(&mut Table::new(), path, vec![item.clone()].into()));
                if !items.is_empty() {
                    set(kept, path, items.into());
                }
            }
        }
        item => {
            if !set(kept, path, item.clone()) {
                set(kept, path, vec![item].into());
            }
        }
    }
}

/// Sets a value if it is valid, and says whether it is.
fn set(kept: &mut Table, path: &[&str], value: Value) -> bool {
    let with_value = || {
        let (mut changed, (key, tables)) = (kept.clone(), path.split_last()?);
        let table = tables.iter().try_fold(&mut changed, |table, name| {
            table.entry(*name).or_insert(Table::new().into()).as_table_mut()
        })?;
        table.insert((*key).to_owned(), value);
        Config::deserialize(changed.clone()).is_ok().then_some(changed)
    };
    with_value().map(|changed| *kept = changed).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    const REST: &str = "[history]\nenabled = false\nheal = false\n";

    #[test]
    fn a_slip_costs_only_its_own_setting() {
        for slip in [
            "[backup]\nremote = /srv/backups\n",
            "[backup]\nremote = \"/srv/backups\n",
            "[backup]\nremote = “/srv/backups”\n",
            "[backup]\nremote: /srv/backups\n",
            "[backup]\nkeep = 'three'\n",
            "[backup]\nkeep = 3\nkeep = 3\n",
            "[backup\nkeep = 3\n",
            "[bakup]\nkeep = 5\n",
            "[repair]\nexclude = ['mcp__[']\n",
            "[daemon]\n// a comment\n",
        ] {
            let gates = "[gates]\nenable = ['workflow']\n";
            for text in [format!("{slip}{gates}{REST}"), format!("{gates}{REST}{slip}")] {
                let config = read(&text);
                assert_eq!(config.gates.enable, ["workflow"], "{text}");
                assert!(!config.history.enabled && !config.history.heal, "{text}");
                assert_eq!((config.backup.remote, config.backup.keep.get()), (None, 3));
                assert!(config.repair.exclusion("mcp__a").is_some(), "{text}");
            }
        }
    }

    #[test]
    fn a_slip_under_gates_keeps_the_names_and_the_other_tables() {
        for slip in [
            "enable = ['workflow']\ndisabel = ['safety']",
            "enable = 'workflow'",
            "enable = ['workflow']\rdisable = []",
            "enable = [workflow]",
            "enable = ['workflow', 3]",
            "enable = ['workflow',,]",
            "enable = [\n  'workflow', # mine\n",
            "enable = [\n  'workflow',\n]\noops",
            "enable = ['workflow']\ndecisions = { git-push = 'block' }",
        ] {
            let config = read(&format!("[gates]\n{slip}\n[backup]\nremote = '/srv'\n{REST}"));
            assert_eq!(config.gates.enable, ["workflow"], "{slip}");
            assert!(!config.history.enabled && config.backup.remote.unwrap() == "/srv", "{slip}");
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded::cases(300))]

        #[test]
        fn any_text_can_be_read(text in r#"(\[gates\]\n|\[backup\]\n|enable|remote| = |[\[\]{}"',.\né1])*"#) {
            read(&text);
        }
    }
}
