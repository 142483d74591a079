"""The text fields of each of Hermes's tools, which doctor holds against the tool map."""

from collections.abc import Iterator
from typing import Any

from .lookup import required


def take() -> dict[str, list[str]] | None:
    """The fields by tool, or None if this Hermes does not show them. It must be imported."""
    try:
        registry = required("tool_registry").value
        schemas = {name: registry.get_schema(name) for name in registry.get_all_tool_names()}
        return {
            name: sorted(set(_fields((schema or {}).get("parameters"), ())))
            for name, schema in schemas.items()
        }
    except Exception:
        return None


def _fields(schema: Any, path: tuple[str, ...]) -> Iterator[str]:
    """A dot leads into an object, or into each item of a list."""
    if not isinstance(schema, dict):
        return
    kinds = schema.get("type")
    if "string" in (kinds if isinstance(kinds, list) else [kinds]) and "enum" not in schema:
        yield ".".join(path)
    for inner in (schema.get("items"), *schema.get("anyOf", ()), *schema.get("oneOf", ())):
        yield from _fields(inner, path)
    for name, inner in schema.get("properties", {}).items():
        yield from _fields(inner, (*path, name))
