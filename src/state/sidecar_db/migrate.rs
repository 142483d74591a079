//! Brings `sidecar.db` up to this release's format.

use rusqlite::{Connection, TransactionBehavior};

use crate::state::error::{Error, Result};

/// The files of `migrations/`, in order. A released one is never edited.
pub const MIGRATIONS: &[&str] = &[include_str!("../../../migrations/0001_leases_and_records.sql")];

/// Applies what is missing in one transaction. A newer database is refused, untouched.
pub fn migrate(db: &mut Connection, migrations: &[&str]) -> Result<()> {
    if pending(db, migrations)?.is_empty() {
        return Ok(());
    }
    db.execute_batch("PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL")?;
    let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for sql in pending(&transaction, migrations)? {
        transaction.execute_batch(sql)?;
        crate::testing::pause::point("migration");
    }
    transaction.pragma_update(None, "user_version", migrations.len() as i64)?;
    Ok(transaction.commit()?)
}

fn pending<'a>(db: &Connection, migrations: &'a [&'a str]) -> Result<&'a [&'a str]> {
    let version: u32 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    migrations.get(version as usize..).ok_or_else(|| {
        Error::Unavailable(format!(
            "sidecar.db has format {version}, from a newer release; this one reads up to {}. \
             Upgrade hermes-sidecar",
            migrations.len()
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_is_listed_in_order() {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/migrations");
        let mut paths: Vec<_> =
            std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        let files: Vec<_> =
            paths.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect();
        assert_eq!(files, MIGRATIONS);
    }

    #[test]
    fn an_upgrade_keeps_data_and_is_all_or_nothing() {
        let mut db = Connection::open_in_memory().unwrap();
        let (first, second) =
            ("CREATE TABLE t(a); INSERT INTO t VALUES (7)", "ALTER TABLE t ADD b DEFAULT 8");
        migrate(&mut db, &[first]).unwrap();
        migrate(&mut db, &[first, second, "nonsense"]).unwrap_err();
        migrate(&mut db, &[first, second]).unwrap();
        assert_eq!(db.query_row("SELECT sum(a + b) FROM t", [], |row| row.get(0)), Ok(15));
    }
}
