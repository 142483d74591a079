"""Hermes's repair of a wrong tool name, taken apart into its exact steps and its guess."""

from collections.abc import Callable, Iterator
from typing import Any

from .lookup import required


class Repair:
    """One wrong name that Hermes has been asked to repair."""

    def __init__(self, name: str, agent: Any, run: Callable[[Any], str | None]) -> None:
        self.name, self._agent, self._run = name, agent, run

    def valid_names(self) -> set[str]:
        return set(self._agent.valid_tool_names)

    def exact(self) -> str | None:
        """The tool whose name differs only in case, separators or a suffix."""
        return self._run(_ExactOnly(self._agent))

    def stock(self) -> str | None:
        """What Hermes makes of the name: an exact repair, or else its closest guess."""
        return self._run(self._agent)


def watch(decide: Callable[[Repair], str | None]) -> None:
    """Let ``decide`` say which tool each wrong name stands for."""

    def repair(original: Callable[..., Any], agent: Any, tool_name: Any, *a: Any, **k: Any) -> Any:
        return decide(Repair(tool_name, agent, lambda on: original(on, tool_name, *a, **k)))

    required("repair_tool_name").wrap(repair, "hooks")


class _UnlistedNames(frozenset[str]):
    """Names that can be tested but not listed, which leaves a fuzzy match no candidates."""

    def __iter__(self) -> Iterator[str]:
        return iter(())


class _ExactOnly:
    """Stands in for an agent, so that Hermes's own code makes only its exact repairs."""

    def __init__(self, agent: Any) -> None:
        self._agent = agent
        self.valid_tool_names = _UnlistedNames(agent.valid_tool_names)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._agent, name)
