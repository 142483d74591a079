"""Adding the gates' advice to a tool's result, whatever its form."""

import json
from typing import Any

_ADVICE_KEY = "gate_advice"
# Hermes cuts a long result short, so past this length the advice goes first.
_LONG_RESULT = 8000


def with_advice(result: Any, advice: list[str]) -> Any:
    text = "\n".join(dict.fromkeys(advice))
    if not text:
        return result
    if isinstance(result, dict) and isinstance(result.get("content"), list):
        return result | {"content": [*result["content"], {"type": "text", "text": text}]}
    if not isinstance(result, str):
        return result
    goes_first = len(result) > _LONG_RESULT
    try:
        fields = json.loads(result)
        added = {_ADVICE_KEY: text}
        return json.dumps(
            added | fields | added if goes_first else fields | added, ensure_ascii=False
        )
    except (ValueError, TypeError):
        return f"{text}\n\n{result}" if goes_first else f"{result}\n\n{text}"
