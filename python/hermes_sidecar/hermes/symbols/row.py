"""The shape of a row of the table."""

from typing import NamedTuple

Patterns = str | tuple[str, ...]


class Symbol(NamedTuple):
    """One thing of Hermes's that the sidecar calls, reads or wraps.

    A pattern says what it is, and never in which module:

    ``name``        a function, class or variable at the top of a module
    ``.name``       a method or attribute in the body of any class
    ``Class.name``  the same in a class of that name
    ``#name``       any use of the name in code, such as of an attribute that only instances have

    Where the name is not unique, ``beside`` adds a mark, which is a ``name`` or a ``.name``.
    ``.close beside ._execute_write`` is in the class that has both, its own or inherited. For the
    other kinds, the mark is defined in the same module.
    """

    name: str
    """What the adapter calls it."""

    patterns: Patterns
    """The first that has exactly one candidate counts. Two candidates are a miss."""

    features: tuple[str, ...]
    """The features that go off without it. With none, the sidecar makes do, and doctor says so."""

    predated_by: Patterns = ()
    """What only a Hermes from before this symbol has.

    If one of them exists, the symbol may be absent. With none given, it is required.
    """

    arrived_with: Patterns = ()
    """What every Hermes with this symbol has, for when nothing marks the older ones.

    If none of them exists, the symbol may be absent. This is the weaker proof, since they
    could all be renamed at once, so guards use ``predated_by``.
    """

    called: bool = False
    """Whether it counts only if Hermes uses it. Wrapping what nobody calls does nothing."""

    def all_patterns(self) -> tuple[str, ...]:
        """All that the index is asked for this row."""
        own = each(self.patterns)
        calls = map(call_of, own if self.called else ())
        return (*own, *calls, *each(self.predated_by), *each(self.arrived_with))


def each(patterns: Patterns) -> tuple[str, ...]:
    return (patterns,) if isinstance(patterns, str) else patterns


def call_of(pattern: str) -> str:
    """The pattern for a use of a function or method. A constructor is used by its class's name."""
    return "#" + pattern.partition(" ")[0].removesuffix(".__init__").rpartition(".")[2]
