//! What must hold for any input. The targets in `fuzz/` and the seeded tests check the same.

use std::path::Path;
use std::sync::LazyLock;

use super::answer::{self, Ability};
use super::catalog::Catalog;
use super::payload::{Event, Request};
use super::runner::Runner;
use super::shell;
use super::verdict::{Decision, Effect, Verdict};
use crate::hermes::home::Home;
use crate::hermes::toolmap;

/// A home that does not exist, so that no daemon starts.
static HOME: LazyLock<Home> = LazyLock::new(|| Home::at("/nonexistent/.hermes"));

/// The shipped gates, but for the one that starts git.
fn verdict(request: &Request) -> Verdict {
    static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
        let mut catalog = Catalog::shipped();
        for pack in &mut catalog.packs {
            pack.manifest.enabled = Some(true);
            pack.manifest.gates.retain(|gate| gate.name != "staged-file-enumeration");
        }
        catalog
    });
    let verdict = Runner::rehearsal(&HOME, &CATALOG).run(request, None);
    assert!(verdict.with(Effect::Error).all(|error| error.reason != "crashed"), "{verdict:?}");
    verdict
}

/// Any bytes are refused or answered, and an answer never lets through what the gates stopped.
pub fn check_payload(data: &[u8]) {
    let Ok(request) = Request::read(data) else { return };
    let verdict = verdict(&request);
    if request.events != [Event::PreToolUse] {
        assert!(answer::render(&request, &verdict, &[]).is_object());
        return;
    }
    let to_shell_hook = answer::render(&request, &verdict, &[]);
    let blocks = to_shell_hook["action"] == "block" || to_shell_hook["decision"] == "block";
    assert_eq!(blocks, verdict.decision() != Decision::Allow);
    let to_plugin = answer::render(&request, &verdict, &[Ability::Ask, Ability::Modify]);
    assert_eq!(to_plugin["action"] == "approve", verdict.decision() == Decision::Ask);

    // A rewrite that changes nothing comes back as the same call.
    let calls = toolmap::translate(&request.tool, &request.args, Some(Path::new("/w")));
    assert!(!calls.is_empty());
    if let Some(args) = toolmap::rewrite(&request.tool, &request.args, 0, &calls[0].input) {
        let again = toolmap::translate(&request.tool, &args, Some(Path::new("/w")));
        for key in ["command", "content", "new_string", "prompt"] {
            assert_eq!(again[0].input[key], calls[0].input[key]);
        }
    }
}

/// Any text can be read; it cannot hide a command on the line before it; and quoted, it runs nothing.
pub fn check_shell(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let read =
        |script: &str| shell::read(script, Some(Path::new("/w")), &[("HOME", "/nonexistent")]);

    let request = Request {
        events: vec![Event::PreToolUse],
        tool: "terminal".to_owned(),
        args: serde_json::json!({"command": format!("git push\n{text}")}),
        cwd: Some("/nonexistent".into()),
        ..Request::default()
    };
    assert!(verdict(&request).with(Effect::Ask).any(|finding| finding.gate == "git-push"));

    let quoted = read(&format!("echo '{}'", text.replace('\'', r"'\''")));
    assert_eq!(
        Vec::from_iter(quoted.commands.iter().map(|command| &command.words[..])),
        [["echo", &*text]]
    );

    if !text.contains("END") {
        let heredoc = read(&format!("cat <<'END'\n{text}\nEND\ntrue"));
        assert_eq!(
            Vec::from_iter(heredoc.commands.iter().map(shell::Command::program)),
            ["cat", "true"]
        );
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    const SHELL_PIECES: &str = "git push,gh pr merge,rm -rf,~/.hermes/,state.db,sudo,bash -c,eval,xargs,find,\
        -exec,cp,sqlite3,cd,x=,$x,$@,f(),f,for x in,do,done,case,in,esac,if,fi,[[,]],<<E,<<-'E',E,<<<,$(,$((,\
        ${,),)),(,{,},`,\",',$',\\,\n,\t, , , ,;,;;,|,&,#,<(,>,*,é,\0,function,while,time,coproc,!,\
        (),x=(,x+=,:-,%,@(,>>,>&,<,source,trap,ssh,parallel,env -S,shift,set --,read,printf,cat,tee";
    const TOOLS: &str =
        "terminal patch write_file delegate_task clarify smart_patch_batch search_files other";
    const KEYS: &str =
        "command path mode patch tasks goal context edits find questions choices timeout workdir";

    fn one_of(list: &'static str, separator: char) -> impl Strategy<Value = &'static str> {
        proptest::sample::select(Vec::from_iter(list.split(separator)))
    }

    fn script() -> impl Strategy<Value = String> {
        proptest::collection::vec(one_of(SHELL_PIECES, ','), 0..40)
            .prop_map(|pieces| pieces.concat())
    }

    fn object(values: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
        proptest::collection::vec((one_of(KEYS, ' '), values), 0..6).prop_map(Value::from_iter)
    }

    fn value() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<f64>().prop_map(Value::from),
            one_of("patch|*** Update File: a\n-x|[{}]|7", '|').prop_map(Value::from),
            script().prop_map(Value::from),
        ];
        leaf.prop_recursive(2, 12, 3, |inner| {
            prop_oneof![
                proptest::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                object(inner)
            ]
        })
    }

    proptest! {
        #![proptest_config(crate::testing::seeded::cases(1000))]

        #[test]
        fn any_script_is_read(script in script()) {
            check_shell(script.as_bytes());
        }

        #[test]
        fn any_payload_is_answered(tool in one_of(TOOLS, ' '), input in object(value()), cut in 0..2000usize) {
            let payload = json!({"hook_event_name": "pre_tool_call", "tool_name": tool, "tool_input": input});
            let bytes = payload.to_string().into_bytes();
            check_payload(&bytes);
            check_payload(&bytes[..cut.min(bytes.len())]);
        }
    }
}
