"""Rows for state.db: who holds it, whether it is still the same file, and its maintenance."""

from .features import CHECKPOINT_HOOK, CHECKPOINT_POLICY, MAINTENANCE, STATE
from .row import Symbol

# Hermes began to guard the file when it split hermes_state.py into these modules, among others.
_GUARDS = ("hermes_state_dbfile", "hermes_state_holders", "hermes_state_lockguard")

ROWS: tuple[Symbol, ...] = (
    # The shim answers "database is locked" for work that was undone, since this then repeats it.
    Symbol("write_transaction", ("hermes_state:SessionDB._execute_write",), (STATE,)),
    Symbol("connection", ("hermes_state#_conn",), (STATE,)),
    Symbol("connection_lock", ("hermes_state#_lock",), (CHECKPOINT_HOOK,)),
    # Without it, pre_db_checkpoint also fires when a shared handle is only given back.
    Symbol(
        "shared_handle",
        ("hermes_state#_shared_registry_owned",),
        (),
        arrived_with=("hermes_state_registry",),
    ),
    # Without one of the next two, Hermes stops writing when the daemon has replaced a file, as it
    # does on stock.
    Symbol("file_identity", ("hermes_state#_db_file_identity",), (), arrived_with=_GUARDS),
    Symbol("wal_identity", ("hermes_state#_db_sidecar_identity",), (), arrived_with=_GUARDS),
    Symbol(
        "file_replaced_check",
        ("hermes_state:SessionDB._db_file_was_replaced",),
        (STATE,),
        arrived_with=_GUARDS,
    ),
    Symbol(
        "wal_lost_check",
        ("hermes_state:SessionDB._wal_generation_was_lost",),
        (STATE,),
        arrived_with=_GUARDS,
    ),
    Symbol("lock_guard", ("hermes_state_lockguard:hold",), (), arrived_with=_GUARDS),
    Symbol("held_lock_guard", ("hermes_state#_wal_lock_guard",), (), arrived_with=_GUARDS),
    Symbol("raw_read", ("hermes_state_dbfile:_pread_db_range",), (), arrived_with=_GUARDS),
    Symbol(
        "deleted_wal_scan",
        ("hermes_state_dbfile:iter_deleted_sqlite_sidecar_holders",),
        (),
        arrived_with=_GUARDS,
    ),
    Symbol(
        "holder_scan",
        (
            "hermes_state_holders:foreign_state_db_holders",
            "hermes_state:SessionDB._foreign_state_db_holders",
        ),
        (MAINTENANCE,),
        arrived_with=_GUARDS,
    ),
    Symbol(
        "restore_holder_scan",
        (
            "hermes_cli.backup_restore:_foreign_db_holder_pids",
            "hermes_cli.backup:_foreign_db_holder_pids",
        ),
        (MAINTENANCE,),
        arrived_with=_GUARDS,
    ),
    Symbol(
        "holder_count",
        ("hermes_state_dbfile:count_db_holders", "hermes_state:count_db_holders"),
        (),
        arrived_with=_GUARDS,
    ),
    Symbol(
        "lock_owners",
        ("hermes_state_lockowners:parse_proc_locks",),
        (),
        arrived_with=("hermes_state_lockowners",),
    ),
    Symbol(
        "choose_journal_mode",
        ("hermes_state_wal:apply_wal_with_fallback", "hermes_state:apply_wal_with_fallback"),
        (),
        arrived_with=_GUARDS,
    ),
    Symbol(
        "wal_bug_check",
        (
            "hermes_state_wal:is_sqlite_wal_reset_vulnerable",
            "hermes_state:is_sqlite_wal_reset_vulnerable",
        ),
        (),
        arrived_with=_GUARDS,
    ),
    Symbol("closing_checkpoint", ("hermes_state:SessionDB.close",), (CHECKPOINT_POLICY,)),
    Symbol("vacuum_checkpoint", ("hermes_state:SessionDB.vacuum",), (CHECKPOINT_POLICY,)),
    Symbol("routine_checkpoint", ("hermes_state:SessionDB._try_wal_checkpoint",), ()),
    Symbol(
        "routine_optimize",
        ("hermes_state:SessionDB._try_optimize_fts",),
        (),
        arrived_with=("hermes_state:SessionDB._OPTIMIZE_EVERY_N_WRITES",),
    ),
    Symbol(
        "routine_merge",
        ("hermes_state:SessionDB._try_incremental_merge_fts",),
        (),
        arrived_with=("hermes_state:SessionDB._FTS_MERGE_EVERY_N_WRITES",),
    ),
)
