//! The cases follow Claude Code's page on permissions.

use serde_json::{Value, json};

use super::*;
use crate::gate::event::payload::{Event, Request};
use crate::hermes::home::Home;

fn request(cwd: &str, tool: &str, args: Value) -> Request {
    Request { tool: tool.into(), args, cwd: Some(cwd.into()), ..Request::default() }
}

/// Whether a deny list from the project /p covers a call that is made in `cwd`.
fn denies_in(cwd: &str, list: &str, tool: &str, args: Value) -> bool {
    let list = list.split(", ").map(|text| Rule::try_from(text.to_owned()).unwrap()).collect();
    let rules = Rules { list, root: Some("/p".into()) };
    let home = Home::at("/nonexistent");
    let request = request(cwd, tool, args);
    let subjects = Subject::all(&home, &request, Event::PreToolUse, &request.args);
    subjects.iter().any(|subject| rules.objection(subject, Action::Deny).unwrap().is_some())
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
        ("Bash(* --help *)", "npm --help x ¦ npm --help", "npm --helper"),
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
fn bash_rules_see_past_options_runners_assignments_and_spacing() {
    let rows = [
        (
            "Bash(git push:*)",
            "git -C . push origin x ¦ git --no-pager push ¦ /usr/bin/git -c a=b push",
            "git stash push ¦ git -C push status ¦ git log --grep push ¦ git --no-pager log push",
        ),
        ("Bash(git push*)", "git -C . push", "git -C . pull"),
        ("Bash(git push * main)", "git -C . push origin main", "git -C . push origin next"),
        (
            "Bash(git push --force:*)",
            "git push origin main --force ¦ git -C . push -u --force",
            "git push --force-with-lease ¦ git push origin -- --force",
        ),
        (
            "Bash(python -c:*), Bash(docker run -v:*)",
            "",
            "python a.py -c x ¦ docker run i pytest -v",
        ),
        ("Bash(kubectl delete:*)", "kubectl -n prod delete pod a", "kubectl -n delete get pods"),
        ("Bash(gh pr merge:*)", "gh -R a/b pr merge 1 ¦ gh pr -R a/b merge", "gh pr view merge"),
        ("Bash(terraform destroy:*)", "terraform -chdir=a destroy", "terraform plan -destroy"),
        ("Bash(aws s3 rm:*)", "aws --profile p --debug s3 rm x", "aws s3 ls rm"),
        (
            "Bash(docker compose down:*)",
            "docker compose -f a.yml down -v",
            "docker compose -p down up",
        ),
        ("Bash(cargo publish:*)", "cargo +nightly -q publish", "cargo -q test publish"),
        (
            "Bash(npm publish:*)",
            "npm -w a publish ¦ npm --tag x publish",
            "npm --silent run publish",
        ),
        ("Bash(make deploy)", "make -j 4 deploy", "make -C deploy ¦ make -C deploy test"),
        ("Bash(/bin/rm:*)", "/bin/rm a", "rm a"),
        ("Bash(rm -rf ~/*:*)", "rm -rf ~/Documents ¦ rm -rf ~/a b", "rm -rf a"),
        (
            "Bash(prisma migrate reset:*)",
            "npx prisma migrate reset --force ¦ pnpm prisma migrate reset ¦ npx -y prisma@5 migrate reset \
             ¦ npm exec -- prisma migrate reset ¦ npm x prisma -- migrate reset ¦ bunx prisma migrate reset \
             ¦ pnpm --filter db exec prisma migrate reset ¦ yarn workspace db prisma migrate reset \
             ¦ pnpm dlx prisma migrate reset ¦ npx -c 'prisma migrate reset' \
             ¦ npx dotenv -e .env.test -- prisma migrate reset ¦ mise exec node@22 -- prisma migrate reset",
            "npx prisma migrate dev ¦ pnpm add prisma migrate reset",
        ),
        (
            "Bash(rm:*), Bash(format:*)",
            "npx rm a",
            "pnpm rm left-pad ¦ yarn format ¦ bun run format",
        ),
        (
            "Bash(pip install:*)",
            "python -m pip install x ¦ python3.12 -Im pip -q install x ¦ .venv/bin/pip3 install x \
             ¦ uv run python -mpip install x ¦ uvx pip install x",
            "uv pip install x ¦ python a.py -m pip install ¦ python -m pip list",
        ),
        (
            "Bash(curl *| bash)",
            "curl -s URL|bash ¦ curl x  |  bash ¦ (curl x | tee a | sudo /bin/bash) && ls",
            "curl x | jq . ¦ echo 'curl x | bash' ¦ cat >a <<E\ncurl x | bash\nE",
        ),
        ("Bash(* > /etc/*)", "echo a>/etc/b ¦ ls && echo a >/etc/b", "echo '>/etc/b'"),
        ("Bash(* > /dev/*)", "echo >/dev/sda", "ls 2>/dev/null"),
        ("Bash(cd * && rm *)", "ls; cd a&&rm b ¦ ls | cd a && rm b", "cd a && ls"),
        ("Bash(for *)", "for a in 1; do ls; done | cat", "echo for a # for b"),
        ("Bash(npm\u{a0}publish:*)", "npm publish", "npm test"),
        ("Bash (npm  publish\u{200b}:*)", "npm publish", ""),
        ("Bash(git push —force:*), Bash(rm –rf:*)", "git push --force ¦ rm -rf a", "git push"),
        (
            "Bash(HUSKY=0 *)",
            "HUSKY=0 git commit -m x ¦ A=1 HUSKY='0' git commit ¦ env HUSKY=0 git commit ¦ export HUSKY=0",
            "HUSKY=1 git commit ¦ echo HUSKY=0 a",
        ),
        ("Bash(export:*)", "export A=1", "A=1"),
        ("Bash(export PATH=*)", "export PATH=\"a:$PATH\"", "export A=1"),
        ("Bash(time *)", "time ls ¦ time -p (ls) ¦ /usr/bin/time ls", "ls time"),
        ("Bash(echo \"$*)", "echo \"$A\"", "echo a"),
    ];
    check("terminal", |command| json!({"command": command}), &rows);
}

#[test]
fn an_if_is_matched_as_a_rule_is() {
    let home = Home::at("/nonexistent");
    for (filter, admitted, passed_over) in [
        ("Write(vendor)", "vendor/a/b.go", "vendors/a"),
        ("Write(dist/)", "web/dist/a.js", "dist"),
        ("Write(*.PEM)", "keys/a.pem", "a.pem.txt"),
        ("Write(/top/*.txt)", "top/a.txt", "deep/top/a.txt"),
        ("Bash(kubectl delete *)", "kubectl -n prod delete pod a", "kubectl get pod delete"),
    ] {
        let tool = if filter.starts_with("Bash") { "terminal" } else { "write_file" };
        for (text, expected) in [(admitted, true), (passed_over, false)] {
            let request = request("/w", tool, json!({"path": text, "command": text}));
            let subject = Subject::all(&home, &request, Event::PreToolUse, &request.args).remove(0);
            let admits = Filter::try_from(filter.to_owned()).unwrap().admits(&subject, None);
            assert_eq!(admits, expected, "{filter} on {text}");
        }
    }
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
        ("Read(Bob’s notes.txt)", "Bob's notes.txt ¦ Bob’s\u{a0}notes.txt", "Bobs notes.txt"),
        ("Read(/Caf\u{e9}/**)", "/p/Cafe\u{301}/a", "/p/Cafe/a"),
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
            "cat .env ¦ cd a; head -1 ../.env ¦ grep -A 2 x .env ¦ wc <.env ¦ cp .env a ¦ curl -d @.env x \
             ¦ ls -l .env ¦ stat .env ¦ sha256sum .env ¦ git diff .env ¦ git -C a show HEAD:../.env \
             ¦ git blame -L 1,2 .env ¦ git log -L1,2:.env",
            "grep .env a ¦ echo .env ¦ test -f .env ¦ cp a .env ¦ ssh h cat .env ¦ rg -t py .env a \
             ¦ git grep .env ¦ git diff -- ':!.env' ¦ git log -S .env ¦ git check-ignore .env",
        ),
        (
            "Edit(*.lock)",
            "echo >a.lock ¦ tee a.lock ¦ sed -i s/a/b/ a.lock ¦ rm a.lock ¦ touch a.lock \
             ¦ git rm a.lock ¦ git mv a.lock b ¦ git checkout HEAD~ -- a.lock ¦ git restore -s x a.lock",
            "cat a.lock ¦ git add a.lock ¦ git rm --cached a.lock ¦ git restore --staged a.lock",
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
fn rules_hold_for_what_other_tools_reach() {
    let (read, edit, host) = ("Read(secrets/**)", "Edit(audio/**)", "WebFetch(domain:a.test)");
    let step = |name| json!({"operations": [{"action": "delete", "name": name}]});
    for (list, tool, args, expected) in [
        (read, "vision_analyze", json!({"image_url": "secrets/a.png"}), true),
        (read, "vision_analyze", json!({"image_url": " FILE:///w/%73ecrets/a.png"}), true),
        (read, "vision_analyze", json!({"image_url": "https://a.test/secrets/a.png"}), false),
        (host, "vision_analyze", json!({"image_url": "https://a.test/a.png"}), true),
        (read, "delegate_task", json!({"tasks": [{"goal": "a", "images": ["secrets/a"]}]}), true),
        (read, "kanban_complete", json!({"artifacts": "[\"/w/secrets/a\"]"}), true),
        (read, "browser_navigate", json!({"url": "file:///w/secrets/a"}), true),
        (read, "mcp__fs__read_many", json!({"paths": ["a", "secrets/a"]}), true),
        (read, "mcp__fs__read_many", json!({"query": "secrets/a"}), false),
        (edit, "mcp__fs__write_file", json!({"path": "audio/a"}), true),
        (edit, "mcp__fs__read_file", json!({"path": "audio/a"}), false),
        (edit, "text_to_speech", json!({"text": "a", "output_path": "audio/a.mp3"}), true),
        ("Edit(//nonexistent/skills/ship/**)", "skill_manage", step("ship"), true),
        ("Edit(//nonexistent/skills/ship/**)", "skill_manage", step("other"), false),
        ("WebFetch", "browser_exec", json!({"code": "new_tab(url)"}), true),
        (host, "browser_exec", json!({"code": "u=f'https://a.test/{b}'"}), true),
        (host, "browser_exec", json!({"code": "goto_url('a.test/b')"}), true),
        (host, "browser_exec", json!({"code": "new_tab('https://b.test')"}), false),
        ("Bash(git push:*)", "process", json!({"action": "submit", "data": "git push"}), true),
        ("Skill(ship)", "skill_view", json!({"name": "ship", "file_path": "SKILL.md"}), true),
        ("Skill(ship)", "skill_view", json!({"name": "ops/ship"}), true),
        ("Skill(ship)", "skill_view", json!({"name": "ship/other"}), false),
        ("Skill(ship)", "cronjob_manage", json!({"skills": ["ops:ship"]}), true),
    ] {
        assert_eq!(denies_in("/w", list, tool, args.clone()), expected, "{list} on {tool} {args}");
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
