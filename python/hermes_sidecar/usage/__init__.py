"""How this process uses state.db. The shim and the adapter share these facts.

Hermes was written for processes that open the file themselves. The adapter uses what is recorded
here to give Hermes's own checks the answers that they would get on stock.
"""
