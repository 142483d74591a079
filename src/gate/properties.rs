//! What must hold for any input. The targets in `fuzz/` and the seeded tests check the same.

use std::path::Path;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::config::Action;
use crate::gate::catalog::{self, Catalog, Pack};
use crate::gate::event::payload::{Event, Request};
use crate::gate::event::response;
use crate::gate::event::subject::Subject;
use crate::gate::event::verdict::{Decision, Effect, Verdict};
use crate::gate::hook::answer::{self, Ability};
use crate::gate::import;
use crate::gate::manifest::{GateKind, Manifest, partial};
use crate::gate::permission::{Filter, Rule, Rules};
use crate::gate::runner::Runner;
use crate::gate::shell;
use crate::gate::text::json;
use crate::hermes::home::Home;
use crate::hermes::hooks::{FILE_TEXT, OUTPUT};
use crate::hermes::toolmap::{self, names};

/// A home that does not exist, so that no daemon starts.
static HOME: LazyLock<Home> = LazyLock::new(|| Home::at("/nonexistent/.hermes"));

/// The pack that a settings file becomes, and the import's report.
fn imported(settings: Value) -> Option<(Pack, import::ImportedPack)> {
    let (manifest, report) = import::manifest_from_settings(&HOME, settings)?;
    let mut manifest: Manifest = json::parse(&manifest.to_string()).expect("an import loads");
    // The hooks are whatever the input says, so they must never run.
    manifest.gates.retain(|gate| !matches!(gate.kind, GateKind::Command(_)));
    Some((Pack { name: report.pack.clone(), path: None, is_inherited: false, manifest }, report))
}

/// The shipped gates, but for the one that starts git, and a realistic policy.
fn verdict(request: &Request) -> Verdict {
    static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
        let mut catalog = Catalog::shipped();
        for pack in &mut catalog.packs {
            pack.manifest.enabled = Some(true);
            pack.manifest.gates.retain(|gate| gate.name != "staged-file-enumeration");
        }
        // No input is to have the files in the user's own home listed.
        let policy = include_str!("../../tests/data/gates/policy.json");
        let policy = serde_json::from_str(&policy.replace("Read(~/", "Read(//nonexistent/"));
        catalog.packs.push(imported(policy.expect("the policy is JSON")).expect("it imports").0);
        catalog
    });
    let verdict = Runner::rehearsal(&HOME, &CATALOG).run(request, None);
    assert!(verdict.with(Effect::Error).all(|error| error.reason != "crashed"), "{verdict:?}");
    verdict
}

/// Any bytes are refused or answered, and an answer never lets through what the gates stopped.
/// The same bytes are tried as a settings file, a manifest, a hookify rule and a hook's new result.
pub fn check_payload(data: &[u8]) {
    check_settings(data);
    check_manifest(data);
    assert!(
        import::count_hookify_gates(&String::from_utf8_lossy(data))
            <= names::claude_tools().count() + 1
    );
    check_search(data);
    let Ok(mut request) = Request::read(data) else { return };
    // A recursive command would otherwise have this machine's files listed.
    request.cwd = Some("/nonexistent".into());
    let verdict = verdict(&request);
    if request.events != [Event::PreToolUse] {
        assert!(answer::render(&request, &verdict, &[]).is_object());
        for &event in &request.events {
            let subjects = Subject::all(&HOME, &request, event, &request.args);
            assert!(
                subjects.iter().all(|subject| subject.payload()["hook_event_name"].is_string())
            );
            subjects.iter().for_each(check_mask);
        }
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

    let request = Request::for_command(&format!("git push\n{text}"), Some("/nonexistent".into()));
    assert!(verdict(&request).with(Effect::Ask).any(|finding| finding.gate == "git-push"));

    check_rules(&text);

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

/// Rules, `if` and `runs` agree on a command, whatever its options hold and whatever follows it.
/// And any text is a pattern that can be tried, which covers a command that is written just so.
fn check_rules(text: &str) {
    let judge = |rule: &str, command: &str| {
        let request = Request::for_command(command, Some("/nonexistent".into()));
        let subject = Subject::all(&HOME, &request, Event::PreToolUse, &request.args).remove(0);
        let rules = Rules { list: vec![Rule::try_from(rule.to_owned()).ok()?], root: None };
        let is_denied = rules.objection(&subject, Action::Deny) != Ok(None);
        let admits = Filter::try_from(rule.to_owned()).ok()?.admits(&subject, None);
        let runs = subject.reading().commands.iter().any(|command| command.runs("git push"));
        Some([is_denied, admits, runs])
    };
    let quoted = format!("'{}'", text.replace('\'', r"'\''"));
    let hidden = format!("A={quoted} npx -y git -c {quoted} push {quoted}x\n{text}");
    let [is_denied, admits, _] = judge("Bash(git push:*)", &hidden).expect("it is a rule");
    assert!(is_denied && admits);
    assert_eq!(
        judge("Bash(git push:*)", &format!("git -C {quoted} push\n{text}")),
        Some([true; 3])
    );
    assert_eq!(
        judge("Bash(git push:*)", &format!("git -C {quoted} log {quoted}")),
        Some([false; 3])
    );

    let (pattern, command) = text.split_once('\n').unwrap_or((text, text));
    judge(&format!("Bash({pattern})"), command);
    if pattern.len() < 1000 && !pattern.contains(['\\', '*']) {
        let own = format!("echo '{}'", pattern.replace('\'', ""));
        assert_eq!(judge(&format!("Bash({own})"), &own), Some([true, true, false]));
    }
}

/// Whatever a search finds in other files, they stay in its result and a denied file's line goes.
fn check_search(data: &[u8]) {
    let line = String::from_utf8_lossy(data).replace('\n', " ");
    let matches = format!("a\n  1: {line}\n./secrets/b\n  2: b\nsecrets/c\n  3: {line}\nd\n  4: d");
    let payload = json!({
        "hook_event_name": "post_tool_call",
        "tool_name": "search_files",
        "tool_input": {"pattern": "x"},
        "cwd": "/nonexistent",
        "extra": {"result": json!({"matches_text": matches}).to_string()},
    });
    let Ok(request) = Request::parse(payload.to_string().as_bytes()) else { return };
    let left = verdict(&request).rewrite.expect("the result is screened");
    assert_eq!(left["matches_text"], format!("a\n  1: {line}\nd\n  4: d"));
}

/// A hook that replaces the text under Claude's key leaves no other text under Hermes's.
fn check_mask(subject: &Subject) {
    let mut output = response::of(subject);
    let (claudes, own) = match subject.call.name.as_str() {
        "Bash" => ("/stdout", OUTPUT),
        _ => ("/file/content", FILE_TEXT),
    };
    let is_mapped = matches!(subject.call.name.as_str(), "Bash" | "Read") && output.is_object();
    let Some(text) = output.pointer_mut(claudes).filter(|_| is_mapped) else { return };
    if std::mem::replace(text, "masked".into()) != "masked" {
        let result = response::carried_back(subject, output);
        let shown = result[own].as_str().expect("the text is there");
        assert_eq!(shown.rsplit('|').next(), Some("masked"));
        assert!(result.pointer(claudes).is_none());
    }
}

/// Something can be read of any manifest, and all of one that loads. Its gates can be checked.
fn check_manifest(data: &[u8]) {
    let readable = partial::read("pack", data);
    for gate in &readable.gates {
        catalog::mistakes(gate);
    }
    if let Ok(whole) = serde_json::from_slice::<Manifest>(data)
        && data.trim_ascii_start().starts_with(b"{")
        && let Ok(document) = serde_json::from_slice::<serde_json::Value>(data)
        && document["gates"].as_array().is_some_and(|all| all.iter().all(|one| one.is_object()))
    {
        assert_eq!(readable.gates.len(), whole.gates.len());
    }
}

/// Any settings file is refused or gives a manifest that loads. Each of its `deny` rules is in that
/// manifest or reported, and no rule crashes on a call that is made of the rule's own text.
fn check_settings(data: &[u8]) {
    let Ok(document) = serde_json::from_slice::<serde_json::Value>(data) else { return };
    let denied = document["permissions"]["deny"].as_array().cloned().unwrap_or_default();
    let Some((pack, report)) = imported(document) else { return };
    let kept = report.imported.iter().filter(|gate| gate.gate.starts_with("imported/deny"));
    let listed = report.left_out.iter().filter(|out| out.hook == "a rule of permissions.deny");
    assert_eq!(kept.map(|gate| gate.rules.len()).sum::<usize>() + listed.count(), denied.len());

    let mut catalog = Catalog::shipped();
    catalog.packs = vec![pack];
    for text in denied.iter().filter_map(|rule| rule.as_str()).take(8) {
        let text = text.split_once('(').map_or(text, |(_, inside)| inside.trim_end_matches(')'));
        for tool in ["terminal", "read_file", "browser_navigate", text] {
            let args = serde_json::json!({"command": text, "path": text, "url": text});
            let call = Request::for_command("", Some("/nonexistent".into()));
            let request = Request { tool: tool.to_owned(), args, ..call };
            let verdict = Runner::rehearsal(&HOME, &catalog).run(&request, None);
            assert!(verdict.with(Effect::Error).all(|error| error.reason != "crashed"), "{text}");
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SHELL_PIECES: &str = "git push,gh pr merge,rm -rf,~/.hermes/,state.db,sudo,bash -c,eval,xargs,find,\
        -exec,cp,sqlite3,cd,x=,$x,$@,f(),f,for x in,do,done,case,in,esac,if,fi,[[,]],<<E,<<-'E',E,<<<,$(,$((,\
        ${,),)),(,{,},`,\",',$',\\,\n,\t, , , ,;,;;,|,&,#,<(,>,*,é,\0,function,while,time,coproc,!,\
        (),x=(,x+=,:-,%,@(,>>,>&,<,source,trap,ssh,parallel,env -S,shift,set --,read,printf,cat,tee,\
        tar xf,-C,unzip,attach,as,.open,insert into,.,curl -d @,grep,git checkout,--,.env,$A_KEY,\
        npx,pnpm,python -m,uv run,-r,rg,git show,HEAD:,:(,-L,diff,export,–";
    const RULE_PIECES: &str = "Bash(,Read(,Edit(,WebFetch(domain:,mcp__,Skill(,Agent,),),),*,**,:*, *,\
        /,//,~/,./,!,[,],{,\\,#,.,..,:,__,-,|,$,',é,a,timeout,command";
    const HOOKS: &str = "post_tool_call pre_approval_request pre_llm_call pre_verify pre_compression \
        on_human_input_request on_session_finalize";
    const TOOLS: &str = "terminal patch write_file delegate_task clarify smart_patch_batch search_files \
        tool_call web_extract browser_exec vision_analyze skill_view process_manage other";
    const KEYS: &str = "command path mode patch tasks goal context edits find questions choices timeout \
        workdir calls name arguments urls matcher if args async result error exit_code status \
        code image_url data file_path user_message";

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
            one_of("patch|*** Update File: a\n-x|[{}]|7|file:///%e9%|new_tab('a.b')|@file:(.env)) @git:2", '|').prop_map(Value::from),
            script().prop_map(Value::from),
        ];
        leaf.prop_recursive(2, 12, 3, |inner| {
            prop_oneof![
                proptest::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                object(inner)
            ]
        })
    }

    fn rule() -> impl Strategy<Value = String> {
        let pieces = proptest::collection::vec(one_of(RULE_PIECES, ','), 0..6);
        (one_of("Bash( Read( Edit( WebFetch(domain: ", ' '), pieces, one_of(") ) ) ", ' '))
            .prop_map(|(start, pieces, end)| format!("{start}{}{end}", pieces.concat()))
    }

    proptest! {
        #![proptest_config(crate::testing::seeded::cases(300))]

        #[test]
        fn any_settings_are_imported(
            rules in proptest::collection::vec(rule(), 0..5),
            event in one_of("PreToolUse Stop Notification Other", ' '),
            handler in object(value()),
        ) {
            let settings = json!({"permissions": {"deny": rules}, "hooks": {event: [handler]}});
            check_settings(settings.to_string().as_bytes());
        }

        #[test]
        fn any_slip_in_a_manifest_is_survived(at in 0..400usize, cut in 0..3usize, typed in "[\",:{}\\[\\]a1]?") {
            let mut text = include_str!("../../manifests/careful.json").to_owned();
            text.replace_range(at..at + cut, &typed);
            check_manifest(text.as_bytes());
            // A slip is in one gate, or between two.
            let whole = partial::read("pack", include_bytes!("../../manifests/careful.json"));
            assert!(partial::read("pack", text.as_bytes()).gates.len() + 2 >= whole.gates.len(), "{text}");
        }

        #[test]
        fn any_result_can_be_masked(tool in one_of("terminal read_file", ' '), text in "[12|a\n ]{0,12}") {
            let result = json!({"output": text, "content": text}).to_string();
            let payload = json!({"hook_event_name": "post_tool_call", "tool_name": tool, "extra": {"result": result}});
            check_payload(payload.to_string().as_bytes());
        }

        #[test]
        fn any_event_is_answered(hook in one_of(HOOKS, ' '), extra in object(value())) {
            let payload = json!({"hook_event_name": hook, "tool_name": "terminal", "extra": extra});
            check_payload(payload.to_string().as_bytes());
        }

        #[test]
        fn wildcards_mean_what_they_do_in_a_glob(pattern in r"(\*?[ab]){0,4}\*?", text in "[ab]{0,6}") {
            let expected = glob::Pattern::new(&pattern).unwrap().matches(&text);
            assert_eq!(crate::gate::text::wildcard::fits(&pattern, &text), expected);
        }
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
