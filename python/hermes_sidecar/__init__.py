"""The Python side of hermes-sidecar: the sqlite3 shim and the Hermes plugin."""
