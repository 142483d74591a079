"""The adapter: the only Python that imports Hermes or knows its private names.

``symbols`` is the table of those names. ``index`` says where each lives in the Hermes that is
running, and ``lookup`` fetches it from there. ``survey`` looks for every row, for ``setup``,
``status`` and ``doctor``. The other modules turn rows into what a feature needs. Code that Hermes
moves needs no change here; code that it renames needs one more pattern in the table.
"""
