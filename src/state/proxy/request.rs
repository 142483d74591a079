//! What a client may ask of its connection, and what it gets back.

use std::path::PathBuf;
use std::sync::Arc;

use rusqlite::types::ValueRef;

use crate::state::checkpoint::CheckpointReason;
use crate::state::error::{Error, Result};
use crate::state::sqlite::{Evaluator, Signature, Value};

pub struct Request {
    /// Names the request in the commit record.
    pub number: u32,
    pub job: Job,
    /// The transaction to open if the statement changes rows and none is open.
    pub begin: Option<Begin>,
    /// Why the client wants a checkpoint, if that is what it asks for.
    pub checkpoint_reason: CheckpointReason,
    pub hook_says_passive: bool,
    /// Whether this is upkeep on the way of a write, which maintenance may take over.
    pub deferrable: bool,
    pub trace: bool,
    /// The client's own SQL functions that the statement may call, and what runs them.
    pub functions: Vec<Signature>,
    pub evaluator: Option<Arc<dyn Evaluator>>,
}

impl Request {
    pub fn new(job: Job) -> Self {
        Self {
            number: 0,
            job,
            begin: None,
            checkpoint_reason: CheckpointReason::Unstated,
            hook_says_passive: false,
            deferrable: false,
            trace: false,
            functions: Vec::new(),
            evaluator: None,
        }
    }
}

pub enum Job {
    Execute(String, Parameters),
    ExecuteMany(String, Vec<Parameters>),
    Script(String),
    /// Copy the database into this empty file.
    CopyTo(PathBuf),
    /// Replace the database's content with this other one's.
    CopyFrom(PathBuf),
}

/// Values by position; `None` asks for the parameters' names instead.
pub type Parameters = Option<Vec<Value>>;

#[derive(Clone, Copy)]
pub enum Begin {
    Deferred,
    Immediate,
    Exclusive,
}

/// A request that did not reach SQLite, because it was not put properly.
#[derive(Debug, PartialEq, Eq)]
pub enum Misuse {
    SeveralStatements,
    RepeatedQuery,
    /// The parameters at this index do not fit the statement, whose own are these.
    Parameters(usize, Vec<Option<String>>),
}

/// Takes a statement's rows as they come. It must not block, or it would pin the WAL.
pub trait RowSink {
    fn row(&mut self, values: &mut dyn ExactSizeIterator<Item = ValueRef<'_>>) -> Result<()>;
}

/// Discards rows.
pub struct NoRows;

impl RowSink for NoRows {
    fn row(&mut self, _: &mut dyn ExactSizeIterator<Item = ValueRef<'_>>) -> Result<()> {
        Ok(())
    }
}

#[derive(Default)]
pub struct Outcome {
    pub error: Option<Error>,
    pub misuse: Option<Misuse>,
    /// The column names, each followed by a NUL.
    pub columns: Vec<u8>,
    /// Rows changed, if the statement is an INSERT, UPDATE or DELETE.
    pub changes: Option<u64>,
    pub last_rowid: i64,
    pub total_changes: u64,
    pub in_transaction: bool,
    /// All that a new proxy would have to replay, if that has changed.
    pub settings: Option<Vec<(String, String)>>,
    pub trace: Option<Vec<String>>,
}
