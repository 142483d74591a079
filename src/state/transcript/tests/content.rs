//! What each kind of row becomes.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const END: &str =
    "--- END OF CONTEXT SUMMARY — respond to the message below, not the summary above ---";
const RESTATED: &str = "[STILL IN PROGRESS — this is the active request, restated after the \
    compaction boundary because it was not finished yet. Continue it; do not start over.]";

/// The content and `is_error` of the result of one call.
fn result_of(tool: &str, stored: impl ToString) -> (String, bool) {
    let db = Db::new();
    db.call("c", tool, json!({}));
    db.answer("c", stored);
    let block = &db.contents()[1][0];
    (block["content"].as_str().unwrap().to_owned(), block["is_error"].as_bool().unwrap())
}

#[test]
fn failures_are_marked() {
    let wrapped = |result: &str| {
        format!("<untrusted_tool_result source=\"x\">\nData.\n\n{result}\n</untrusted_tool_result>")
    };
    for (stored, is_error) in [
        (r#"{"output": "", "exit_code": 0, "error": null}"#, false),
        (r#"{"output": "{\"error\": 1}", "exit_code": 0}"#, false),
        (r#"{"success": true, "error": ""}"#, false),
        (r#"{"output": "", "exit_code": -1}"#, true),
        (r#"{"error": "denied"}"#, true),
        (r#"{"success": false}"#, true),
        ("{\"exit_code\": 2}\n\n[Tool loop warning: again]", true),
        ("Error executing tool 'x': timed out", true),
        ("[Tool execution cancelled — x was skipped due to user interrupt]", true),
        ("Tool 'x' does not exist. Available tools: y", true),
        ("No error here.", false),
        (&wrapped(r#"{"error": "no such issue"}"#), true),
        (&wrapped(r#"{"result": "fine"}"#), false),
    ] {
        assert_eq!(result_of("mcp__srv__x", stored).1, is_error, "{stored}");
    }
}

#[test]
fn a_result_is_the_text_that_claude_code_would_show() {
    let timed_out = json!({"output": "so far", "exit_code": 124, "error": "timed out"});
    assert_eq!(result_of("terminal", timed_out).0, "so far\ntimed out");
    assert_eq!(result_of("terminal", json!({"error": "blocked"})).0, "blocked");
    assert_eq!(result_of("read_file", json!({"content": "1|a", "total_lines": 1})).0, "1|a");
    assert_eq!(result_of("todo", r#"{"todos": []}"#).0, r#"{"todos": []}"#);
}

#[test]
fn an_answer_is_a_pair_of_json_strings() {
    let stored = json!({"question": "Merge \"12\"?", "user_response": "Yes,\nnow"});
    let expected = r#"User has answered your questions: "Merge \"12\"?"="Yes,\nnow""#;
    assert_eq!(result_of("clarify", stored), (expected.to_owned(), false));

    let partly = json!({"timed_out": true, "responses": [
        {"question": "A?", "user_response": ["x", "y"]},
        {"question": "B?", "user_response": ""},
        {"question": "C?", "user_response": "No"},
    ]});
    let expected = r#"User has answered your questions: "A?"="x, y", "C?"="No""#;
    assert_eq!(result_of("clarify", partly), (expected.to_owned(), true));
}

#[test]
fn silence_is_not_an_answer() {
    for response in [
        json!("The user did not provide a response within the time limit. Use your best"),
        json!("[user did not respond within 10m]"),
        json!("[oneshot mode: no user available. Pick the best option from ['Yes']]"),
        json!("[clarify prompt could not be delivered]"),
        json!(" "),
        Value::Null,
    ] {
        let stored = json!({"question": "Merge?", "user_response": response});
        assert_eq!(result_of("clarify", stored), ("The user did not answer.".to_owned(), true));
    }
    let flagged = json!({"question": "Merge?", "user_response": "Yes", "timed_out": true});
    assert!(result_of("clarify", flagged).1);
    assert!(result_of("clarify", "[clarify] asked user a question").1);
}

#[test]
fn a_call_that_becomes_several_has_a_result_for_each() {
    let db = Db::new();
    let edit = |path| json!({"path": path, "find": "a", "replace": "b"});
    db.call("c", "smart_patch_batch", json!({"edits": [edit("a.rs"), edit("/b.rs")]}));
    db.answer("c", json!({"error": "no match"}));
    let [calls, results] = &db.contents()[..] else { panic!() };
    for (index, (id, path)) in [("c#1", "/work/a.rs"), ("c#2", "/b.rs")].into_iter().enumerate() {
        assert_eq!(calls[index]["id"], id);
        assert_eq!(calls[index]["input"]["file_path"], path);
        assert_eq!(results[index]["tool_use_id"], id);
        assert_eq!(results[index]["is_error"], true);
    }
}

#[test]
fn an_edit_after_a_cd_names_the_file_that_was_written() {
    let db = Db::new();
    db.say("user", "Write both.");
    let write = |id: &str| json!({"id": id, "name": "write_file", "arguments": {"path": id}});
    db.insert("assistant", "", Some(&json!([write("a"), write("b"), write("c")]).to_string()), "");
    db.answer("a", json!({"files_modified": ["/work/sub/a"]}));
    db.answer("b", json!({"files_modified": ["/work/sub/b"]}));
    db.answer("c", json!({"files_modified": ["/work/sub/c", "/work/c"]}));
    let contents = db.contents();
    let paths = [0, 1, 2].map(|index| contents[1][index]["input"]["file_path"].clone());
    assert_eq!(paths, ["/work/sub/a", "/work/sub/b", "/work/c"]);
    assert_eq!(contents.len(), 5);
}

#[test]
fn a_result_finds_its_call_when_ids_repeat_or_are_missing() {
    let db = Db::new();
    let answered = json!({"question": "Merge?", "user_response": "Yes"});
    db.call("call_0", "clarify", json!({}));
    db.call("call_0", "terminal", json!({}));
    db.answer("call_0", &answered);
    assert_eq!(db.contents()[2][0]["content"], answered.to_string());

    db.insert("assistant", "", Some(r#"[{"name": "clarify", "arguments": {}}]"#), "");
    db.answer("", &answered);
    let contents = db.contents();
    assert_eq!(contents[3][0]["id"], contents[4][0]["tool_use_id"]);
    assert_eq!(contents[4][0]["content"], r#"User has answered your questions: "Merge?"="Yes""#);
}

#[test]
fn any_stored_value_becomes_text() {
    let db = Db::new();
    let image = json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}});
    db.say("user", format!("\0json:{}", json!([{"type": "text", "text": "See"}, image])));
    db.say("user", "\0json:[{broken");
    db.say("user", concat!("\0json:", r#"["\ud83d \ud83d\ude00 \\ud83d"]"#));
    db.say("user", "a\0b\u{2028}c\u{85}d");
    db.say("user", b"caf\xe9".as_slice());
    db.say("user", None::<&str>);
    let expected = [
        "See\n[image]",
        "[{broken",
        "\u{fffd} 😀 \\ud83d",
        "a\0b\u{2028}c\u{85}d",
        "caf\u{fffd}",
        "",
    ];
    assert_eq!(db.contents(), expected);
    // Python's `splitlines` would cut a line at these.
    assert!(!build(&db.conn, "s", None).unwrap().contains(['\u{85}', '\u{2028}']));
}

#[test]
fn broken_json_costs_only_what_it_held() {
    let db = Db::new();
    db.insert("assistant", "Still here.", Some(r#"[{"id": "c1", "func"#), "");
    let calls = r#"[7, {"id": "c2", "function": {"name": "terminal", "arguments": "{\"comm"}}]"#;
    db.insert("assistant", "", Some(calls), "");
    db.answer("c2", r#"{"output": "cut"#);
    let contents = db.contents();
    assert_eq!(contents[0], json!([{"type": "text", "text": "Still here."}]));
    assert_eq!((&contents[1][0]["id"], &contents[1][0]["name"]), (&json!("c2"), &json!("Bash")));
    assert_eq!(contents[2][0]["content"], r#"{"output": "cut"#);
}

#[test]
fn a_summary_is_neither_the_person_nor_the_agent() {
    let merged_after = format!(
        "[PRIOR CONTEXT — for reference only; not a new message]\nok\n\n\
         [END OF PRIOR CONTEXT — COMPACTION SUMMARY BELOW]\n\n{SUMMARY}\n\n{END}"
    );
    let summary = json!({"type": "user", "message": {"role": "user", "content": SUMMARY},
                         "isMeta": true, "isCompactSummary": true});
    let own = json!({"type": "user", "message": {"role": "user", "content": "ok"}});
    for (role, stored, expected) in [
        ("assistant", SUMMARY.to_owned(), vec![summary.clone()]),
        ("user", format!("{SUMMARY}\n\n{END}"), vec![summary.clone()]),
        ("user", format!("{SUMMARY}\n\n{END}\n\nok"), vec![summary.clone(), own.clone()]),
        ("user", merged_after, vec![summary, own]),
    ] {
        let db = Db::new();
        db.say(role, &stored);
        assert_eq!(db.lines(), expected, "{stored}");
    }
}

#[test]
fn what_no_person_asked_for_is_marked() {
    let db = Db::new();
    db.say("user", "[IMPORTANT: Background process 7 completed]");
    db.say("user", "chatter");
    db.run("UPDATE messages SET observed = 1 WHERE content = 'chatter'");
    db.say("user", "[System note: A new message has arrived.]\n\nmerge it");
    let marks = |key: &str| db.lines().iter().map(|line| line[key] == true).collect::<Vec<_>>();
    assert_eq!(marks("isMeta"), [true, true, false]);
    assert_eq!(marks("isSidechain"), [false; 3]);
    db.run("UPDATE sessions SET source = 'subagent'");
    assert_eq!(marks("isSidechain"), [true; 3]);
}

#[test]
fn the_display_kind_tells_a_notice_from_the_person() {
    let steer = "[OUT-OF-BAND USER MESSAGE — from the user]\nok\n[/OUT-OF-BAND USER MESSAGE]";
    for (role, kind, stored, is_meta) in [
        ("user", "internal_notification", "ok", true),
        ("user", "hidden", "ok", true),
        ("user", "hidden", &format!("{SUMMARY}\n\n{END}\n\nok"), false),
        ("user", "steer", steer, false),
        ("assistant", "failed_turn", "ok", true),
    ] {
        let db = Db::new();
        db.say(role, stored);
        db.conn.execute("UPDATE messages SET display_kind = ?1", [kind]).unwrap();
        let line = db.lines().pop().unwrap();
        assert_eq!(line["message"], json!({"role": "user", "content": "ok"}), "{kind}");
        assert_eq!(line["isMeta"] == true, is_meta, "{kind}: {stored}");
    }
}

#[test]
fn a_restated_request_stands_once_and_before_the_work_on_it() {
    let (summary, restated) = (format!("{SUMMARY}\n\n{END}"), format!("{RESTATED}\nLand it."));
    let in_summary = format!("{summary}\n\n{restated}");
    let in_work = format!(
        "[PRIOR CONTEXT — for reference only; not a new message]\nMerge?\n\n\
         [END OF PRIOR CONTEXT — COMPACTION SUMMARY BELOW]\n\n{in_summary}"
    );
    let (request, work) = (json!("Land it."), json!([{"type": "text", "text": "Merge?"}]));
    for rows in [
        &[("user", &*summary), ("assistant", "Merge?"), ("user", &restated)][..],
        &[("user", &in_summary), ("assistant", "Merge?")],
        &[("assistant", &in_work)],
    ] {
        for original_is_kept in [false, true] {
            let db = Db::new();
            let mut expected = [json!(SUMMARY), request.clone(), work.clone()];
            if original_is_kept {
                db.say("user", "Land it.");
                expected.swap(0, 1);
            }
            for (role, stored) in rows {
                db.say(role, stored);
            }
            assert_eq!(db.contents(), expected, "{rows:?}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_row_never_hides_the_next(
        role in "user|assistant|tool",
        cut in 0..90usize,
        noise in prop::collection::vec(any::<u8>(), 0..8),
        text in "(?s)x.*",
    ) {
        let whole = br#"[{"id":"c","function":{"name":"patch","arguments":"{\"mode\":\"patch\",\"patch\":\"x\"}"}}]"#;
        let damaged = [&whole[..cut], &noise, &whole[cut..]].concat();
        let db = Db::new();
        db.insert(&role, [b"\0json:", &damaged[..]].concat(), Some(&String::from_utf8_lossy(&damaged)), "c");
        db.say("user", &text);
        prop_assert_eq!(db.contents().pop().unwrap(), text);
    }
}
