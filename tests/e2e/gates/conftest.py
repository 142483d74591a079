import json
import shlex
import sys
import textwrap

import pytest
from support.box import wait_until
from support.environments import REPO

# A plugin that puts a person behind `hermes chat -q`, who notes each question in the file `asked`.
PERSON = """
    import importlib.util, os

    def answer(command, description, *_, **__):
        with open(os.path.expanduser("~/work/asked"), "a") as asked:
            asked.write(description + "\\n" + (command + "\\n") * command.startswith("$ "))
        return "once" if "approved" in command + description else "deny"

    def arrive(**_):
        os.environ.pop("HERMES_SINGLE_QUERY_SESSION", None)
        if importlib.util.find_spec("tools.approval_prompt"):
            importlib.import_module("tools.approval_prompt")._ask_human = answer
        elif not hasattr(approval := importlib.import_module("tools.approval"), "answered_by"):
            approval.prompt_dangerous_approval = approval.answered_by = answer

    def register(ctx):
        ctx.register_hook("pre_llm_call", arrive)
"""


class Gates:
    """A scratch user's gates, and ways to put payloads to them."""

    data = REPO / "tests/data/gates"

    def __init__(self, box):
        self.box, self.folder = box, box.home / "sidecar/gates"

    def __call__(self, *args, **options):
        return self.box.sidecar("gates", *args, **options)

    def json(self, *args, **options):
        return json.loads(self(*args, "--json", **options).stdout)

    def add(self, *gates, pack="mine", **keys):
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / f"{pack}.json"
        path.write_text(json.dumps({**keys, "gates": gates}, indent=2))
        return path

    def with_person(self, **plugins):
        """Install PERSON and these other plugins, and return the config that turns them on."""
        plugins["person"] = PERSON
        for name, code in plugins.items():
            folder = self.box.home / "plugins" / name
            folder.mkdir(parents=True)
            (folder / "plugin.yaml").write_text(f"name: {name}\n")
            (folder / "__init__.py").write_text(textwrap.dedent(code))
        return {"plugins": {"enabled": ["hermes-sidecar", *plugins]}}

    @staticmethod
    def rule(name, decision, **keys):
        return {"name": name, "decision": decision, "message": f"{name} says so", **keys}

    @staticmethod
    def replying(name, reply, **keys):
        """A command gate that always prints this reply."""
        return {"name": name, "command": f"printf %s {shlex.quote(json.dumps(reply))}", **keys}

    @staticmethod
    def script(name, code, **keys):
        """A command gate in Python. `p` is its payload, and `say` prints hookSpecificOutput."""
        head = (
            "import json, sys\np = json.load(sys.stdin)\n"
            "def say(**out): print(json.dumps({'hookSpecificOutput': out}))\n"
        )
        args = ["-ISc", head + textwrap.dedent(code)]
        return {"name": name, "command": sys.executable, "args": args, **keys}

    def payload(self, call, event="pre_tool_call", tool="terminal", session="s1", **extra):
        args = {"command": call} if isinstance(call, str) else call
        fields = {"tool_name": tool, "tool_input": args, "session_id": session}
        extra = {"tool_call_id": "c1"} | extra
        return json.dumps(
            {"hook_event_name": event, **fields, "cwd": str(self.box.work), "extra": extra}
        )

    def hook(self, call, *flags, **fields):
        return self.answer(self.payload(call, **fields), *flags)

    def answer(self, text, *flags, **options):
        return json.loads(self.box.sidecar("hook", *flags, input=text, **options).stdout)

    def plugin(self, call, can=("ask", "modify"), **fields):
        """The answer that the plugin would get."""
        payload = self.payload(call, **fields)
        header = json.dumps({"can": can, "after_death": False, "bytes": len(payload)})
        said = self.box.sidecar("plugin", "gates", input=f"{header}\n{payload}").stdout
        return json.loads(said.splitlines()[-1])

    def explain(self, call, **fields):
        return self.json("explain", input=self.payload(call, **fields))

    def fired(self, call, **fields):
        return {found["gate"]: found for found in self.explain(call, **fields)["fired"]}

    def log(self, entries=1):
        """The log, once it has this many entries: `hook` does not wait for the daemon to write."""

        def read():
            found = self.json("log")["entries"]
            return len(found) >= entries and found

        return wait_until(read, f"the log has {entries} entries")

    def store(self, sessions):
        """Write {session: [message]} through Hermes's own SessionDB."""
        code = """
            import json, sys
            from hermes_state import SessionDB
            db = SessionDB()
            for session, messages in json.load(sys.stdin).items():
                db.create_session(session, "cli")
                for message in messages:
                    db.append_message(session, **message)
            db.close()
        """
        self.box.python(code, input=json.dumps(sessions))

    @staticmethod
    def user(text):
        return {"role": "user", "content": text}

    @staticmethod
    def assistant(text, **calls):
        """A message that makes the calls given as id=command or id=(tool, arguments)."""
        made = []
        for id, call in calls.items():
            tool, args = ("terminal", {"command": call}) if isinstance(call, str) else call
            function = {"name": tool, "arguments": json.dumps(args)}
            made.append({"id": id, "type": "function", "function": function})
        return {"role": "assistant", "content": text, "tool_calls": made or None}

    @staticmethod
    def result(id, **fields):
        return {"role": "tool", "tool_call_id": id, "content": json.dumps(fields)}


@pytest.fixture
def gates(bare_box):
    return Gates(bare_box)


@pytest.fixture
def live(gates):
    """The same, with the sidecar set up in a real Hermes."""
    gates.box.setup()
    return gates
