//! Keeps docs/commands.md equal to the commands' own help.

use std::fmt::Write;

use clap::CommandFactory;

const HEADING: &str = "# Commands

Results go to stdout and errors to stderr. Exit 0 is success, 1 a refusal or failure, and 2 bad
usage. JSON output only ever gains fields.

This page is generated: `UPDATE_DOCS=1 cargo test reference` rewrites it.
";

fn describe(command: &mut clap::Command, page: &mut String) {
    let name = command.get_bin_name().unwrap_or("hermes-sidecar").to_owned();
    let help = command.render_long_help().to_string();
    let lines: Vec<_> = help.trim_end().lines().map(str::trim_end).collect();
    writeln!(page, "\n## {name}\n\n```text\n{}\n```", lines.join("\n")).unwrap();
    for inner in command
        .get_subcommands_mut()
        .filter(|inner| !inner.is_hide_set() && inner.get_name() != "help")
    {
        describe(inner, page);
    }
}

#[test]
fn the_command_reference_is_current() {
    // An option of every command is described once, in the program's own text.
    let mut command = super::Cli::command().mut_arg("profile", |option| option.hide(true));
    let mut page = HEADING.to_owned();
    command.build();
    describe(&mut command, &mut page);
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == page,
        "run UPDATE_DOCS=1 cargo test reference"
    );
}
