//! Holds the source to the tables under "Parts" in `docs/architecture.md`: a part imports exactly
//! what its row names, and only from rows below it. So there is no circle, and the page is true.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

type ModulePath = Vec<String>;
/// Each part with the parts that it imports.
type Edges = BTreeMap<String, BTreeSet<String>>;
/// A table of the page, in its order.
type Table = Vec<(String, BTreeSet<String>)>;

/// Adds every path that starts with `crate` or `super`, made absolute. `module` holds the code.
fn find_paths(code: TokenStream, module: &[String], found: &mut Vec<ModulePath>) {
    let tokens: Vec<_> = code.into_iter().collect();
    let mut rest = &tokens[..];
    while let [first, after @ ..] = rest {
        rest = match (first, after) {
            (TokenTree::Ident(word), [TokenTree::Ident(name), TokenTree::Group(body), ..])
                if word == "mod" =>
            {
                find_paths(body.stream(), &[module, &[name.to_string()]].concat(), found);
                &after[2..]
            }
            (TokenTree::Ident(word), [TokenTree::Punct(next), ..])
                if (word == "crate" || word == "super") && next.as_char() == ':' =>
            {
                read_path(rest, module.to_vec(), found)
            }
            (TokenTree::Group(group), _) => {
                find_paths(group.stream(), module, found);
                after
            }
            _ => after,
        };
    }
}

/// Reads `a::b` or `a::{b, c}` as a continuation of `path`. Returns the tokens that follow.
fn read_path<'t>(
    tokens: &'t [TokenTree],
    mut path: ModulePath,
    found: &mut Vec<ModulePath>,
) -> &'t [TokenTree] {
    let is = |token: &TokenTree, sign| matches!(token, TokenTree::Punct(p) if p.as_char() == sign);
    let rest = match tokens {
        [TokenTree::Group(list), rest @ ..] if list.delimiter() == Delimiter::Brace => {
            let items: Vec<_> = list.stream().into_iter().collect();
            for item in items.split(|token| is(token, ',')).filter(|item| !item.is_empty()) {
                read_path(item, path.clone(), found);
            }
            return rest;
        }
        [name, rest @ ..] => {
            match name.to_string().as_str() {
                "crate" => path.clear(),
                "super" => drop(path.pop()),
                name => path.push(name.into()),
            }
            rest
        }
        [] => tokens,
    };
    match rest {
        [first, second, rest @ ..] if is(first, ':') && is(second, ':') => {
            read_path(rest, path, found)
        }
        _ => {
            found.push(path);
            rest
        }
    }
}

/// Adds the paths of a file, or of all in a folder. `parent` is the module above it.
fn find_paths_under(file: &Path, parent: &[String], found: &mut Vec<ModulePath>) {
    let name = file.file_stem().unwrap().to_str().unwrap().to_owned();
    let module = if name == "mod" { parent.to_vec() } else { [parent, &[name]].concat() };
    if file.is_dir() {
        for entry in fs::read_dir(file).unwrap() {
            find_paths_under(&entry.unwrap().path(), &module, found);
        }
    } else if file.extension().is_some_and(|ending| ending == "rs") {
        find_paths(fs::read_to_string(file).unwrap().parse().unwrap(), &module, found);
    }
}

/// The imports among the modules directly under `parent`.
fn edges_under(parent: &[String]) -> Edges {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(parent.join("/"));
    let mut edges = Edges::new();
    for file in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let part = file.file_stem().unwrap().to_str().unwrap();
        if part.starts_with('.') || ["lib", "main", "mod"].contains(&part) {
            continue;
        }
        let mut paths = Vec::new();
        find_paths_under(&file, parent, &mut paths);
        let imported = paths.iter().filter_map(|path| path.strip_prefix(parent)?.first());
        let others = imported.filter(|name| *name != part).cloned();
        edges.entry(part.to_owned()).or_default().extend(others);
    }
    edges
}

/// The table whose first column has this title. Its last column names the imports.
fn table(page: &str, title: &str) -> Table {
    let names = |cell: &str| cell.split('`').skip(1).step_by(2).map(String::from).collect();
    let lines = page.lines().skip_while(|line| !line.starts_with(&format!("| {title} |")));
    let row = |line: &str| {
        let cells: Vec<_> = line.trim_matches('|').split('|').collect();
        (cells[0].trim().trim_matches('`').to_owned(), names(cells[cells.len() - 1]))
    };
    lines.skip(2).take_while(|line| line.starts_with('|')).map(row).collect()
}

fn problems(edges: &Edges, table: &Table) -> Vec<String> {
    let place = |part: &str| table.iter().position(|(name, _)| name == part);
    let gone = table.iter().filter(|(part, _)| !edges.contains_key(part));
    let mut problems: Vec<_> = gone.map(|(part, _)| format!("`{part}` does not exist")).collect();
    for (part, imports) in edges {
        let Some(row) = place(part) else {
            problems.push(format!("`{part}` has no row; it imports {imports:?}"));
            continue;
        };
        let listed = &table[row].1;
        for other in imports.union(listed) {
            let problem = match place(other) {
                _ if !imports.contains(other) => "does not import",
                Some(above) if above < row => "must not import from a row above it:",
                // Such as a name that `state/mod.rs` exports, which would hide the edge.
                None if !edges.contains_key(other) => "must name the part that defines",
                _ if !listed.contains(other) => "imports a part that its row lacks:",
                _ => continue,
            };
            problems.push(format!("`{part}` {problem} `{other}`"));
        }
    }
    problems
}

#[test]
fn imports_point_one_way_and_the_architecture_page_shows_each() {
    let page = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/architecture.md");
    let page = fs::read_to_string(page).unwrap();
    let mut found = problems(&edges_under(&[]), &table(&page, "In `src/`"));
    for part in ["state", "gate"] {
        let title = format!("In `src/{part}/`");
        found.extend(problems(&edges_under(&[part.into()]), &table(&page, &title)));
    }
    assert!(found.is_empty(), "see \"Parts\" in docs/architecture.md:\n{}", found.join("\n"));
}

#[test]
fn every_way_to_write_an_import_is_seen() {
    let code = r#"
        use crate::{a::{self, B}, c};
        use super::super::d::*;
        /// crate::in_a_comment
        pub(crate) fn f() { warn!("crate::in_a_string", crate::e::f::<u8>()) }
        mod tests { use super::super::g as h; }
    "#;
    let mut found = Vec::new();
    find_paths(code.parse().unwrap(), &["x".into(), "y".into()], &mut found);
    let found: Vec<_> = found.iter().map(|path| path.join("/")).collect();
    assert_eq!(found, ["a/self", "a/B", "c", "d/*", "e/f/<", "x/g"]);
}

#[test]
fn a_wrong_way_a_missing_edge_and_an_outdated_one_are_each_named() {
    let page = "| T |\n|---|\n| `top` | `low` |\n| `mid` | |\n| `low` | |\n| `old` | |";
    let edges = [("top", &[][..]), ("mid", &["low", "Thing"]), ("low", &["top"]), ("new", &[])]
        .map(|(part, to)| (part.to_owned(), to.iter().map(|name| name.to_string()).collect()));
    assert_eq!(
        problems(&edges.into(), &table(page, "T")),
        [
            "`old` does not exist",
            "`low` must not import from a row above it: `top`",
            "`mid` must name the part that defines `Thing`",
            "`mid` imports a part that its row lacks: `low`",
            "`new` has no row; it imports {}",
            "`top` does not import `low`",
        ]
    );
}
