//! The limit for `benches/state.py`: Hermes's own statements, run straight on one connection.
//!
//!     limit STATE_DB STATEMENTS
//!
//! `state_workload.py record` writes the statements. This prints one JSON object.

use std::time::Instant;

use anyhow::{Context, Result, bail};
use hermes_sidecar_sqlite as _;
use rusqlite::types::Value;
use rusqlite::{Connection, params_from_iter};
use serde::Deserialize;
use serde_json::{Value as Json, json};

type Statement = (String, Vec<Json>);

#[derive(Deserialize)]
struct Recording {
    /// The connection's settings, and the making of its session.
    setup: Vec<Statement>,
    writes: Vec<Vec<Statement>>,
}

fn bindable((sql, parameters): Statement) -> Result<(String, Vec<Value>)> {
    let value = |parameter| {
        Ok(match parameter {
            Json::Null => Value::Null,
            Json::Bool(flag) => Value::Integer(flag.into()),
            Json::Number(number) => match number.as_i64() {
                Some(whole) => Value::Integer(whole),
                None => Value::Real(number.as_f64().context("a number out of range")?),
            },
            Json::String(text) => Value::Text(text),
            bytes @ Json::Array(_) => Value::Blob(serde_json::from_value(bytes)?),
            other => bail!("cannot bind {other}"),
        })
    };
    Ok((sql, parameters.into_iter().map(value).collect::<Result<_>>()?))
}

fn run(db: &Connection, statements: &[(String, Vec<Value>)]) -> Result<()> {
    for (sql, parameters) in statements {
        let mut statement = db.prepare_cached(sql)?;
        let mut rows = statement.query(params_from_iter(parameters))?;
        while rows.next()?.is_some() {}
    }
    Ok(())
}

fn main() -> Result<()> {
    let [_, database, statements] = &std::env::args_os().collect::<Vec<_>>()[..] else {
        bail!("usage: limit STATE_DB STATEMENTS");
    };
    let Recording { setup, writes } = serde_json::from_slice(&std::fs::read(statements)?)?;
    let bind_all = |all: Vec<Statement>| all.into_iter().map(bindable).collect::<Result<Vec<_>>>();
    let writes = writes.into_iter().map(bind_all).collect::<Result<Vec<_>>>()?;
    let db = Connection::open(database)?;
    run(&db, &bind_all(setup)?)?;
    let mut times = Vec::new();
    for write in &writes {
        let began = Instant::now();
        run(&db, write)?;
        times.push(began.elapsed().as_secs_f64() * 1e3);
    }
    times.sort_by(f64::total_cmp);
    let figures = json!({
        "per_second": times.len() as f64 / times.iter().sum::<f64>() * 1e3,
        "p50_ms": times[times.len() / 2],
        "p99_ms": times[times.len() * 99 / 100],
        "max_ms": times[times.len() - 1],
    });
    println!("{figures}");
    Ok(())
}
