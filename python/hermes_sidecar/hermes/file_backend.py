"""The terminal backend on which a task's files live: this machine, SSH, Docker and the like."""

import inspect
import posixpath
from typing import Any

from .lookup import optional, required


class BackendError(Exception):
    """The backend could not read or write a file."""


class Backend:
    """Hermes's file operations for one task. Making one starts the backend if need be."""

    def __init__(self, task: str) -> None:
        self._task = task
        self._operations: Any = required("file_operations").value(task)
        self.is_local = isinstance(self._operations.env, required("local_backend").value)

    def _call(self, row: str, *args: Any, **kwargs: Any) -> Any:
        return getattr(self._operations, required(row).name)(*args, **kwargs)

    def resolve(self, path: str) -> str:
        """Where a path leads, from the terminal's directory and the backend's home."""
        if self.is_local:
            return str(required("resolve_path").value(path, self._task))
        # Hermes's own resolver would follow this machine's links.
        session_directory = optional("backend_directory")
        directory = session_directory.value(self._task) if session_directory else None
        full = path if path.startswith("~") else posixpath.join(directory or "", path)
        return str(self._call("backend_expand", full))

    def run(self, command: str) -> str:
        """The output of a shell command."""
        return str(self._call("backend_run", command).stdout)

    def read(self, path: str) -> tuple[str, int]:
        """A file's text, without its byte-order mark, and its size in bytes (0 if unknown)."""
        read = self._call("backend_read_whole", path)
        if read.error or read.is_binary:
            raise BackendError(read.error or "this is a binary file.")
        return str(read.content), int(read.file_size or 0)

    def write(self, path: str, text: str) -> None:
        if error := self._call("backend_write", path, text).error:
            raise BackendError(error)

    def expect_edit(self, path: str) -> None:
        """Have the language server, if there is one, note the problems that a file has now."""
        self._call("diagnostics_baseline", path)

    def lint(self, path: str, old_text: str, new_text: str) -> dict[str, str]:
        """What Hermes's syntax check has against an edited file. Empty if nothing."""
        found = self._call("syntax_check", path, pre_content=old_text, post_content=new_text)
        if found.success or found.skipped:
            return {}
        return {"output": found.output} | ({"message": found.message} if found.message else {})

    def new_diagnostics(self, path: str, old_text: str, new_text: str) -> str:
        """The problems that the language server has found since :meth:`expect_edit`."""
        takes_texts = (
            "pre_content" in inspect.signature(required("new_diagnostics").value).parameters
        )
        texts = {"pre_content": old_text, "post_content": new_text} if takes_texts else {}
        return str(self._call("new_diagnostics", path, **texts) or "")
