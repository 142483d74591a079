"""Who has been told which alert. src/health/alerts/ledger.rs removes a mark when its alert ends."""

import contextlib
import fcntl
import os
from collections.abc import Collection, Iterator

from ...link import cache_file


class Marks:
    """One home's. They are empty files, which even a full disk can usually take."""

    def __init__(self, home: str) -> None:
        self._folder = cache_file(home, "alerts")
        self._unwritten: set[str] = set()
        # Another process may remove a mark before this one has learnt that the alert is over.
        self._since_last_look: set[str] = set()

    def has(self, alert: str, recipient: str) -> bool:
        name = f"{alert}.{recipient}"
        is_known = name in self._unwritten or name in self._since_last_look
        return is_known or os.path.exists(os.path.join(self._folder, name))

    def add(self, alert: str, recipient: str) -> None:
        name = f"{alert}.{recipient}"
        self._since_last_look.add(name)
        try:
            os.close(self._open(name))
        except OSError:
            self._unwritten.add(name)

    def refresh(self, raised: Collection[str]) -> None:
        """After a look, which found these alerts."""
        self._unwritten -= {name for name in [*self._unwritten] if name.split(".")[0] not in raised}
        try:
            self._since_last_look = set(os.listdir(self._folder))
        except OSError:
            self._since_last_look = set()

    @contextlib.contextmanager
    def turn_to_tell(self, recipient: str) -> Iterator[bool]:
        """Gives False, at once, if another process or thread is telling this recipient."""
        with contextlib.ExitStack() as held:
            is_ours = True
            try:
                lock = self._open(f"lock.{recipient}")
                held.callback(os.close, lock)
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # Closing is not enough: a child that another thread forked would keep the lock.
                held.callback(fcntl.flock, lock, fcntl.LOCK_UN)
            except BlockingIOError:
                is_ours = False
            except OSError:
                pass  # Twice is better than never.
            yield is_ours

    def _open(self, name: str) -> int:
        return os.open(os.path.join(self._folder, name), os.O_WRONLY | os.O_CREAT, 0o600)
