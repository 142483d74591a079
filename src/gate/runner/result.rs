//! Gates that replace a tool's result, such as those that mask secrets.

use std::time::Instant;

use serde_json::Value;

use super::{Runner, jobs};
use crate::gate::event::response;
use crate::gate::event::subject::Subject;
use crate::gate::event::verdict::{Effect, Verdict};
use crate::gate::manifest::Gate;
use crate::gate::session::history::History;

impl<'a> Runner<'a> {
    /// Puts a gate's `updatedToolOutput` into the verdict.
    pub(super) fn replace_result(
        &self,
        gate: &'a Gate,
        subject: &Subject,
        output: Value,
        history: &History,
        deadline: Instant,
        verdict: &mut Verdict,
    ) {
        if output == subject.payload()["tool_response"] {
            return;
        }
        let result = match verdict.rewrite.take() {
            None => Ok(response::carried_back(subject, output)),
            // Both were made from the tool's own result, so either would undo the other's mask.
            Some(earlier) => self.run_again(gate, subject, earlier, history, deadline),
        };
        verdict.add(&gate.name, Effect::Modify, "It replaced the tool's result.".to_owned());
        verdict.rewrite = Some(result.unwrap_or_else(|cause| {
            verdict.add(&gate.name, Effect::Error, cause);
            format!("The result was withheld, because the gate `{}` failed on it.", gate.name)
                .into()
        }));
    }

    /// What the gate makes of a result that another gate has replaced.
    fn run_again(
        &self,
        gate: &'a Gate,
        first: &Subject,
        result: Value,
        history: &History,
        deadline: Instant,
    ) -> Result<Value, String> {
        let mut request = first.request.clone();
        request.details.set_result(result.clone());
        let subjects = Subject::all(self.home, &request, first.event, &request.args);
        let is_same = |one: &&Subject| (one.index, one.is_alias) == (first.index, first.is_alias);
        let subject = subjects.iter().find(is_same).expect("the call is the same");
        let mut jobs = Vec::new();
        self.start(gate, subject, history, &mut jobs)?;
        jobs::time_needed(&jobs).inspect(|needed| (self.announce)(*needed));
        let opinion = jobs::finish(jobs, deadline).pop().transpose()?;
        let output = opinion.and_then(|opinion| opinion.rewrite);
        Ok(output.map_or(result, |output| response::carried_back(subject, output)))
    }
}
