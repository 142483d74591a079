//! Restoring from the restic repository.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use jiff::Timestamp;

use crate::cli::output::say;
use crate::cli::{progress, when};
use crate::hermes::home::Home;
use crate::install::homes;
use crate::state::files::{self, Wanted};
use crate::state::history::Exported;
use crate::state::remote::{Choice, Fetched, Repository, Shipment};

pub fn restore(
    home: &Home,
    name: Option<PathBuf>,
    at: Option<i64>,
    yes: bool,
) -> anyhow::Result<()> {
    let home = create(home)?;
    let (from, fetched) = fetch(&home, name, at)?;
    let built = build(&fetched, at)?;
    let time = when::show(Timestamp::from_microsecond(built.at)?);
    let what = format!("the copy {} from {}, as of {time}", from.short_id, from.hostname);
    super::database::from_file(&home, &built.file, &what, yes)
}

/// The shipment's versions join the home's own, whatever the user then answers.
pub fn restore_file(
    home: &Home,
    name: Option<PathBuf>,
    path: &Path,
    at: Option<i64>,
    yes: bool,
) -> anyhow::Result<()> {
    let home = create(home)?;
    let (from, fetched) = fetch(&home, name, at)?;
    let (store, id) = (fetched.files(), from.short_id);
    ensure!(store.revision().is_some(), "the copy {id} has only state.db");
    files::adopt(&home, &store)?;
    super::file::restore(&home, path, Wanted::AsIn(&store.index()?, at), yes)
}

/// A new machine has no home yet.
pub fn create(home: &Home) -> anyhow::Result<Home> {
    homes::create(home.root())?;
    Ok(Home::at(home.root()))
}

/// Fetches the shipment whose id starts with `name`, or else this home's best one for `at`.
pub fn fetch(
    home: &Home,
    name: Option<PathBuf>,
    at: Option<i64>,
) -> anyhow::Result<(Shipment, Fetched)> {
    let name = name.map(|name| name.to_string_lossy().into_owned());
    eprintln!("Fetching the history with restic...");
    let repository = Repository::open(home)?;
    let choice = repository.choose(home.profile().as_deref(), name.as_deref(), at)?;
    note_passed_over(&choice)?;
    let fetched = repository.fetch(&choice.shipment, home)?;
    Ok((choice.shipment, fetched))
}

pub fn note_passed_over(choice: &Choice) -> anyhow::Result<()> {
    if let Some(newest) = &choice.passed_over {
        let id = &newest.short_id;
        say!("The newest copy, {id}, lacks most of the history. Name it if you want that one.");
    }
    Ok(())
}

pub fn build(fetched: &Fetched, at: Option<i64>) -> anyhow::Result<Exported> {
    ensure!(
        fetched.has_history(),
        "the copy has no state.db; --all or --file brings back its files"
    );
    let built = progress::with_bar(|progress| {
        let progress = RefCell::new(progress);
        fetched.build(at, &|step| progress.borrow_mut()(step))
    })?;
    if let Some(cause) = built.gap {
        say!("The history has a gap after this, so later changes may be missing: {cause}.");
    }
    Ok(built)
}
