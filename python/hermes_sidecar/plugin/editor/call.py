"""One call of a tool: what was asked, by whom, and where its files are."""

from ...hermes.file_backend import Backend
from ..host import Json, current_agent
from .local import Local
from .remote import Remote


class Call:
    def __init__(self, tool: str, arguments: Json, context: Json) -> None:
        self.tool, self.arguments = tool, arguments
        self.task: str = context.get("task_id") or "default"
        self.session: str | None = context.get("session_id") or getattr(
            current_agent(), "session_id", None
        )
        self.backend = Backend(self.task)
        self.files = Local(self.backend) if self.backend.is_local else Remote(self.backend)
