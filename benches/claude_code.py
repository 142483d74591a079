#!/usr/bin/env python3
"""Put seeded pairs of a deny rule and a call to Claude Code and to us, and compare the answers.

    scripts/test-env && python3 benches/claude_code.py

Claude Code runs in a scratch home against a scripted model, in a network namespace with loopback
alone. It is started once for each rule. Each call that no rule denies would need approval, which
nobody gives, so only reading commands really run. Exits 1 if we allow what Claude Code denies.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from claude_code_cases import FILES, Call, rules
from harness import BINARY, go_offline, once, row

PEER = "@anthropic-ai/claude-code@2.1.358"
# How Claude Code words a denial by a rule, as against a question that nobody answered.
DENIALS = ("has been denied", "denied by your permission settings", "deny rule", "denied access to")

Json = dict[str, Any]


class Model(ThreadingHTTPServer):
    """Makes one call in each turn, and keeps the results."""

    def __init__(self, calls: list[Call]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.calls = calls
        self.results: dict[int, str] = {}

    def reply_to(self, request: Json) -> Json:
        for message in request.get("messages", []):
            for block in message["content"] if isinstance(message["content"], list) else []:
                if block["type"] == "tool_result":
                    number = int(block["tool_use_id"].removeprefix("toolu_"))
                    self.results.setdefault(number, json.dumps(block["content"]))
        number = len(self.results)
        if not request.get("tools") or number == len(self.calls):
            return {"type": "text", "text": "Done."}
        name, given = self.calls[number]
        return {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": given}


class Handler(BaseHTTPRequestHandler):
    server: Model

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        events = stream(self.server.reply_to(request))
        body = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(body.encode())


def stream(block: Json) -> Iterator[Json]:
    is_call = block["type"] == "tool_use"
    usage = {"input_tokens": 1, "output_tokens": 1}
    name = f"msg_{block.get('id')}"
    message = {"id": name, "role": "assistant", "model": "scripted", "content": [], "usage": usage}
    yield {"type": "message_start", "message": {"type": "message", **message}}
    if is_call:
        empty, delta = {"input": {}}, {"partial_json": json.dumps(block["input"])}
    else:
        empty, delta = {"text": ""}, {"text": block["text"]}
    kind = "input_json_delta" if is_call else "text_delta"
    yield {"type": "content_block_start", "index": 0, "content_block": block | empty}
    yield {"type": "content_block_delta", "index": 0, "delta": {"type": kind, **delta}}
    yield {"type": "content_block_stop", "index": 0}
    reason = "tool_use" if is_call else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def claude_code_says(claude: Path, calls: list[Call], work: Path, env: Json) -> list[str]:
    with Model(calls) as model:
        threading.Thread(target=model.serve_forever, args=(0.05,), daemon=True).start()
        env = env | {
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{model.server_port}",
            "ANTHROPIC_API_KEY": "scripted-key",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        tools = ",".join(sorted({"Bash", "Read", *(name for name, _ in calls)}))
        command = [str(claude), "-p", "Go.", "--permission-mode", "default", "--tools", tools]
        done = subprocess.run(
            command, cwd=work, env=env, input="", text=True, capture_output=True, timeout=600
        )
        model.shutdown()
    if len(model.results) < len(calls):
        sys.exit(f"Claude Code stopped early:\n{done.stdout}\n{done.stderr}")
    return [model.results[number] for number in range(len(calls))]


def we_deny(call: Call, work: Path, env: Json) -> bool:
    name, given = call
    path = given.get("file_path")
    tool, args = {
        "Bash": ("terminal", given),
        "Read": ("read_file", {"path": path}),
        "Write": ("write_file", given | {"path": path}),
        "Edit": ("patch", given | {"path": path}),
        "Grep": ("search_files", given),
        "WebFetch": ("web_extract", {"urls": [given.get("url")]}),
    }[name]
    payload = {"hook_event_name": "pre_tool_call", "tool_name": tool, "tool_input": args}
    text = json.dumps(payload | {"cwd": str(work)})
    command = [str(BINARY), "gates", "explain", "--json"]
    answer = json.loads(subprocess.check_output(command, input=text, env=env, text=True))
    return any(found["effect"] == "deny" for found in answer["fired"])


def compare(claude: Path, rule: str, calls: list[Call]) -> list[tuple[str, bool]]:
    """For each call, Claude Code's result and whether we deny it."""
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve()
        work = root / "work"
        settings = work / ".claude/settings.json"
        policy = {"permissions": {"deny": [rule.replace("ROOT", str(root))]}}
        for file, text in [*((work / name, "word\n") for name in FILES), (settings, policy)]:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text if isinstance(text, str) else json.dumps(text))
        (work / "shortcut").symlink_to("secrets")
        (root / ".hermes").mkdir()
        env = {"PATH": os.environ["PATH"], "HOME": str(root), "LANG": "C.UTF-8"}
        subprocess.run(["git", "init", "-q"], cwd=work, env=env, check=True)
        for words in (["import", str(settings)], ["disable", "safety"]):
            subprocess.run([BINARY, "gates", *words], env=env, check=True, capture_output=True)
        calls = json.loads(json.dumps(calls).replace("ROOT", str(root)))
        ours = [we_deny(call, work, env) for call in calls]
        return list(zip(claude_code_says(claude, calls, work, env), ours, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--calls", type=int, default=20, help="how many to draw for each rule")
    parser.add_argument("--only", default="", metavar="TEXT", help="the rules that hold this text")
    parser.add_argument("--verbose", action="store_true", help="show every pair")
    options = parser.parse_args()
    if not go_offline():
        sys.exit("Claude Code is only run in a network namespace, and this user cannot make one.")

    def install(folder: Path) -> None:
        subprocess.run(["npm", "install", "--silent", "--prefix", folder, PEER], check=True)

    claude = once(PEER.split("/")[1].replace("@", "-"), install) / "node_modules/.bin/claude"
    outcomes = {
        (True, True): "both deny",
        (False, False): "neither denies",
        (False, True): "only we deny",
        (True, False): "ONLY CLAUDE CODE DENIES",
    }
    counts: Counter[str] = Counter()
    draw = random.Random(options.seed)
    for rule, possible in rules():
        calls = draw.sample(possible, min(options.calls, len(possible)))
        if options.only not in rule:
            continue
        for call, (result, ours) in zip(calls, compare(claude, rule, calls), strict=True):
            theirs = any(denial in result for denial in DENIALS)
            counts[outcomes[theirs, ours]] += 1
            if theirs != ours or options.verbose:
                shown = [result[:200]] if options.verbose else []
                row(outcomes[theirs, ours], rule, call[0], json.dumps(call[1]), *shown)
    print(
        f"{counts.total()} pairs:", ", ".join(f"{counts[o]} {o.lower()}" for o in outcomes.values())
    )
    # A peer that denies nothing has changed its wording, and the comparison means nothing.
    sys.exit(bool(counts[outcomes[True, False]]) or not counts[outcomes[True, True]])


if __name__ == "__main__":
    main()
