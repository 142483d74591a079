//! A SQL connection over the socket, as the shim makes one. `demo` stands in for Hermes with it.

use super::{Client, Error, Result};
use crate::hermes::home::Home;
use crate::state::{Access, Value};
use crate::wire::frame::{self, FrameKind, garbled};
use crate::wire::{SqlOptions, sql};

pub struct SqlClient(Client);

impl SqlClient {
    pub fn connect_or_start(home: &Home) -> Result<Self> {
        Client::connect_or_start(home)?;
        let options = SqlOptions {
            access: Access::Create,
            timeout_ms: 5000,
            settings: Vec::new(),
            nul_ends_trigrams: false,
        };
        let client = Client::greet(home, false, serde_json::to_value(options).ok())?;
        client.map(Self).ok_or_else(|| Error::Start("it ended at once".into()))
    }

    pub fn pid(&self) -> Option<u32> {
        self.0.pid()
    }

    /// Runs one statement whose result is small, and returns its rows.
    pub fn execute(&mut self, statement: &str, parameters: &[Value]) -> Result<Vec<Vec<Value>>> {
        let client = &mut self.0;
        client.number += 1;
        frame::write(
            client.reader.get_ref(),
            FrameKind::Sql,
            client.number,
            &sql::encode_execute(statement, parameters),
        )?;
        let reply = frame::read(&mut client.reader, frame::BODY_LIMIT)?
            .filter(|frame| frame.kind == FrameKind::Done);
        Ok(reply
            .and_then(|frame| sql::decode_rows(&frame.body))
            .ok_or_else(|| garbled(format!("it did not run {statement}")))?)
    }
}
