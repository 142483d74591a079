"""The shape of a row of the table."""

from typing import NamedTuple


class Symbol(NamedTuple):
    """One thing of Hermes's that the sidecar calls, reads or wraps.

    A place is ``module:name`` or ``module:Class.name``, or ``module`` alone for a whole module.
    """

    name: str
    """What the adapter calls it."""

    places: tuple[str, ...]
    """Where it lives in each layout of Hermes, newest first."""

    features: tuple[str, ...]
    """The features that go off without it."""

    predated_by: tuple[str, ...] = ()
    """Places that only a Hermes from before this symbol has.

    If one of them exists, the symbol may be absent. With none given, it is required.
    """

    arrived_with: tuple[str, ...] = ()
    """Places that every Hermes with this symbol has, for when no place marks the older ones.

    If none of them exists, the symbol may be absent. This is the weaker proof, since they
    could all move at once, so guards use ``predated_by``.
    """
