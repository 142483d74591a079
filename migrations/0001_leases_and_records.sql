-- While a lease is live, its session's automatic compression is skipped.
CREATE TABLE leases (
    id TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    holder TEXT NOT NULL,
    reason TEXT NOT NULL,
    taken_at REAL NOT NULL,
    expires_at REAL NOT NULL,
    UNIQUE (session, holder)
) STRICT;

-- Bounded logs, such as the gate log and the edit journal. Each log's owner
-- defines its bodies. `number` counts the records appended to the log before
-- this one and `offset` their bytes, so that trimming reads only what it removes.
CREATE TABLE records (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    log TEXT NOT NULL,
    number INTEGER NOT NULL,
    offset INTEGER NOT NULL,
    at REAL NOT NULL,
    body BLOB NOT NULL
) STRICT;

CREATE INDEX records_by_log ON records (log, id);
