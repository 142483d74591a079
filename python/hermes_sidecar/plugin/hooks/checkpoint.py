"""``pre_db_checkpoint``: the checkpoint on close and the one before VACUUM."""

from typing import Any

from ...hermes import checkpoints
from ...hook_names import CHECKPOINT
from ..log import failing_open
from .firing import fire


def attach(ctx: Any) -> None:
    checkpoints.watch(_choose_mode)


def _choose_mode(checkpoint: checkpoints.Checkpoint) -> None:
    with failing_open(f"{CHECKPOINT} was not applied"):
        results = fire(CHECKPOINT, context=checkpoint.context, default_mode=checkpoint.default_mode)
        modes = [result.get("mode") for result in results]
        passive = any(isinstance(mode, str) and mode == "PASSIVE" for mode in modes)
        checkpoint.plan("PASSIVE" if passive else None)
