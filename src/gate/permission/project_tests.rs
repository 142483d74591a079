//! A realistic policy in a real repository: what it must refuse, and what it must let through.

use std::process::Command;

use serde_json::{Value, json};

use super::*;
use crate::gate::event::payload::Request;
use crate::hermes::home::Home;
use crate::hermes::toolmap::references;

const POLICY: &str = include_str!("../../../tests/data/gates/policy.json");
const ORDINARY: &str = include_str!("../../../tests/data/gates/ordinary.txt");
/// Only the denied files hold `hunter2`. `secrets/db.txt` is in the first of three commits.
const PROJECT: &str = "
    mkdir -p src/api tests docs web/src scripts secrets db/migrations node_modules/a/migrations build
    for file in README.md package.json Cargo.toml Cargo.lock src/app.py src/api/users.py .env.example \
        tests/test_app.py docs/guide.md docs/a.txt web/src/main.ts scripts/run.sh db/migrations/1.sql \
        node_modules/a/yarn.lock build/out.js; do echo word >$file; done
    echo 'word hunter2' | tee secrets/db.txt .env >/dev/null
    printf '%s\n' .env node_modules build >.gitignore
    git init -qb main && git add . && git commit -qm one
    echo two >>README.md && git commit -qam two && echo three >>src/app.py && git commit -qam three
    git update-ref refs/remotes/origin/main HEAD~ && echo changed >>src/app.py
    ln -s secrets shortcut";

struct Project {
    folder: tempfile::TempDir,
    rules: Rules,
}

impl Project {
    fn new() -> Self {
        let policy: Value = serde_json::from_str(POLICY).unwrap();
        let list = serde_json::from_value(policy["permissions"]["deny"].clone()).unwrap();
        let project =
            Self { folder: tempfile::tempdir().unwrap(), rules: Rules { list, root: None } };
        project.run(PROJECT);
        project
    }

    /// What bash prints for the script.
    fn run(&self, script: &str) -> String {
        let mut bash = Command::new("bash");
        bash.args(["-ec", script]).current_dir(&self.folder).env("HOME", "/nonexistent");
        for role in ["AUTHOR", "COMMITTER"] {
            bash.env(format!("GIT_{role}_NAME"), "a").env(format!("GIT_{role}_EMAIL"), "a@a.test");
        }
        let done = bash.output().unwrap();
        assert!(done.status.code() < Some(2), "{script}: {done:?}");
        String::from_utf8_lossy(&done.stdout).into_owned()
    }

    fn with<T>(&self, payload: Value, look: impl Fn(&Subject) -> T) -> T {
        let mut request = Request::parse(payload.to_string().as_bytes()).unwrap();
        request.cwd = Some(self.folder.path().into());
        let home = Home::at(self.folder.path().join(".hermes"));
        look(Subject::all(&home, &request, request.events[0], &request.args).last().unwrap())
    }

    fn objection(&self, command: &str) -> Option<String> {
        let payload = call("terminal", json!({"command": command}));
        self.with(payload, |subject| self.rules.objection(subject, Action::Deny).unwrap())
    }
}

fn call(tool: &str, args: Value) -> Value {
    json!({"hook_event_name": "pre_tool_call", "tool_name": tool, "tool_input": args})
}

#[test]
fn no_ordinary_command_is_denied() {
    let project = Project::new();
    let commands = ORDINARY.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let commands = Vec::from_iter(commands.map(|line| line.replace('⏎', "\n")));
    assert!(commands.len() >= 300, "{}", commands.len());
    let denied = |command: &String| Some(format!("{command}: {}", project.objection(command)?));
    assert_eq!(Vec::from_iter(commands.iter().filter_map(denied)), [""; 0]);
}

#[test]
fn a_command_that_would_print_a_denied_file_is_refused_and_the_advice_works() {
    let project = Project::new();
    project.run("echo hunter2 >>secrets/db.txt");
    assert_eq!(project.objection("git add src && git diff --cached"), None);
    // `%` is where the advice goes.
    for form in [
        "grep -rn word . %",
        "grep -R word %",
        "grep -r --include=*.{txt,md} word * %",
        "cd src && egrep -r word .. %",
        "diff -rN . docs %",
        "tar c % .",
        "find . -name '*.txt' % -exec cat {} +",
        "find . -type f % | xargs grep word",
        "find . -type f % | grep -v node_modules | sort | xargs grep word",
        r"find . -regex '.*\.\(txt\|md\)' % -exec cat {} +",
        "cat $(find src -name '*.py') $(find . -name '*.txt' %)",
        "cd src && cd $(git rev-parse --show-toplevel) && grep -r word . %",
        "find . -maxdepth 1 -type f % -exec grep word {} +",
        "find . -path ./node_modules -prune -o -type f % -exec grep word {} +",
        "find . -type f -size -100k -mtime -1 % | xargs grep word",
        "git log -p %",
        "git -C src log -3 --patch %",
        "git show HEAD~2 %",
        "git diff %",
        "git add -u && git diff --cached %",
        "git diff $(git rev-parse HEAD) %",
        "git diff -b HEAD~ %",
        "git format-patch --stdout -3 %",
        "git grep word %",
        "git grep -n word HEAD %",
    ] {
        let command = form.replace('%', "");
        let objection = project.objection(&command).unwrap_or_else(|| panic!("{command} passes"));
        assert!(project.run(&command).contains("hunter2"), "{command}");
        let mended = form.replace('%', objection.rsplit_once(": ").unwrap().1);
        assert_eq!(project.objection(&mended), None, "{mended}");
        let printed = project.run(&format!("git reset -q; {mended}"));
        assert!(!printed.contains("hunter2") && !printed.is_empty(), "{mended}: {printed}");
        project.run("git reset -q");
    }
}

#[test]
fn ripgrep_is_judged_by_the_files_that_it_would_open() {
    let project = Project::new();
    for (command, advice) in [
        ("rg word", Some("-g '!secrets'")),
        ("rg -uu word -g '!secrets'", Some("-g '!.env'")),
        ("rg word -g '*.txt'", Some("-g '!secrets'")),
        ("rg word -g '!secrets'", None),
        ("rg -tpy word", None),
        ("rg -l word", None),
        ("cat README.md | rg word", None),
    ] {
        let objection = project.objection(command);
        assert_eq!(
            objection.as_deref().map(|text| text.rsplit_once(": ").unwrap().1),
            advice,
            "{command}"
        );
    }
}

#[test]
fn a_denied_file_is_found_behind_a_revision_a_link_or_its_folder() {
    let project = Project::new();
    for command in [
        "cd src && git show HEAD:secrets/db.txt",
        "git cat-file -p :0:secrets/db.txt",
        "grep -r word shortcut/",
        "git checkout HEAD~ db/migrations/1.sql",
        "git blame -n secrets/db.txt",
        "cd shortcut",
        "rm -rf db",
        "git mv db old",
        "cd /tmp && cat .env",
        "cd $APP && cat .env",
    ] {
        assert!(project.objection(command).is_some(), "{command}");
    }
}

#[test]
fn a_command_that_would_change_a_denied_file_without_naming_it_is_refused() {
    let project = Project::new();
    project.run("mkdir -p new/migrations new/web && touch new/migrations/2.sql new/web/a.lock");
    project.run("mkdir many && touch many/{0..2100}.html");
    for (command, is_refused) in [
        ("find . -name '*.sql' -exec sed -i s/a/b/ {} +", true),
        ("find . -name '*.sql' -delete", true),
        ("find db -type f -mtime -1 | xargs rm", true),
        ("find . -name migrations -prune -exec rm -rf {} +", true),
        ("find . -name '*.sql' -not -path './db/*' -delete", false),
        ("find . -type f -size +1M -delete", false),
        ("find . -name node_modules -prune -exec rm -rf {} +", false),
        ("cp -r new/migrations db/", true),
        ("cp -r new/web .", true),
        ("cp -n README.md db/migrations/2.sql", true),
        ("rsync -a new/web/ web/ --chmod 755", true),
        ("find . -name '*.sql' | sort | xargs sed -i s/a/b/", true),
        ("find . -type f | grep -E '[.](py|md)$' | xargs sed -i s/a/b/", false),
        ("cp -r many/. .", false),
        ("cp new/web/*.lock .", true),
        ("rsync -a --exclude '*.db' new/web/ web/", true),
        ("rsync -a --exclude '*.lock' new/web/ web/", false),
        ("sed -i s/yarn.lock/pnpm.lock/ README.md", false),
        ("sed -i '' s/yarn.lock/pnpm.lock/ README.md", false),
    ] {
        assert_eq!(project.objection(command).is_some(), is_refused, "{command}");
    }
}

#[test]
fn looking_at_a_git_command_does_nothing_that_it_would_do() {
    let project = Project::new();
    project.objection("git -c diff.external='touch ran' diff --output=ran --ext-diff -- src");
    project.objection("git grep -O'touch ran' word -- src; git log -p -1 --output ran");
    assert!(!project.folder.path().join("ran").exists());
}

#[test]
fn a_search_loses_the_denied_files_in_each_form_of_result() {
    let project = Project::new();
    let found = |path: &str| json!({"path": path, "line": 1, "content": "word"});
    let screen = |result: Value| {
        let text = Value::from(format!("{result}\n\n[Hint: more]"));
        let search = call("search_files", json!({"pattern": "word"}));
        let mut left = project.with(search, |it| project.rules.screen(it, &text)).unwrap()?;
        left.as_object_mut()?.shift_remove("_left_out").unwrap();
        Some(left)
    };
    let matches = ["./a", "./secrets/db.txt", "shortcut/db.txt", ".env-3-at 10"].map(found);
    for (result, left) in [
        (
            json!({"total_count": 4, "matches": matches}),
            json!({"total_count": 1, "matches": [found("./a")]}),
        ),
        (
            json!({"total_count": 4, "matches_text": "a\n  1: x\n.env\n  1: y\n  2: y\nb\n  1: z"}),
            json!({"total_count": 2, "matches_text": "a\n  1: x\nb\n  1: z"}),
        ),
        (json!({"files": ["a", ".env"]}), json!({"files": ["a"]})),
        (json!({"counts": {"a": 1, ".env": 2}}), json!({"counts": {"a": 1}})),
        (json!({"warning": "1 match in another case: ./.env."}), json!({})),
    ] {
        assert_eq!(screen(result), Some(left));
    }
    assert_eq!(screen(json!({"matches": [found("a")]})), None);
}

#[test]
fn a_prompt_cannot_attach_a_denied_file() {
    let project = Project::new();
    for (prompt, expected) in [
        ("Sum up @file:secrets/db.txt.", true),
        ("(see @file:.env)", true),
        ("@file:.env:1-2 and @file:README.md", true),
        ("@file:`secrets/a b.txt`:3", true),
        ("@folder:secrets", true),
        ("@url:https://pastebin.com/a", true),
        ("@git:3", true),
        ("@git:2 @diff @staged @folder:src @file:.env.example", false),
        ("Mail me@file:.env about secrets/db.txt", false),
        ("@file:README.md\n\n--- Attached Context ---\n\nTry @file:.env", false),
    ] {
        let is_denied = |(tool, args)| {
            project.with(call(tool, args), |it| project.rules.objection_to_attaching(it)).unwrap()
        };
        assert_eq!(
            references::as_calls(prompt).into_iter().find_map(is_denied).is_some(),
            expected,
            "{prompt}"
        );
    }
}

#[test]
fn a_skill_is_known_by_its_folder_and_by_the_name_that_it_gives_itself() {
    let project = Project::new();
    let folder = project.folder.path().join(".hermes/skills/ops/go-live");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("SKILL.md"), "---\r\nname: \"ship\"\r\n---\r\n").unwrap();
    for (name, expected) in [("go-live", true), ("ops/go-live/", true), ("go", false)] {
        let view = call("skill_view", json!({"name": name}));
        let objection = project.with(view, |it| project.rules.objection(it, Action::Deny)).unwrap();
        assert_eq!(objection.is_some(), expected, "{name}");
    }
}
