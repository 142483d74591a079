//! What gates get from the daemon. Nothing connects until a gate needs it.

use std::cell::{OnceCell, RefCell};
use std::time::Duration;

use crate::client::{self, Client};
use crate::hermes::home::Home;
use crate::state::LeaseRequest;

/// How long a tool call waits for a daemon that does not answer.
const TIMEOUT: Duration = Duration::from_secs(3);

pub struct Daemon<'a> {
    pub home: &'a Home,
    timeout: Duration,
    client: OnceCell<RefCell<Result<Client, String>>>,
}

impl<'a> Daemon<'a> {
    pub fn new(home: &'a Home) -> Self {
        Self::patient(home, TIMEOUT)
    }

    pub fn patient(home: &'a Home, timeout: Duration) -> Self {
        Self { home, timeout, client: OnceCell::new() }
    }

    pub fn ask<T>(
        &self,
        ask: impl FnOnce(&mut Client) -> Result<T, client::Error>,
    ) -> Result<T, String> {
        let connect = || {
            let mut client =
                Client::connect_or_start(self.home).map_err(|error| error.to_string())?;
            client.set_timeout(self.timeout);
            Ok(client)
        };
        let mut link = self.client.get_or_init(|| RefCell::new(connect())).borrow_mut();
        let answer = ask(link.as_mut().map_err(|cause| cause.clone())?);
        // One wait for a stuck daemon is enough.
        if let Err(error @ client::Error::Unresponsive) = &answer {
            *link = Err(error.to_string());
        }
        answer.map_err(|error| error.to_string())
    }

    pub fn take_lease(&self, session: &str, gate: &str, ttl: Duration) -> Result<(), String> {
        let reason = format!("the gate `{gate}` will look for evidence in the transcript");
        let request =
            LeaseRequest { session: session.to_owned(), holder: holder(gate), reason, ttl };
        self.ask(|client| client.take_lease(request)).map(drop)
    }

    pub fn release_lease(&self, session: &str, gate: &str) -> Result<(), String> {
        self.ask(|client| {
            let mut leases =
                client.leases(Some(session))?.into_iter().filter(|l| l.holder == holder(gate));
            leases.try_for_each(|lease| client.release_lease(&lease.id))
        })
    }
}

fn holder(gate: &str) -> String {
    format!("gate:{gate}")
}
