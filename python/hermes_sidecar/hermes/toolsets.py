"""The lists that decide which tools Hermes offers to the model."""

from collections.abc import Sequence

from .lookup import required


def offer_beside_patch(names: Sequence[str]) -> None:
    """Add tools to each bundle that has Hermes's own editor.

    Bundles such as ``hermes-cli`` and ``hermes-acp`` list tools and not toolsets, and tool search
    hides every tool that is not a core one.
    """
    for name, toolset in required("toolsets").value.items():
        if name != "file":
            _extend(toolset.get("tools"), names)
    _extend(required("core_tools").value, names)


def _extend(bundle: object, names: Sequence[str]) -> None:
    if isinstance(bundle, list) and "patch" in bundle:
        bundle.extend([name for name in names if name not in bundle])
