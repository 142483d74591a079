"""The features that a row of the table can turn off. The names appear in JSON output."""

import functools

STATE = "state"
MAINTENANCE = "maintenance"
CHECKPOINT_POLICY = "checkpoint_policy"
LEASES = "leases"
CHECKPOINT_HOOK = "pre_db_checkpoint"
REPAIR_HOOK = "pre_fuzzy_repair"
DELEGATION_HOOK = "pre_delegation_credentials"
COMPRESSION_HOOK = "pre_compression"
GATES = "gates"
STOP_GATES = "stop_gates"
EDITOR_READ = "editor_read"
EDITOR_WRITE = "editor_write"

HOOKS = (CHECKPOINT_HOOK, REPAIR_HOOK, DELEGATION_HOOK, COMPRESSION_HOOK)
OF_THE_SHIM = (STATE, MAINTENANCE, CHECKPOINT_POLICY)
OF_THE_PLUGIN = (LEASES, *HOOKS, GATES, STOP_GATES, EDITOR_READ, EDITOR_WRITE)
ALL = (*OF_THE_SHIM, *OF_THE_PLUGIN)

_BUILT_ON = {
    MAINTENANCE: STATE,
    CHECKPOINT_POLICY: STATE,
    CHECKPOINT_HOOK: STATE,
    STOP_GATES: GATES,
}


@functools.cache
def lost_with(names: tuple[str, ...]) -> tuple[str, ...]:
    """These features, and those that cannot work without one of them."""
    return tuple(each for each in ALL if each in names or _BUILT_ON.get(each) in names)
