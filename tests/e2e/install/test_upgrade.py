"""An upgrade under a running Hermes."""

from pathlib import Path

from install.writer import Writer, stored
from support.box import wait_until
from support.environments import BINARY


def test_the_daemon_hands_over_without_a_lost_write(own_box, tmp_path):
    box, older = own_box, tmp_path / "hermes-sidecar"
    older.write_bytes(BINARY.read_bytes() + b"another build")
    older.chmod(0o755)
    box.run(older, "setup", "--python", box.interpreter)
    writer = Writer(box)
    before = box.status()["pid"]

    assert "stopped the daemon" in box.setup().stdout

    wait_until(lambda: box.status()["writes"]["turns"] > 5, "Hermes writes through a daemon again")
    after = box.status()["pid"]
    assert after != before
    assert Path(f"/proc/{after}/exe").read_bytes() == BINARY.read_bytes()

    assert "stopped the daemon" not in box.setup().stdout
    assert box.status()["pid"] == after
    assert box.status()["warnings"] == []
    written = writer.finish()
    assert stored(box) == written
