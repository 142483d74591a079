"""Following Hermes into a new environment or profile. src/install/upkeep.rs does the work.

Every Hermes process imports this module, so it leaves its other imports until they are needed.
"""

import os
import sys

from . import locate
from .hermes import layout
from .switch import has_opted_out, is_on

TYPE_CHECKING = False  # `typing` takes milliseconds to import
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_SECONDS = 60

# The profiles that could not be covered. One complaint about each is enough.
_refused: set[str] = set()


class Failed(Exception):
    """The binary could not do as asked."""


def is_covered(home: str) -> bool:
    """Whether the sidecar is on in a home, after turning it on if this is a new profile."""
    if is_on(home):
        return True
    if home in _refused or not is_on(layout.root_of(home)) or has_opted_out(home):
        return False
    try:
        _ask(locate.binary(), "adopt", home)
    except Failed as failure:
        warn(f"cannot cover the new profile {home}: {failure}. Run `hermes-sidecar setup`.")
    if not is_on(home):
        _refused.add(home)
    return home not in _refused


def cover_new_profiles() -> None:
    """Cover each profile as Hermes makes it, so that it has the plugin before any update."""
    from . import profile_copies
    from .hermes.lookup import Missing, required

    profile_copies.leave_ours_out()

    def create(original: "Callable[..., Any]", *args: "Any", **kwargs: "Any") -> "Any":
        profile = original(*args, **kwargs)
        if isinstance(profile, str | os.PathLike):
            _refused.discard(os.fspath(profile))
            is_covered(os.fspath(profile))
        return profile

    try:
        required("create_profile").wrap(create, "upkeep")
    except Missing:
        return


def mend(root: str) -> None:
    """Install the sidecar where the next Hermes process will start. Raises :class:`Failed`."""
    # The spare is the build of the latest `setup`, which may be newer than this process.
    spare = locate.spare(root)
    _ask(spare if os.access(spare, os.X_OK) else locate.binary(), "mend", root)


def follow_updates() -> None:
    """If the environment is replaced while this process runs, cover the new one as it ends.

    By then `hermes update` has done its work, and nothing here can change its exit status.
    """
    import atexit

    root = layout.process_root()
    if is_on(root):
        atexit.register(_mend_if_replaced, root, layout.selections(root))


def _mend_if_replaced(root: str, selections: dict[str, int]) -> None:
    try:
        if is_on(root) and (layout.selections(root) != selections or not os.path.exists(__file__)):
            mend(root)
    except Exception as failure:
        if is_on(root):
            warn(f"cannot cover Hermes's new environment: {failure}. Run `hermes-sidecar setup`.")


def warn(problem: str) -> None:
    """Tell the user and Hermes's log."""
    import logging

    message = f"hermes-sidecar: {problem}"
    if logging.root.handlers:
        logging.getLogger("hermes_sidecar").warning(message)
    print(message, file=sys.stderr)


def _ask(binary: str, question: str, home: str) -> None:
    import subprocess

    try:
        done = subprocess.run(
            [binary, "plugin", question, "--", sys.executable, *filter(os.path.isabs, sys.path)],
            env={**os.environ, "HERMES_HOME": home},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
            check=False,
        )
    except (OSError, subprocess.SubprocessError) as error:
        raise Failed(str(error)) from error
    if done.returncode:
        raise Failed(locate.failure(binary, done.returncode, done.stderr))
