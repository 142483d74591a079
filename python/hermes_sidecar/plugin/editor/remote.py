"""Files behind a remote terminal backend (SSH, Docker and the like).

They are read and written through Hermes's file operations, and the binary works on copies. Those
operations carry text, not bytes, so a file that they would not bring back whole is not edited.
"""

import posixpath
import re
import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ...hermes.file_backend import BackendError
from ..host import Json
from .local import Local, Refusal

MAX_BYTES = 64 << 20
_BOM = "\ufeff"
_SURROGATE = re.compile("[\ud800-\udfff]")
_PROBE = (
    'p={path}; if [ -f "$p" ]; then w=no; if [ -w "$p" ]; then w=yes; fi; '
    'echo "regular $w $(ls -lLd -- "$p" | cut -c1-10) $(wc -c < "$p") $(readlink -f -- "$p")"; fi'
)
_PROBED = re.compile(r"^regular (yes|no) (\S{10}) +(\d+) (.*)$", re.MULTILINE)


class Remote(Local):
    def resolve(self, path: str, *, write: bool) -> str:
        """The file's real path over there. This machine's links and home say nothing about it."""
        full = self.backend.resolve(path)
        probed = _PROBED.search(self.backend.run(_PROBE.format(path=shlex.quote(full))))
        if not probed:
            raise Refusal(f"{path}: file not found on the terminal backend, or not a regular file.")
        writable, mode, size, real = probed.groups()
        if int(size) > MAX_BYTES:
            raise Refusal(f"{path}: the file is too large: the limit is {MAX_BYTES >> 20} MiB.")
        if write and (writable == "no" or "w" not in mode):
            raise Refusal(f"{path}: the file is read-only.")
        return str(real or posixpath.normpath(full))

    def run(self, action: str, arguments: Json, flags: Sequence[str] = ()) -> Json:
        items = arguments.get("edits", [arguments])
        named = {str(item.get("encoding") or "").lower() for item in [arguments, *items] if item}
        if named - {"", "utf-8", "utf8"}:
            raise Refusal("a remote backend carries only UTF-8, so leave encoding out.")
        paths = {item["path"] for item in items if item and item.get("path")}
        originals = {path: self._read(path, whole=action != "read") for path in paths}
        with tempfile.TemporaryDirectory(prefix="hermes-sidecar-") as root:
            copies = {path: Path(root, *filter(_is_name, path.split("/"))) for path in paths}
            for path, copy in copies.items():
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(originals[path].encode())
            result = super().run(action, arguments, [*flags, "--root", root])
            texts = {path: copy.read_bytes().decode() for path, copy in sorted(copies.items())}
        self._write_all({p: text for p, text in texts.items() if text != originals[p]}, originals)
        return result

    def _read(self, path: str, *, whole: bool = True) -> str:
        try:
            text, size = self.backend.read(path)
        except BackendError as error:
            raise Refusal(f"{path}: {error}") from None
        # Bytes that are not UTF-8 arrive as U+FFFD, or from a newer Hermes as lone surrogates.
        text = _SURROGATE.sub("\ufffd", text)
        # Hermes takes a BOM off when it reads, and puts it back when it writes.
        lost = size and size - len(text.encode())
        if whole and ("\ufffd" in text or lost not in (0, len(_BOM.encode()))):
            raise Refusal(
                f"{path} is not plain UTF-8, and a remote edit would change other bytes of it. "
                "Edit it with the terminal tool."
            )
        return text

    def _write_all(self, texts: dict[str, str], originals: dict[str, str]) -> None:
        for path, text in texts.items():
            if "\r\n" in originals[path][:4096] and re.search(r"\r(?!\n)|(?<!\r)\n", text):
                raise Refusal(
                    f"{path} has mixed line ends, and a remote edit would make them all CRLF. "
                    "Edit it with the terminal tool."
                )
        touched: list[str] = []
        try:
            for path, text in texts.items():
                if self._read(path) != originals[path]:
                    raise Refusal(f"{path} changed while it was being edited.")
                touched.append(path)
                self._write(path, text)
        except BaseException as error:
            stuck = [path for path in touched if not self._restore(path, originals[path])]
            if not isinstance(error, Exception):
                raise
            outcome = f"Not restored: {', '.join(stuck)}." if stuck else "No file was changed."
            raise Refusal(f"{error} {outcome}") from None

    def _write(self, path: str, text: str) -> None:
        try:
            self.backend.write(path, text)
        except BackendError as error:
            raise Refusal(f"cannot write {path}: {error}") from None
        if self._read(path, whole=False) != text:
            raise Refusal(f"{path} did not read back as it was written.")

    def _restore(self, path: str, text: str) -> bool:
        try:
            if self._read(path, whole=False) != text:
                self._write(path, text)
        except Exception:
            return False
        return True


def _is_name(part: str) -> bool:
    return part not in ("", ".", "..")
