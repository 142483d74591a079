"""Where each pattern of the table leads, given the facts of every file.

``symbols/row.py`` describes the patterns. A place is ``module:name``, ``module:Class.name`` or, for
a use, ``module#name``.
"""

from collections import defaultdict
from collections.abc import Iterable

from .scan import Facts, Scanner

_Class = tuple[str, str]
"""A module, and a class in it."""


def scanner_for(patterns: Iterable[str]) -> Scanner:
    """A scanner that records what these patterns ask about."""
    telling: set[str] = set()
    common: set[str] = set()
    members: set[str] = set()
    for pattern in patterns:
        what, _, mark = pattern.partition(" beside ")
        owner, _, name = what.lstrip("#").rpartition(".")
        if mark or owner:
            telling.add(mark.lstrip(".") or owner)
            # Only a method can be in another file than its mark, by way of a base class.
            (common if what.startswith(".") else members).add(name)
        else:
            telling.add(name)
    return Scanner(telling, common, members)


class Search:
    def __init__(self, modules: dict[str, Facts]) -> None:
        self._modules = modules
        self._definers: dict[str, set[_Class]] = defaultdict(set)
        classes: dict[str, list[_Class]] = defaultdict(list)
        for module, (defined, bases, _, _) in modules.items():
            for scope, names in defined.items():
                for name in names:
                    self._definers[name].add((module, scope))
            for name in bases:
                classes[name].append((module, name))
        self._children: dict[_Class, list[_Class]] = defaultdict(list)
        for module, (_, bases, _, _) in modules.items():
            for name, parents in bases.items():
                for parent in parents:
                    own = parent in bases and parent != name
                    for base in [(module, parent)] if own else classes.get(parent, ()):
                        self._children[base].append((module, name))

    def places(self, pattern: str) -> tuple[str, ...]:
        """Every candidate. For a use, one is enough."""
        what, _, mark = pattern.partition(" beside ")
        if what.startswith("#"):
            near = {module for module, _ in self._defining(mark)} if mark else self._modules
            users = (module for module in sorted(near) if what[1:] in self._modules[module][2])
            return next(((module + what,) for module in users), ())
        found = self._defining(what)
        if mark and what.startswith("."):
            both = self._heirs(found) & self._heirs(self._defining(mark))
            found = both.difference(*(self._children[each] for each in both))
        elif mark:
            found &= {(module, "") for module, _ in self._defining(mark)}
        name = what.rpartition(".")[2]
        paths = ((module, f"{scope}.{name}" if scope else name) for module, scope in found)
        return tuple(sorted(f"{module}:{path}" for module, path in paths))

    def mentioning(self, name: str) -> tuple[str, ...]:
        return tuple(module for module, facts in self._modules.items() if name in facts[3])

    def _defining(self, what: str) -> set[_Class]:
        """The classes that define a ``.name`` or ``Class.name``; for a ``name``, the modules."""
        owner, dot, name = what.rpartition(".")
        any_class = dot and not owner
        return {
            each for each in self._definers[name] if (each[1] if any_class else each[1] == owner)
        }

    def _heirs(self, classes: set[_Class]) -> set[_Class]:
        """These classes, and all that derive from one."""
        found, pending = set(), list(classes)
        while pending:
            if (each := pending.pop()) not in found:
                found.add(each)
                pending += self._children[each]
        return found
