"""One tool call, and what the gates say about it from its request to its result."""

import json
import threading
from collections.abc import Sequence
from typing import Any

from ...hermes.turns import approvals, session
from ..host import Json
from . import binary, context, sessions

_UNSCREENED = (
    "The result was withheld, because the gates could not check it against the user's permission "
    "rules. Try again, and tell the user if this repeats."
)


class Call:
    def __init__(self, event: Json) -> None:
        self.event = event
        self.answer: Json = {}
        # A provider may give two parallel calls the same id, and they then share this object.
        self.lock = threading.Lock()
        self.is_running = False
        self.was_refused = False
        self.questions = approvals.Questions(
            self._objection, lambda: self.announce("approval"), self._log_answer
        )
        self._gated: int | None = None

    @property
    def tool(self) -> str:
        return str(self.event["tool_name"])

    def is_gated_for(self, args: Any) -> bool:
        return self._gated == hash(repr(args))

    def is_heard(self, *events: str) -> bool:
        """Whether a gate may answer one of these later events."""
        return any(event in self.answer.get("listening", ()) for event in events)

    def gate(self, args: Any, can: Sequence[str]) -> Json | None:
        """Run the PreToolUse gates, and return the new arguments if they rewrite the call."""
        self.event = self.event | {"args": args}
        answer = binary.ask("pre_tool_call", self._payload(), can)
        if answer.get("decision") == "block":
            answer = {"action": "block", "message": answer["reason"]}
        self.answer, self.event["args"] = answer, answer.get("args", args)
        self._gated = hash(repr(self.event["args"]))
        return answer.get("args")

    def directive(self) -> Json | None:
        """What ``pre_tool_call`` answers, unless that is nothing or only a rewrite."""
        if self.answer.get("action") not in ("block", "approve"):
            return None
        ours = {k: v for k, v in self.answer.items() if k in ("action", "message", "rule_key")}
        self.questions.call = self.answer.get("call")
        command = self.event["args"].get("command") if self.tool == session.TERMINAL else None
        # A question that shows the whole command and Hermes's own reason can stand for both.
        if ours["action"] == "approve" and isinstance(command, str) and command in ours["message"]:
            self.questions.foreseen = approvals.own_reason(command)
            if self.questions.foreseen:
                ours["message"] += f"\nHermes flags it too: {self.questions.foreseen}"
        return ours

    def announce(self, kind: str) -> None:
        if self.is_heard("Notification"):
            sessions.waiting(**self.event, kind=kind)

    def finish(self, result: Any, duration_ms: int | None) -> tuple[Any, list[str]]:
        """The result as the gates leave it, and all the advice on the call."""
        if self.was_refused:
            return result, []
        after: Json = {}
        screens = bool(self.answer.get("screens"))
        is_heard = self.is_heard("PostToolUse", "PostToolUseFailure") and not self.questions.refusal
        if screens or is_heard:
            payload = self._payload(result=result, duration_ms=duration_ms, to_be_screened=screens)
            after = binary.ask("post_tool_call", payload)
        if screens and not after.get("screened"):
            return json.dumps({"error": _UNSCREENED}), []
        advice = (self.answer.get("context"), self.questions.refusal, after.get("context"))
        return after.get("result", result), [text for text in advice if text]

    def _objection(self) -> str | None:
        if not self.is_heard("PermissionRequest"):
            return None
        return binary.ask("pre_approval_request", self._payload()).get("message")

    def _log_answer(self, choice: str) -> None:
        if self.answer.get("action") == "approve":
            payload = context.payload(self.event, self.tool, users_answer=choice)
            binary.ask("post_approval_response", payload)

    def _payload(self, **extra: Any) -> Json:
        return context.payload(self.event, self.tool, self.event["args"], **extra)
