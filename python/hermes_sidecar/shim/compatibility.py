"""Whether the installed Hermes is one whose use of state.db the proxy can carry."""

from ..hermes.state import unsupported as unsupported_hermes

__all__ = ["unsupported_hermes"]
