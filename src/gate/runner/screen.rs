//! Permission rules listen to tool calls, but a file also reaches the model in a search's result
//! and attached to a prompt. This holds those to the rules.

use serde_json::json;

use super::{Runner, closed, record};
use crate::config::Action;
use crate::gate::event::payload::{Event, Request};
use crate::gate::event::subject::Subject;
use crate::gate::event::verdict::{Effect, Opinion, Verdict};
use crate::gate::manifest::{Gate, GateKind};
use crate::gate::permission::Rules;
use crate::hermes::toolmap::{references, search};

impl Runner<'_> {
    /// Runs after the gates of the request's own events.
    pub(super) fn screen(&self, request: &Request, verdict: &mut Verdict) {
        match request.events.last() {
            Some(Event::UserPromptSubmit) => self.screen_prompt(request, verdict),
            Some(Event::PostToolUse | Event::PostToolUseFailure) => {
                self.screen_result(request, verdict)
            }
            _ => {}
        }
    }

    /// Whether the call is a search whose result has to come back to be screened.
    pub(in crate::gate) fn will_screen(&self, request: &Request, verdict: &Verdict) -> bool {
        let subjects = self.searches(request, verdict);
        self.lists(&subjects).any(|(_, _, rules, subject)| rules.screens(subject))
    }

    /// For a caller that cannot change a result: objects to a search that would open a covered file.
    pub(in crate::gate) fn judge_search(&self, request: &Request, verdict: &mut Verdict) {
        let subjects = self.searches(request, verdict);
        for (gate, action, rules, subject) in self.lists(&subjects) {
            if rules.screens(subject) {
                add(gate, action, rules.objection_to_search(subject), verdict);
            }
        }
    }

    /// Users are not asked about what they attach themselves, and Hermes attaches nothing to a
    /// subagent's task.
    fn screen_prompt(&self, request: &Request, verdict: &mut Verdict) {
        if request.details.in_subagent() {
            return;
        }
        // The command line resolves a reference in the folder that it started in, whatever `cd` did.
        let mut folders = vec![request.cwd.as_deref(), request.details.project_dir()];
        folders.dedup();
        for (tool, args) in references::as_calls(&request.details.prompt()) {
            for folder in folders.iter().filter(|folder| folder.is_some()) {
                let subjects =
                    Subject::of_tool(self.home, request, Event::PreToolUse, tool, &args, *folder);
                for (gate, action, rules, subject) in self.lists(&subjects) {
                    if action == Action::Deny {
                        add(gate, action, rules.objection_to_attaching(subject), verdict);
                    }
                }
            }
        }
    }

    fn screen_result(&self, request: &Request, verdict: &mut Verdict) {
        if !search::is_search(&request.tool, &request.args) {
            return;
        }
        let subjects = Subject::all(self.home, request, Event::PreToolUse, &request.args);
        for (gate, _, rules, subject) in self.lists(&subjects).filter(|list| list.2.screens(list.3))
        {
            let result = verdict.rewrite.clone().unwrap_or_else(|| request.details.result());
            let (screened, effect, reason) = match rules.screen(subject, &result) {
                Ok(None) => continue,
                Ok(Some(left)) => (left, Effect::Modify, "It left files out of the result.".into()),
                Err(cause) => (json!({"error": closed(&cause)}), Effect::Error, cause),
            };
            verdict.add(&gate.name, effect, reason);
            verdict.rewrite = Some(screened);
        }
    }

    /// The subjects of a search that is about to run. There are none for any other request.
    fn searches<'s>(&'s self, request: &'s Request, verdict: &Verdict) -> Vec<Subject<'s>> {
        let args = verdict.rewrite.as_ref().unwrap_or(&request.args);
        match request.events == [Event::PreToolUse] && search::is_search(&request.tool, args) {
            true => Subject::all(self.home, request, Event::PreToolUse, args),
            false => Vec::new(),
        }
    }

    /// Each list of rules that denies or asks, with each subject that its gate takes.
    fn lists<'s, 'r>(
        &'s self,
        subjects: &'s [Subject<'r>],
    ) -> impl Iterator<Item = (&'s Gate, Action, &'s Rules, &'s Subject<'r>)> {
        let lists = self.catalog.listening(Event::PreToolUse).filter_map(|gate| match &gate.kind {
            GateKind::Permissions { action, rules } if *action != Action::Advise => {
                Some((gate, *action, rules))
            }
            _ => None,
        });
        lists.flat_map(|(gate, action, rules)| {
            let taken =
                gate.chosen(subjects).into_iter().filter(|one| gate.when.hold(one) != Ok(false));
            taken.map(move |subject| (gate, action, rules, subject))
        })
    }
}

fn add(
    gate: &Gate,
    action: Action,
    objection: Result<Option<String>, String>,
    verdict: &mut Verdict,
) {
    let said = |reason: Option<String>| Vec::from_iter(reason.map(|text| (action.into(), text)));
    let opinion = |reason| Opinion { said: said(reason), ..Opinion::default() };
    record(gate, objection.map(opinion), verdict);
}
