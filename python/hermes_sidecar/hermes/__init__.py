"""The adapter: the only Python that imports Hermes or knows its private names.

``symbols`` is the table of those names, and ``lookup`` finds a row in the Hermes that is running.
``survey`` looks for every row, for ``setup``, ``status`` and ``doctor``. The other modules turn
rows into what a feature needs. Supporting a new release of Hermes should mean adding places to
the table.
"""
