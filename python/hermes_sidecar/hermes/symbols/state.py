"""Rows for state.db: who holds it, whether it is still the same file, and its maintenance."""

from .features import CHECKPOINT_HOOK, CHECKPOINT_POLICY, MAINTENANCE, STATE
from .row import Patterns, Symbol


def _of_the_store(pattern: str) -> tuple[str, ...]:
    """The store is the class with either of two methods, whatever its name."""
    return (f"{pattern} beside ._execute_write", f"{pattern} beside ._try_wal_checkpoint")


def _guard(name: str, patterns: Patterns, *features: str) -> Symbol:
    """Hermes guarded its file by the time that it split the store's one module."""
    unsplit = "apply_wal_with_fallback beside ._execute_write"
    return Symbol(name, patterns, features, predated_by=unsplit)


_STORE = (
    # The shim answers "database is locked" for work that was undone, since this then repeats it.
    Symbol(
        "write_transaction",
        ("._execute_write", "._execute_write beside ._try_wal_checkpoint"),
        (STATE,),
    ),
    Symbol("connection", _of_the_store("#_conn"), (STATE,)),
    Symbol("connection_lock", _of_the_store("#_lock"), (CHECKPOINT_HOOK,)),
    # Without it, pre_db_checkpoint also fires when a shared handle is only given back.
    _guard("shared_handle", "#_shared_registry_owned"),
)

_IDENTITY = (
    # Without one of the next two, Hermes stops writing when the daemon has replaced a file, as it
    # does on stock.
    _guard("file_identity", "#_db_file_identity"),
    _guard("wal_identity", "#_db_sidecar_identity"),
    _guard("file_replaced_check", "._db_file_was_replaced", STATE),
    _guard("wal_lost_check", "._wal_generation_was_lost", STATE),
    _guard("lock_guard", "hold beside _ofd_lock"),
    _guard("held_lock_guard", "#_wal_lock_guard"),
    _guard("raw_read", "_pread_db_range"),
)

_HOLDERS = (
    _guard("deleted_wal_scan", "iter_deleted_sqlite_sidecar_holders"),
    _guard("holder_scan", ("foreign_state_db_holders", "._foreign_state_db_holders"), MAINTENANCE),
    _guard(
        "restore_holder_scan",
        ("_foreign_db_holder_pids", "_foreign_db_holder_pids beside _safe_restore_db"),
        MAINTENANCE,
    ),
    _guard("holder_count", "count_db_holders"),
    Symbol("lock_owners", "parse_proc_locks", (), arrived_with="state_db_write_lock_holders"),
)

_MAINTENANCE = (
    _guard("choose_journal_mode", "apply_wal_with_fallback"),
    _guard("wal_bug_check", "is_sqlite_wal_reset_vulnerable beside apply_wal_with_fallback"),
    Symbol("cjk_extension", "fts5_cjk_so_path", (), arrived_with="load_fts5_cjk_extension"),
    Symbol("closing_database", _of_the_store(".close"), (CHECKPOINT_POLICY, CHECKPOINT_HOOK)),
    Symbol(
        "vacuuming_database",
        (*_of_the_store(".vacuum"), ".vacuum beside ._page_pragmas"),
        (CHECKPOINT_POLICY, CHECKPOINT_HOOK),
    ),
    Symbol("routine_checkpoint", "._try_wal_checkpoint", ()),
    Symbol("routine_optimize", "._try_optimize_fts", (), arrived_with="._OPTIMIZE_EVERY_N_WRITES"),
    Symbol(
        "routine_merge",
        ("._try_incremental_merge_fts", "_try_incremental_merge_fts"),
        (),
        arrived_with="._FTS_MERGE_EVERY_N_WRITES",
    ),
)

ROWS: tuple[Symbol, ...] = (*_STORE, *_IDENTITY, *_HOLDERS, *_MAINTENANCE)
