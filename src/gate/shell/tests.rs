use std::os::unix::fs::PermissionsExt;

use proptest::prelude::*;

use super::*;

/// Ways to run the script `%`. `Q` stands for it in single quotes.
const CARRIERS: &[&str] = &[
    "true && %",
    "false || { %\n}",
    "true | ( %\n)",
    "x=$( %\n)",
    "echo \"a $( %\n) b\" >/dev/null",
    "cat <( %\n)",
    ": \"${unset:-$( %\n)}\"",
    "if true; then %\nfi",
    "for i in 1; do\n%\ndone",
    "case a in b|c) ;; (a) %\n;; esac",
    "until true; do :; done; %",
    "[[ a < b && -n $( %\n) ]]",
    "echo $(( 1 << 2 )) #'\n%",
    "fN() { %\n}; fN",
    "function gN {\n%\n}\ngN",
    "bash -euc Q",
    "eval Q",
    "s=Q; eval \"$s\"",
    "env -u X A=1 timeout -k 1 60 nice -n 1 bash -c Q",
    "echo a | xargs -I @@ bash -c Q",
    "find . -maxdepth 0 -exec bash -c Q ';'",
    "printf '%s\\n' Q | bash",
    "bash <<'EN'\n%\nEN",
    "cat <<'EN' | bash -s\n%\nEN",
    "cat <<AN <<BN >/dev/null\nit's\nAN\n$(eval Q)\nBN",
    "bash <<< Q",
    "source <(printf %s Q)",
    "cat >sN <<'EN'\n%\nEN\nbash sN",
    "bash -c 'trap \"$1\" EXIT' _ Q",
];
/// Ways to mention it without running it.
const MENTIONS: &[&str] =
    &["echo Q", "x=Q", "cat <<'EN'\n%\nEN", "bash -c 'echo \"$1\"' _ Q", "bash -n -c Q"];
/// Ways to write an argument.
const ARGUMENTS: &[&str] = &[
    "plain",
    "'a b'",
    "\"a 'b'\"",
    "a\\ b",
    "a\\\nb",
    "\"\"",
    "$'a\\tb\\x41'",
    "a#b",
    "{a,b}c",
    "x{}",
    "\"$v\"",
    "$v",
    "\"${w[@]}\"",
    "${none:-d}",
    "\"$(echo a  b)\"",
    "`echo a`",
    "\"a\\$b\\c\"",
    "~/f",
    "2>/dev/null",
    "é",
];

fn wrap(script: &str, form: &str, level: usize) -> String {
    let quoted = format!("'{}'", script.replace('\'', r"'\''"));
    let form = form.replace("%s", "\u{1}").replace('N', &format!("N{level}"));
    let piece = |c| match c {
        '%' => script.to_owned(),
        'Q' => quoted.clone(),
        '\u{1}' => "%s".to_owned(),
        c => c.to_string(),
    };
    form.chars().map(piece).collect()
}

/// The arguments that `probe` gets when bash really runs the script, if it is run.
fn run_by_bash(script: &str) -> Option<Vec<String>> {
    let folder = tempfile::tempdir().unwrap();
    let (probe, seen) = (folder.path().join("probe"), folder.path().join("seen"));
    // Written by a child, since a file that this process has open for writing cannot be run.
    let mut write = std::process::Command::new("sh");
    write.args(["-c", r#"printf '%s\n' '#!/bin/sh' "$1" >"$0""#]).arg(&probe);
    assert!(write.arg(r#"printf '%s\0' probe "$@" >"$SEEN""#).status().unwrap().success());
    std::fs::set_permissions(&probe, PermissionsExt::from_mode(0o700)).unwrap();
    let path = format!("{}:{}", folder.path().display(), std::env::var("PATH").unwrap());
    let mut bash = std::process::Command::new("bash");
    bash.args(["-c", script]).current_dir(&folder).env_clear();
    bash.env("PATH", path).env("HOME", "/h").env("SEEN", &seen).output().unwrap();
    let seen = std::fs::read_to_string(seen).ok()?;
    Some(seen.split_terminator('\0').map(str::to_owned).collect())
}

proptest! {
    #![proptest_config(crate::testing::seeded::cases(300))]

    #[test]
    fn the_reader_agrees_with_bash(
        arguments in proptest::collection::vec(proptest::sample::select(ARGUMENTS), 0..4),
        forms in proptest::collection::vec(proptest::sample::select([CARRIERS, MENTIONS].concat()), 0..4),
    ) {
        let call = format!("v='1  2'; w=(x 'y z'); probe {}", arguments.join(" "));
        let script = forms.iter().enumerate().fold(call, |script, (level, form)| wrap(&script, form, level));
        let commands = read(&script, None, &[("HOME", "/h")]).commands;
        let read = commands.into_iter().find(|command| command.program() == "probe");
        prop_assert_eq!(read.map(|command| command.words), run_by_bash(&script), "{}", script);
    }
}

#[test]
fn scripts_that_grow_without_bound_are_cut_short_and_still_show_their_commands() {
    for script in [
        format!("{}git push{}", "$(".repeat(5000), ")".repeat(5000)),
        format!("{}git push", "sudo ".repeat(40) + &"( ".repeat(100)),
        format!("x=aaaaaaaa; {}\ngit push", "x=$x$x; ".repeat(60)),
        (0..40).fold("f0() { :; }\n".to_owned(), |all, n| {
            format!("{all}f{}() {{ f{n}; f{n}; }}\n", n + 1)
        }) + "f40\ngit push",
    ] {
        let reading = read(&script, None, &[]);
        assert!(reading.partial, "{script}");
        assert!(reading.commands.iter().any(|command| command.runs("git push")), "{script}");
    }
}

#[test]
fn a_function_without_a_name_hides_nothing() {
    for broken in ["function", "function () { :; }; x=1", "`<(function"] {
        let reading = read(&format!("git push\n{broken}"), None, &[]);
        assert!(reading.commands.iter().any(|command| command.runs("git push")), "{broken}");
    }
}
