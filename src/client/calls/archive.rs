//! One method for each [`ArchiveCall`].

use serde::de::DeserializeOwned;

use crate::client::{Client, Result};
use crate::state::Progress;
use crate::state::archive::{
    Cleaned, Conversation, Forgettable, Occurrences, Origin, RestoredSession, SessionPlan, Shown,
};
use crate::wire::{ArchiveCall, Call};

type Steps<'p> = &'p mut dyn FnMut(Progress);

impl Client {
    pub fn conversations(
        &mut self,
        text: Option<&str>,
        progress: Steps,
    ) -> Result<Vec<Conversation>> {
        self.ask_archive(ArchiveCall::List { text: text.map(Into::into) }, progress)
    }

    pub fn conversation(&mut self, id: &str, at: Option<i64>, progress: Steps) -> Result<Shown> {
        self.ask_archive(ArchiveCall::Show { id: id.into(), at }, progress)
    }

    pub fn plan_session_restore(
        &mut self,
        origin: Origin,
        id: &str,
        at: Option<i64>,
        progress: Steps,
    ) -> Result<SessionPlan> {
        self.ask_archive(ArchiveCall::PlanRestore { origin, id: id.into(), at }, progress)
    }

    pub fn restore_session(&mut self, plan: SessionPlan) -> Result<RestoredSession> {
        self.ask_archive(ArchiveCall::Restore(Box::new(plan)), &mut |_| {})
    }

    pub fn check_forgettable(&mut self, id: &str, progress: Steps) -> Result<Forgettable> {
        self.ask_archive(ArchiveCall::CheckForgettable { id: id.into() }, progress)
    }

    pub fn forget(
        &mut self,
        sessions: &[String],
        progress: Steps,
    ) -> Result<(Cleaned, Vec<String>)> {
        self.ask_archive(ArchiveCall::Forget { sessions: sessions.into() }, progress)
    }

    pub fn find_text(&mut self, lines: &[String], progress: Steps) -> Result<Occurrences> {
        self.ask_archive(ArchiveCall::FindText { lines: lines.into() }, progress)
    }

    pub fn mask_text(&mut self, lines: &[String], progress: Steps) -> Result<Cleaned> {
        self.ask_archive(ArchiveCall::MaskText { lines: lines.into() }, progress)
    }

    fn ask_archive<T: DeserializeOwned>(
        &mut self,
        call: ArchiveCall,
        progress: Steps,
    ) -> Result<T> {
        Ok(self.exchange(&Call::Archive { call }, &[], Some(progress))?.0)
    }
}
