"""Keeping Hermes off the network: tests run in a network namespace that has loopback alone."""

import ctypes
import fcntl
import os
import socket
import struct
from contextlib import contextmanager

CLONE_NEWNET, SIOCSIFFLAGS, IFF_UP = 0x40000000, 0x8914, 0x1
OWN_NAMESPACE = "/proc/thread-self/ns/net"

_libc = ctypes.CDLL(None, use_errno=True)
_outside = None


def go_offline():
    """Move this thread, and all that it starts from now on, off the network.

    Returns False where this user may not make a namespace.
    """
    global _outside
    if _outside is None:
        outside = os.open(OWN_NAMESPACE, os.O_RDONLY)
        if _libc.unshare(CLONE_NEWNET) != 0:
            os.close(outside)
            return False
        _outside = outside
        with socket.socket() as control:
            fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    return True


@contextmanager
def online():
    """Lend the network to the block, to install packages. Hermes must not run inside it."""
    if _outside is None:
        yield
        return
    before = os.open(OWN_NAMESPACE, os.O_RDONLY)
    _enter(_outside)
    try:
        yield
    finally:
        _enter(before)
        os.close(before)


def _enter(namespace):
    if _libc.setns(namespace, CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "cannot change the network namespace")
