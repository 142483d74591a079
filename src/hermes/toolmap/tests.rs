use super::*;

fn mapped(tool: &str, args: Value) -> Value {
    let calls = translate(tool, &args, Some(Path::new("/w/sub")));
    calls.into_iter().map(|call| json!([call.name, call.input])).collect()
}

fn edit(path: &str, old: &str, new: &str) -> Value {
    json!(["Edit", {"file_path": path, "old_string": old, "new_string": new}])
}

#[test]
fn fields_are_renamed_and_raw_values_coerced() {
    assert_eq!(
        mapped("terminal", json!({"command": "ls", "timeout": "5", "background": "True"})),
        json!([["Bash", {"command": "ls", "run_in_background": true, "timeout": 5000}]])
    );
    assert_eq!(
        mapped("read_file", json!({"path": "../a.txt", "offset": "1", "limit": null})),
        json!([["Read", {"file_path": "/w/a.txt", "offset": 1}]])
    );
    assert_eq!(
        mapped("search_files", json!({"pattern": "x", "output_mode": "files_only", "context": 2})),
        json!([["Grep", {"pattern": "x", "path": "/w/sub", "output_mode": "files_with_matches", "-C": 2}]])
    );
    assert_eq!(
        mapped("search_files", json!({"pattern": "*.rs", "target": "find", "path": "/src"})),
        json!([["Glob", {"pattern": "*.rs", "path": "/src"}]])
    );
    assert_eq!(
        mapped("skill_view", json!({"name": "demo"})),
        json!([["Skill", {"skill": "demo", "args": ""}]])
    );
}

#[test]
fn a_call_without_a_counterpart_passes_through() {
    for (tool, args) in [
        ("mcp__srv__get", json!({"id": "1"})),
        ("skill_view", json!({"name": "demo", "file_path": "notes.md"})),
        ("delegate_task", json!({"action": "list", "goal": "x"})),
        ("patch", json!({"mode": "patch", "patch": "no headers"})),
    ] {
        assert_eq!(mapped(tool, args.clone()), json!([[tool, args]]));
    }
}

#[test]
fn a_patch_shows_every_file_and_hunk() {
    let patch = "***Update  File: a.txt\r\n@@\n keep\n-old\n+new\n@@ f @@\n-x\n\\ No newline\n\
        *** Add File: /b\n+one\n+two\n*** Delete File: c\n*** Move File: d->e\n*** End Patch\nbye";
    assert_eq!(
        mapped("patch", json!({"mode": "patch", "patch": patch})),
        json!([
            edit("/w/sub/a.txt", "keep\nold", "keep\nnew"),
            edit("/w/sub/a.txt", "x", ""),
            edit("/b", "", "one\ntwo"),
            edit("/w/sub/c", "", ""),
            edit("/w/sub/d", "", ""),
            edit("/w/sub/e", "", ""),
        ])
    );
}

#[test]
fn lists_may_be_json_text() {
    let tasks = json!({"tasks": r#"[{"goal": "a", "context": "b"}, "{\"goal\": \"c\"}"]"#});
    let prompts: Vec<Value> = translate("delegate_task", &tasks, None)
        .iter()
        .map(|c| c.input["prompt"].clone())
        .collect();
    assert_eq!(prompts, ["a\n\nb", "c"]);
    let edits = json!({"edits": r#"[{"path": "a", "find": "x", "replace": "y"}]"#});
    assert_eq!(mapped("smart_patch_batch", edits), json!([edit("/w/sub/a", "x", "y")]));
}

#[test]
fn both_shapes_of_clarify_agree() {
    let asked = json!({"question": "Merge?", "choices": ["Yes"]});
    let expected = json!([["AskUserQuestion", {"questions": [{
        "question": "Merge?", "header": "", "multiSelect": false,
        "options": [{"label": "Yes", "description": ""}],
    }]}]]);
    assert_eq!(mapped("clarify", json!({"questions": [asked]})), expected);
    assert_eq!(mapped("clarify", asked), expected);
}

#[test]
fn only_split_calls_are_numbered() {
    assert_eq!([call_id("c", 0, 1), call_id("c", 0, 2), call_id("c", 1, 2)], ["c", "c#1", "c#2"]);
}

#[test]
fn a_rewrite_replaces_mapped_fields_and_keeps_the_rest() {
    let args = json!({"command": "a", "workdir": "/x", "background": true});
    assert_eq!(
        rewrite("terminal", &args, 0, &json!({"command": "b", "timeout": 1500})),
        Some(json!({"command": "b", "workdir": "/x", "timeout": 2}))
    );
    assert_eq!(rewrite("terminal", &args, 0, &json!({"description": "no command"})), None);
    let tasks = json!({"tasks": [{"goal": "a"}, {"goal": "b", "context": "c"}]});
    assert_eq!(
        rewrite("delegate_task", &tasks, 1, &json!({"prompt": "B\n\nc"})),
        Some(json!({"tasks": [{"goal": "a"}, {"goal": "B", "context": "c"}]}))
    );
    assert_eq!(rewrite("patch", &json!({"mode": "patch"}), 0, &json!({"file_path": "a"})), None);
}

#[test]
fn a_call_through_tool_search_is_the_call_that_it_stands_for() {
    let inner = json!({"path": "a", "find": "x", "replace": "y"});
    let call = json!({"name": " smart_patch", "arguments": inner});
    for args in [
        call.clone(),
        json!({"name": "smart_patch", "arguments": inner.to_string()}),
        json!({"calls": [call]}),
        json!({"calls": call.to_string()}),
    ] {
        assert_eq!(mapped("tool_call", args.clone()), json!([edit("/w/sub/a", "x", "y")]));
        let rewritten = rewrite("tool_call", &args, 0, &edit("/b", "x", "z")[1]).unwrap();
        assert_eq!(mapped("tool_call", rewritten), json!([edit("/b", "x", "z")]));
    }
}

#[test]
fn each_url_is_a_fetch() {
    let calls = reach::aliases(
        "web_extract",
        &json!({"urls": ["a.test", {"href": "b.test"}]}),
        Place::default(),
    );
    assert_eq!(Vec::from_iter(calls.iter().map(|call| &call.input["url"])), ["a.test", "b.test"]);
}

#[test]
fn mcp_names_are_spelled_as_each_hermes_does() {
    let long = format!("mcp__srv__{}", "x".repeat(60));
    let cut = format!("{}_0123abcd", &long[..55]);
    for (claude, hermes) in [
        ("mcp__my-srv__get", "mcp__my_srv__get"),
        ("mcp__my-srv__get", "mcp_my_srv_get"),
        (&long, &cut),
    ] {
        assert_eq!(names::spelled_like(claude, hermes), hermes);
    }
}
