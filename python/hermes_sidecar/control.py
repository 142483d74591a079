"""Reaching a home's daemon: starting it, connecting, and the calls in src/wire/messages.rs."""

from typing import Any

from .link import CALL, PING_SECONDS, Link, Lost, Unavailable, Unresponsive
from .locate import binary, environment, failure

_START_SECONDS = 20


def start_daemon(home: str) -> None:
    """See to it that a daemon runs. The binary waits out, replaces or starts one."""
    import subprocess

    try:
        done = subprocess.run(
            [binary(), "serve", "--ensure"],
            env=environment(home),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_START_SECONDS,
            start_new_session=True,
            check=False,
        )
    except (OSError, subprocess.SubprocessError) as error:
        raise Unavailable(f"cannot start the daemon: {error}") from error
    if done.returncode:
        raise Unavailable(failure(binary(), done.returncode, done.stderr))


def connect(home: str, sql: dict[str, Any] | None = None, patience: float = PING_SECONDS) -> Link:
    """Connect to the home's daemon, starting one if need be. Raises :class:`Unavailable`."""
    why = ""
    for attempt in range(5):
        if attempt:
            start_daemon(home)
        link = None
        try:
            link = Link(home, patience)
            link.hello(sql)
            if not link.welcome.get("stopping"):
                link.set_patience(PING_SECONDS)
                connected, link = link, None
                return connected
        except (Unresponsive, BlockingIOError):
            raise Unavailable("the daemon does not answer", "unresponsive") from None
        except (OSError, ValueError, Lost) as error:
            why = str(error) or "it hung up"
        except Unavailable as refusal:
            outdated = refusal.kind == "protocol" and not attempt
            if not outdated and refusal.kind not in ("wrong_home", "shutting_down"):
                raise
            why = str(refusal)
        finally:
            if link is not None:
                link.close()
    raise Unavailable(f"cannot reach the daemon: {why}")


def request(home: str, call: dict[str, Any]) -> Any:
    """Make one call other than SQL, starting the daemon if need be, and return its answer.

    Raises :class:`Unavailable` or :class:`Lost`.
    """
    link = connect(home)
    try:
        return link.ask(CALL, call)
    finally:
        link.close()
