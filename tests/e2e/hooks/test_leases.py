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
    reason, odd = "it's 'évidence'; DROP TABLE leases", "../x'; DROP TABLE leases; --"
    first, second, other = take(box, "s", "--reason", reason), take(box, "s"), take(box, odd)
    killed = box.status()["pid"]
    os.kill(killed, signal.SIGKILL)
    wait_until(lambda: box.status()["pid"] != killed, "the daemon is gone")

    assert list(live(box)) == [first, second, other]
    assert live(box)[first]["reason"] == reason and list(live(box, odd)) == [other]
    assert "évidence" in lease(box, "list").stdout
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
    for action in ("renew", "release"):
        gone = lease(box, action, mine, check=False)
        assert gone.returncode == 1 and "no live lease" in gone.stderr


def test_leases_outlive_a_stop_and_expire_one_by_one(box):
    brief, other = take(box, "s"), take(box, "t")
    box.sidecar("stop")
    assert list(live(box)) == [brief, other]
    lease(box, "renew", brief, "--ttl", 1)
    wait_until(lambda: list(live(box)) == [other], "the lease has expired")


def test_the_same_holder_keeps_one_lease(box):
    assert take(box, "s", "--holder", "me", "--ttl", 5) == take(box, "s", "--holder", "me")
    (only,) = live(box).values()
    assert 600 <= only["expires_at"] - only["taken_at"] < 660


def test_a_lease_needs_a_session_and_a_bounded_lifetime(box):
    for ttl in ("0", "86401", "forever"):
        refused = lease(box, "take", "s", "--ttl", ttl, check=False)
        assert refused.returncode == 2 and "--ttl" in refused.stderr
    assert "needs a session" in lease(box, "take", "", check=False).stderr
    assert not live(box)
