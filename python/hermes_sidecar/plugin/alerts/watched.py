"""One home's alerts, as this process last found them, and telling them once."""

import contextvars
import json
import subprocess
import time
from collections.abc import Callable

from ...locate import binary, environment, failure
from ...switch import is_on
from ..host import Json
from .marks import Marks

# After an update of Hermes, a thorough look imports all of it.
_LOOK_SECONDS = 300
_THOROUGH_EVERY_SECONDS = 3600
_FIRST_LOOK_SECONDS = 5
_USUAL_EVERY_SECONDS = 30


class Watched:
    def __init__(self, home: str) -> None:
        self.home = home
        self.marks = Marks(home)
        self.context = contextvars.copy_context()
        """In it, Hermes takes this home's settings and log, in a process that serves several."""

        self.has_channel = False
        # Most commands have ended by then, and a chat has started.
        self.next_look = self._next_thorough = time.monotonic() + _FIRST_LOOK_SECONDS
        self._found: Json = {"enabled": True, "every_seconds": _USUAL_EVERY_SECONDS, "alerts": []}

    @property
    def is_enabled(self) -> bool:
        return bool(self._found["enabled"])

    @property
    def every_seconds(self) -> float:
        return float(self._found["every_seconds"])

    @property
    def alerts(self) -> list[Json]:
        return list(self._found["alerts"])

    def look(self) -> None:
        """Ask the binary what is raised."""
        now = time.monotonic()
        thorough = now >= self._next_thorough
        self.next_look = now + self.every_seconds
        if not is_on(self.home):
            self._found |= {"enabled": False, "alerts": []}
            return
        try:
            self._found = self._ask(thorough)
        except Exception:
            # Others may since have removed the marks of these, which would be told again.
            self._found |= {"alerts": []}
            raise
        self.marks.refresh([alert["id"] for alert in self.alerts])
        if thorough and self.is_enabled:
            self._next_thorough = now + _THOROUGH_EVERY_SECONDS
        self.next_look = now + self.every_seconds
        if self._next_thorough > now:
            self.next_look = min(self.next_look, self._next_thorough)

    def _ask(self, thorough: bool) -> Json:
        done = subprocess.run(
            [binary(), "plugin", "alerts", *(["--thorough"] if thorough else [])],
            env=environment(self.home),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_LOOK_SECONDS,
            # Ctrl-C in the chat is not meant for it.
            start_new_session=True,
            check=False,
        )
        if done.returncode:
            raise RuntimeError(failure(binary(), done.returncode, done.stderr))
        found: Json = json.loads(done.stdout)
        return found

    def tell(self, recipient: str, send: Callable[[str], bool], is_private: bool = False) -> bool:
        """Send what the recipient has not heard, as one message. False if ``send`` failed."""
        found = self._found

        def news() -> list[Json]:
            return [each for each in found["alerts"] if not self.marks.has(each["id"], recipient)]

        if not news():
            return True
        with self.marks.turn_to_tell(recipient) as is_ours:
            if not is_ours or not (alerts := news()):
                return True
            texts = ((is_private and each["detail"]) or each["text"] for each in alerts)
            lines = "\n".join([*dict.fromkeys(texts), found["footer"]])
            if not send(f"{found['heading']}: {lines}"):
                return False
            for alert in alerts:
                self.marks.add(alert["id"], recipient)
        return True
