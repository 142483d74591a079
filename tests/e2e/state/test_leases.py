import json

from support.box import wait_until


def live(box, *session):
    return [
        lease["id"] for lease in json.loads(box.sidecar("lease", "list", *session, "--json").stdout)
    ]


def take(box, *args):
    return box.sidecar("lease", "take", *args).stdout.strip()


def test_leases_add_up_outlive_the_daemon_and_end(box):
    odd = "../x'; DROP TABLE leases; --"
    first, second, other = take(box, "s", "--reason", "évidence"), take(box, "s"), take(box, odd)
    box.sidecar("stop")
    assert live(box, "s") == [first, second] and live(box, odd) == [other]
    assert "évidence" in box.sidecar("lease", "list").stdout
    box.sidecar("lease", "release", first)
    box.sidecar("lease", "renew", second, "--ttl", 1)
    wait_until(lambda: live(box) == [other], "the lease has expired")
    for action in ("renew", "release"):
        gone = box.sidecar("lease", action, second, check=False)
        assert gone.returncode == 1 and "no live lease" in gone.stderr


def test_the_same_holder_renews_and_lifetimes_are_bounded(box):
    assert take(box, "s", "--holder", "me", "--ttl", 5) == take(box, "s", "--holder", "me")
    (lease,) = json.loads(box.sidecar("lease", "list", "--json").stdout)
    assert 600 <= lease["expires_at"] - lease["taken_at"] < 660
    for ttl in (0, 86401, "soon"):
        assert box.sidecar("lease", "take", "s", "--ttl", ttl, check=False).returncode == 2
    assert "needs a session" in box.sidecar("lease", "take", "", check=False).stderr
