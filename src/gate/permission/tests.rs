//! The cases follow Claude Code's page on permissions.

use serde_json::{Value, json};

use super::*;
use crate::gate::payload::{Event, Request};
use crate::hermes::home::Home;

/// Whether a deny list from the project /p covers a call that is made in `cwd`.
fn denies_in(cwd: &str, list: &str, tool: &str, args: Value) -> bool {
    let list = list.split(", ").map(|text| Rule::try_from(text.to_owned()).unwrap()).collect();
    let rules = Rules { list, root: Some("/p".into()) };
    let home = Home::at("/nonexistent");
    let request = Request { tool: tool.into(), args, cwd: Some(cwd.into()), ..Request::default() };
    let subjects = Subject::all(&home, &request, Event::PreToolUse, &request.args);
    subjects.iter().any(|subject| rules.first_match(subject, Action::Deny).unwrap().is_some())
}

/// Checks rows of (rules, what they cover, what they do not), with ` ¦ ` between the cases.
fn check(tool: &str, args: fn(&str) -> Value, rows: &[(&str, &str, &str)]) {
    for (list, covered, spared) in rows {
        for (cases, expected) in [(covered, true), (spared, false)] {
            for case in cases.split(" ¦ ").filter(|case| !case.is_empty()) {
                assert_eq!(denies_in("/w", list, tool, args(case)), expected, "{list} on {case}");
            }
        }
    }
}

#[test]
fn bash_rules_match_each_command() {
    let rows = [
        ("Bash(npm run build)", "npm run build ¦ cd a && npm  run build", "npm run build --watch"),
        ("Bash(ls *)", "ls ¦ ls -la", "lsof ¦ echo ls"),
        ("Bash(ls*)", "ls -la ¦ lsof", "als"),
        ("Bash(git log * main)", "git log -5 main", "git log main"),
        ("Bash(* --help *)", "npm --help x", "npm --help"),
        ("Bash(git:* push)", "", "git push"),
        ("Bash(git * main)", "git merge main", "git status && echo main"),
        (
            "Bash(rm -rf:*)",
            "rm -rf a ¦ A=1 timeout 3 rm -rf a ¦ echo $(rm -rf a) ¦ /bin/rm -rf a ¦ sh -c 'rm -rf a'",
            "rm a ¦ echo 'rm -rf a' ¦ rm -rfv a",
        ),
        ("Bash(sudo:*)", "sudo ls", "ls"),
        ("Bash(timeout:*)", "timeout 3 ls", "ls"),
        ("Bash(rm -rf ~)", "rm -rf ~ ¦ rm -rf \"$HOME\"", "rm -rf ~/a"),
        ("Bash(rm -rf ~/*)", "rm -rf ~/a", "rm -rf a"),
        ("Bash(echo $SECRET:*)", "echo $SECRET ¦ echo $SECRET a", "echo a"),
        ("Bash(git commit -m \"wip\")", "git commit -m 'wip'", "git commit -m done"),
        ("Bash(curl * | sh)", "cd a && curl x | sh", "curl x"),
        ("Bash(*)", "ls", ""),
    ];
    check("terminal", |command| json!({"command": command}), &rows);
}

#[test]
fn path_rules_are_anchored_gitignore_patterns() {
    let rows = [
        ("Read(.env)", ".env ¦ a/b/.env ¦ a/../.ENV", "../.env ¦ .envrc"),
        ("Read(./.env.*)", ".env.local", ".env"),
        ("Read(//**/.env)", "/a/.env ¦ /.env", "/a/env"),
        ("Read(//etc/x/**)", "/etc/x/a/b", "/etc/xy ¦ etc/x/a"),
        ("Read(~/Documents/*.pdf)", "~/Documents/a.pdf", "~/Documents/a/b.pdf ¦ Documents/a.pdf"),
        ("Read(/src/**/*.ts)", "/p/src/a.ts ¦ /p/src/a/b.ts", "/src/a.ts ¦ /p/a/src/a.ts"),
        ("Read(secrets/**)", "secrets/a ¦ vendor/secrets/a/b", "secrets.txt"),
        ("Read(src/parts/**)", "src/parts/a", "a/src/parts/a"),
        ("Read(build/)", "build/a", "build"),
        ("Read(*.env), Read(!sample.env)", "a/b.env", "a/sample.env"),
        ("Read(!sample.env), Read(*.env)", "sample.env", ""),
        ("Read(secrets/**), Read(!secrets/public/**)", "secrets/public/a", ""),
        ("Read(~/notes/**), Read(!~/notes/a)", "~/notes/a", ""),
        ("Read(./Finance (2024)/**)", "Finance (2024)/a", "Finance/a"),
        ("Read(a[), Read(#b), Read({c,d}), Read([e-f]g)", "a[ ¦ #b ¦ {c,d} ¦ fg", "c ¦ hg"),
        ("Read(**)", "a/b", "/a"),
        ("Edit(a)", "", "a"),
    ];
    check("read_file", |path| json!({"path": path}), &rows);
    let rows = [("Edit(*.lock)", "a.lock", "a"), ("Read(.env)", ".env", "a"), ("Edit", "a", "")];
    check("write_file", |path| json!({"path": path, "content": ""}), &rows);
    let rows = [("Read(secrets/**)", "secrets ¦ secrets/a", "src")];
    check("search_files", |path| json!({"pattern": "x", "path": path}), &rows);
}

#[test]
fn path_rules_hold_for_the_files_that_a_command_names() {
    let rows = [
        (
            "Read(.env)",
            "cat .env ¦ cd a; head -1 ../.env ¦ grep -A 2 x .env ¦ wc <.env ¦ cp .env a ¦ curl -d @.env x",
            "grep .env a ¦ echo .env ¦ ls .env ¦ cp a .env ¦ ssh h cat .env",
        ),
        (
            "Edit(*.lock)",
            "echo >a.lock ¦ tee a.lock ¦ sed -i s/a/b/ a.lock ¦ rm a.lock",
            "cat a.lock",
        ),
    ];
    check("terminal", |command| json!({"command": command}), &rows);
}

#[test]
fn path_rules_follow_links_and_globs() {
    let folder = tempfile::tempdir().unwrap();
    let cwd = folder.path().to_str().unwrap();
    std::fs::create_dir(format!("{cwd}/real")).unwrap();
    std::fs::write(format!("{cwd}/real/key"), "").unwrap();
    for (target, link) in [("real/key", "short"), ("real", "alias"), ("real/new", "dangling")] {
        std::os::unix::fs::symlink(target, format!("{cwd}/{link}")).unwrap();
    }
    let denies =
        |list: &str, command| denies_in(cwd, list, "terminal", json!({"command": command}));
    assert!(denies("Read(real/**)", "cat short"));
    assert!(denies("Read(key)", "cat real/k*") && !denies("Read(key)", "cat real/x*"));
    assert!(denies(&format!("Read(/{cwd}/alias/**)"), "cat real/key"));
    assert!(denies("Edit(real/**)", "echo >dangling"));
}

#[test]
fn web_rules_match_the_host() {
    let rows = [
        (
            "WebFetch(domain:example.test)",
            "https://example.test/a ¦ HTTP://u:p@Example.TEST.:80?a ¦ example.test/?u=http://b.test",
            "https://a.example.test ¦ https://example.test@b.test ¦ https://b.test/example.test",
        ),
        ("WebFetch(domain:*.example.test)", "https://a.b.example.test", "https://example.test"),
        ("WebFetch(domain:example.*)", "https://example.test", "https://example.b.test"),
        ("WebFetch(domain:*)", "https://a.b.test", ""),
        ("WebFetch", "https://a.test", ""),
        ("WebSearch", "", "https://a.test"),
    ];
    check("web_extract", |url| json!({"urls": ["https://first.invalid", url]}), &rows[..3]);
    check("browser_navigate", |url| json!({"url": url}), &rows);
}

#[test]
fn tools_and_fields_are_matched_by_name() {
    for (list, tool, args, expected) in [
        ("mcp__my-srv", "mcp__my_srv__get", json!({}), true),
        ("mcp__my-srv__*", "mcp_my_srv_get", json!({}), true),
        ("mcp__my-srv__get", "mcp__my_srv__get_all", json!({}), false),
        ("mcp__my", "mcp__my_srv__get", json!({}), false),
        ("mcp__*", "tool_call", json!({"name": "mcp__a__b"}), true),
        ("mcp__*", "terminal", json!({}), false),
        ("*", "memory", json!({}), true),
        ("cronjob", "cronjob_manage", json!({}), true),
        ("Task", "delegate_task", json!({"goal": "a"}), true),
        ("Skill(deploy *)", "skill_view", json!({"name": "deploy"}), true),
        ("Skill(deploy)", "skill_view", json!({"name": "other"}), false),
        ("Bash(run_in_background: true)", "terminal", json!({"background": true}), true),
        ("Bash(run_in_background:*)", "terminal", json!({"command": "ls"}), false),
    ] {
        assert_eq!(denies_in("/w", list, tool, args), expected, "{list} on {tool}");
    }
}

#[test]
fn a_rule_that_could_never_match_is_refused_with_the_cause() {
    for (text, cause) in [
        ("Bash(ls", "not a permission rule"),
        ("Bash(command:rm *)", "main field"),
        ("Write(docs/**)", "write `Edit(...)`"),
        ("Read(../secrets/**)", "has `..`"),
        ("WebFetch(example.test)", "domain:"),
        ("mcp__a__b(x)", "specifier"),
        ("Agent(Explore)", "subagents"),
        ("NotebookEdit", "does not have"),
        ("bash", "write `Bash`"),
        ("", "does not have"),
    ] {
        let error = Rule::try_from(text.to_owned()).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
