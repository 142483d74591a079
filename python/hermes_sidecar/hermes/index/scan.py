"""What one file of Hermes's defines and uses, read from its text.

Parsing all of Hermes would take half a minute. Its code is formatted in the usual way, so once
strings and comments are out, the start of a line says what the line defines.
"""

import re

# The names at the top level, under "", and in each class; each class's bases; the names that the
# code uses; and the names that occur at all. Only built-in types, since `marshal` stores it.
Facts = tuple[dict[str, set[str]], dict[str, list[str]], set[str], set[str]]

_SPACES_BETWEEN_WORDS = bytes(
    byte if byte == ord("_") or bytes([byte]).isalnum() else ord(" ") for byte in range(256)
)
_NOT_CODE = re.compile(
    rb'''"""(?:[^"\\]++|\\.|"(?!""))*+"""|"(?:[^"\\\n]++|\\.)*+"'''
    rb"""|'''(?:[^'\\]++|\\.|'(?!''))*+'''|'(?:[^'\\\n]++|\\.)*+'"""
    rb"|#[^\n]*+",
    re.DOTALL,
)
_STATEMENT = re.compile(
    rb"\n(?P<indent>    )?(?:"
    rb"(?:async )?def (?P<function>\w+)"
    rb"|class (?P<class>\w+)(?P<bases>\([^)]*\))?"
    rb"|(?P<variables>\w+(?:, \w+)*)(?:: [^\n=]+)? = "
    rb"|(?<=\n)[A-Za-z_])"
)
# `from module import name as other` is left in: the module then uses the name as `other`.
_NOT_A_USE = re.compile(
    rb"\n *+(?:(?:async )?def \w+|class \w+|from [\w.]+ import (?P<names>\([^)]*\)|[^\n]*))"
)
_RENAMED = re.compile(rb"(\w+) as ")


class Scanner:
    def __init__(self, telling: set[str], common: set[str], members: set[str]) -> None:
        """Only some files are read closely, and of those all three kinds of name are recorded.

        They are the files in which a ``telling`` name occurs, or that define a ``common`` one.
        """
        self._telling = {name.encode() for name in telling}
        self._common = {name.encode() for name in common}
        self._wanted = self._telling | self._common | {name.encode() for name in members}

    def facts(self, source: bytes) -> Facts:
        occur = self._words(source)
        if occur.isdisjoint(self._telling) and not any(
            b"def %s(" % name in source for name in occur & self._common
        ):
            return {}, {}, set(), _texts(occur)
        code = b"\n" + _NOT_CODE.sub(b"0", source.removeprefix(b"\xef\xbb\xbf"))
        uses = _NOT_A_USE.sub(_renamed_imports, code)
        return *self._definitions(code), _texts(self._words(uses)), _texts(occur)

    def _words(self, text: bytes) -> set[bytes]:
        return self._wanted.intersection(text.translate(_SPACES_BETWEEN_WORDS).split())

    def _definitions(self, code: bytes) -> tuple[dict[str, set[str]], dict[str, list[str]]]:
        defined: dict[str, set[str]] = {}
        bases: dict[str, list[str]] = {}
        in_class = None
        for found in _STATEMENT.finditer(code):
            scope = in_class if found["indent"] else ""
            if not found["indent"]:
                in_class = found["class"].decode() if found["class"] else None
                if in_class:
                    names = (found["bases"] or b"").translate(_SPACES_BETWEEN_WORDS)
                    bases[in_class] = names.decode().split()
            named = found["function"] or found["class"] or found["variables"] or b""
            if scope is not None and (wanted := self._wanted.intersection(named.split(b", "))):
                defined.setdefault(scope, set()).update(_texts(wanted))
        return defined, bases


def _renamed_imports(found: "re.Match[bytes]") -> bytes:
    return b"\n" + b" ".join(_RENAMED.findall(found["names"] or b""))


def _texts(words: set[bytes]) -> set[str]:
    return {word.decode() for word in words}
