"""One real chat that shows the daemon, the gates and the editor at work in a home."""

import json
import shlex

from support import drive_hermes
from support.drive_hermes import MockModel, call

LIST_HOLDERS = """
for link in $(find /proc/[0-9]*/fd -lname {db} 2>/dev/null); do cat "${{link%/fd/*}}/comm"; done |
    sort -u
"""
READ_PLUGINS = """
    import json
    from hermes_cli import config
    print(json.dumps(config.read_raw_config().get("plugins", {})))
"""


def assert_covered(box, profile=None):
    """Chat with the plugin list that the home has, where `Box.chat` would write its own."""
    home = box.home / "profiles" / profile if profile else box.home
    as_stock = {"HERMES_HOME": str(home), "HERMES_SIDECAR": "off"}
    config = {"plugins": json.loads(box.python(READ_PLUGINS, env=as_stock).stdout)}
    db = shlex.quote(str(home / "state.db"))
    (box.work / "note.txt").write_text("read by the editor\n")
    (box.work / "holders.sh").write_text(LIST_HOLDERS.format(db=db))
    calls = [
        call("terminal", command="sh holders.sh"),
        call("terminal", command=f"rm {db}"),
        call("read_relevant", path="note.txt", query="editor"),
    ]
    hermes = box.interpreter.with_name("hermes")
    with MockModel([{"tool_calls": calls}, {"text": "Done."}]) as model:
        drive_hermes.write_home(hermes, home, model.url, config)
        chat = ("chat", "--quiet", "-q", "Follow the script.", "-t", "terminal,file")
        done = box.run(hermes, *(("-p", profile) if profile else ()), *chat)

    messages = model.requests[-1]["messages"]
    held, removal, read = [said["content"] for said in messages if said["role"] == "tool"]
    assert '"output": "hermes-sidecar"' in held, held + done.stderr
    assert "protect-state-db" in removal
    assert "read by the editor" in read
    assert "hermes-sidecar:" not in done.stderr
    box.sidecar("stop", env={"HERMES_HOME": str(home)})
