//! SQL functions whose code is in the client.

use std::sync::Arc;

use rusqlite::ffi;
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::{Value as Owned, ValueRef};

use super::{Conn, Value};
use crate::state::error::Result;

/// A function's name, and how many arguments it takes (-1 for any number).
pub type Signature = (String, i32);

/// Runs a client's functions.
pub trait Evaluator: Send + Sync {
    /// The result of the function at `index` in the client's list, or the text of its error.
    fn evaluate(&self, index: usize, arguments: &[ValueRef<'_>]) -> Result<Value, String>;
}

impl Conn {
    /// Runs `work` while statements may call these functions. Views and triggers may not.
    pub fn with_functions<T>(
        &self,
        signatures: &[Signature],
        evaluator: &Arc<dyn Evaluator>,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DIRECTONLY;
        let defined = signatures.iter().enumerate().try_for_each(|(index, (name, arity))| {
            let evaluator = evaluator.clone();
            self.create_scalar_function(name.as_str(), *arity, flags, move |call| {
                evaluate(&*evaluator, index, call)
            })
        });
        let result = defined.map_err(Into::into).and_then(|()| work());
        for (name, arity) in signatures {
            // This fails only for a signature that could not be defined either.
            let _ = self.remove_function(name.as_str(), *arity);
        }
        result
    }
}

fn evaluate(evaluator: &dyn Evaluator, index: usize, call: &Context) -> rusqlite::Result<Owned> {
    let arguments: Vec<_> = (0..call.len()).map(|place| call.get_raw(place)).collect();
    match evaluator.evaluate(index, &arguments) {
        Ok(Value::Null) => Ok(Owned::Null),
        Ok(Value::Integer(number)) => Ok(Owned::Integer(number)),
        Ok(Value::Real(number)) => Ok(Owned::Real(number)),
        Ok(Value::Text(text)) => Ok(Owned::Text(text)),
        Ok(Value::Blob(bytes)) => Ok(Owned::Blob(bytes)),
        // Python raises another class of exception for this one.
        Err(message) if message == ffi::code_to_str(ffi::SQLITE_TOOBIG) => {
            Err(rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_TOOBIG), None))
        }
        Err(message) => Err(rusqlite::Error::UserFunctionError(message.into())),
    }
}
