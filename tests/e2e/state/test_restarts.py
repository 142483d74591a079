"""A Hermes outlives its daemon, and finds the files and its own conversation as it left them."""

import os
import signal

from support.lab import Hermes
from support.processes import wait_for_exit


class Inodes:
    """The three files, each with a second name, so that no inode number can be used again."""

    def __init__(self, lab):
        self.files = [lab.home / f"state.db{end}" for end in ("", "-wal", "-shm")]
        self.links = [lab.box.work / file.name for file in self.files]
        for file, link in zip(self.files, self.links, strict=True):
            os.link(file, link)

    def are_unchanged(self):
        pairs = zip(self.files, self.links, strict=True)
        return all(file.exists() and file.samefile(link) for file, link in pairs)


def test_the_files_keep_their_inodes_while_a_client_lives(lab):
    hermes = Hermes(lab)
    hermes.append(3)
    inodes = Inodes(lab)

    lab.box.sidecar("stop")
    assert inodes.are_unchanged() and lab.wal.stat().st_size == 0
    # A daemon that the client has not found yet opens and closes the file for its own work.
    lab.box.sidecar("backup")
    lab.box.sidecar("checkpoint")
    Hermes(lab).close()
    assert inodes.are_unchanged()

    hermes.append()
    pid = lab.box.status()["pid"]
    os.kill(pid, signal.SIGKILL)
    wait_for_exit(pid)
    lab.box.sidecar("backup")
    hermes.append()
    assert inodes.are_unchanged()

    # No daemon can start, so the client has the file itself, and then hands it back.
    lab.box.sidecar("stop")
    lock = lab.home / "sidecar/.cache/lock"
    lock.unlink()
    lock.mkdir()
    hermes.append()
    assert not hermes.is_proxied()
    lock.rmdir()
    hermes.run("sys.modules['hermes_sidecar.shim.outages']._outages.clear()")
    hermes.append()
    assert hermes.is_proxied() and inodes.are_unchanged()

    hermes.close()
    assert not lab.errors and not lab.wal.exists()
    lab.assert_whole()


def test_a_chat_that_a_restore_removed_goes_on_under_the_next_daemon(lab):
    hermes, orphans = Hermes(lab), lab.home / "sidecar/.cache/orphans.json"
    before = lab.box.sidecar("backup").stdout.strip()
    hermes.run("db.create_session('live', 'telegram'); db.append_message('live', 'user', 'one')")
    lab.box.sidecar("restore", before, "--yes")
    lab.box.sidecar("stop")
    assert hermes.value("db.get_session('live')") is None
    hermes.run("db.append_message('live', 'user', 'two')")
    assert not lab.errors and hermes.value("db.get_session('live')['source']") == "telegram"
    assert hermes.value("[m['content'] for m in db.get_messages('live')]") == ["two"]

    hermes.close()
    lab.box.sidecar("stop")
    assert orphans.exists()
    lab.box.sidecar("checkpoint")
    assert not orphans.exists()
