"""Whether the sidecar is on."""

import os


def switched_off() -> bool:
    """Whether ``HERMES_SIDECAR`` turns everything off."""
    return os.environ.get("HERMES_SIDECAR", "").strip().lower() in ("off", "0", "false", "no")


def is_on(home: str) -> bool:
    """Whether the sidecar serves this Hermes home."""
    return not switched_off() and os.path.exists(os.path.join(home, "sidecar", "enabled"))


def has_opted_out(home: str) -> bool:
    """Whether `uninstall --profile` left this profile out."""
    return os.path.exists(os.path.join(home, "sidecar", "disabled"))


class Held:
    """In this block, `uninstall` waits. It gives whether the sidecar is on.

    Whatever makes a folder in ``sidecar/`` does it here; src/hermes/home/switch.rs says why.
    """

    def __init__(self, home: str) -> None:
        self._home = home
        self._folder: int | None = None

    def __enter__(self) -> bool:
        import fcntl

        try:
            self._folder = os.open(os.path.join(self._home, "sidecar"), os.O_RDONLY)
            fcntl.flock(self._folder, fcntl.LOCK_SH)
        except OSError:
            self.__exit__()
        return is_on(self._home)

    def __exit__(self, *_: object) -> None:
        import contextlib
        import fcntl

        if self._folder is not None:
            # Closing is not enough: a child that another thread forked would keep the lock.
            with contextlib.suppress(OSError):
                fcntl.flock(self._folder, fcntl.LOCK_UN)
            os.close(self._folder)
            self._folder = None
