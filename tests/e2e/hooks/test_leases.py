"""Leases on the command line. test_compression.py shows what they do to Hermes."""

import json
import os
import signal

from support.box import wait_until


def lease(box, *args, **options):
    return box.sidecar("lease", *args, **options)


def take(box, *args):
    return lease(box, "take", *args).stdout.strip()


def live(box, *session):
    return {each["id"]: each for each in json.loads(lease(box, "list", *session, "--json").stdout)}


def test_several_leases_cover_a_session_and_outlive_a_killed_daemon(box):
    reason = "it's 'quoted'; DROP TABLE leases"
    first, second, other = take(box, "s", "--reason", reason), take(box, "s"), take(box, "t")
    killed = box.status()["pid"]
    os.kill(killed, signal.SIGKILL)
    wait_until(lambda: box.status()["pid"] != killed, "the daemon is gone")

    assert list(live(box)) == [first, second, other]
    assert live(box)[first]["reason"] == reason
    lease(box, "release", first)
    assert list(live(box, "s")) == [second]
    again = lease(box, "release", first, check=False)
    assert again.returncode == 1 and first in again.stderr


def test_a_lease_can_be_renewed_until_it_expires(box):
    mine = take(box, "s", "--holder", "me")
    first = live(box)[mine]
    assert round(first["expires_at"] - first["taken_at"]) == 600
    assert take(box, "s", "--holder", "me", "--ttl", "3600") == mine
    assert live(box)[mine]["expires_at"] >= first["expires_at"] + 3000

    lease(box, "renew", mine, "--ttl", "1")
    wait_until(lambda: not live(box), "the lease expires")
    assert lease(box, "renew", mine, check=False).returncode == 1


def test_a_lifetime_is_bounded(box):
    for ttl in ("0", "86401", "forever"):
        refused = lease(box, "take", "s", "--ttl", ttl, check=False)
        assert refused.returncode == 2 and "--ttl" in refused.stderr
    assert not live(box)
