"""The shape of a row of the table."""

from typing import NamedTuple


class Symbol(NamedTuple):
    """One thing of Hermes's that the sidecar calls, reads or wraps.

    A place is ``module:name`` or ``module:Class.name``, or ``module`` alone for a whole module.
    The place ``module#name`` exists if a function of that module uses the name. It describes a
    call site, or an attribute that only instances have.
    """

    name: str
    """What the adapter calls it."""

    places: tuple[str, ...]
    """Where it lives in each layout of Hermes, newest first."""

    features: tuple[str, ...]
    """The features that go off without it. With none, the sidecar makes do, and doctor says so."""

    predated_by: tuple[str, ...] = ()
    """Places that only a Hermes from before this symbol has.

    If one of them exists, the symbol may be absent. With none given, it is required.
    """

    arrived_with: tuple[str, ...] = ()
    """Places that every Hermes with this symbol has, for when no place marks the older ones.

    If none of them exists, the symbol may be absent. This is the weaker proof, since they
    could all move at once, so guards use ``predated_by``.
    """

    called_from: tuple[str, ...] = ()
    """Where Hermes calls it in each layout, as ``module#name``.

    Wrapping a function that Hermes has stopped calling does nothing. So if any are given, the
    symbol counts as found only when one of them exists.
    """
