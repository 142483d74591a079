"""The shim's check of who is at the other end of the socket."""

import importlib
import os
import struct
from types import SimpleNamespace

import pytest
from support.environments import REPO


@pytest.fixture
def link(monkeypatch):
    monkeypatch.syspath_prepend(REPO / "python")
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    return importlib.import_module("hermes_sidecar.link")


def macos_socket(user):
    """Answers as macOS's <sys/un.h> and <sys/ucred.h> say."""
    answers = {(0, 1, 76): struct.pack("IIh16I", 0, user, 0, *[0] * 16), (0, 2): 4321}
    return SimpleNamespace(getsockopt=lambda *option: answers[option])


def test_macos_is_asked_in_its_own_way(link, monkeypatch):
    monkeypatch.setattr(link, "sys", SimpleNamespace(platform="darwin"))
    assert link.peer_of(macos_socket(os.geteuid())) == 4321
    with pytest.raises(PermissionError, match="another user's"):
        link.peer_of(macos_socket(os.geteuid() + 1))


def test_a_system_that_cannot_be_asked_is_refused(link, monkeypatch):
    monkeypatch.setattr(link, "sys", SimpleNamespace(platform="sunos5"))
    monkeypatch.setattr(link, "_socket", SimpleNamespace())
    with pytest.raises(PermissionError, match="does not say"):
        link.peer_of(macos_socket(os.geteuid()))
