"""What `os.setns` does from Python 3.12 on."""

import ctypes
import os
from pathlib import Path

_CLONE_NEWNET = 0x40000000


def enter_network(namespace_file):
    """For this thread, and all that it starts."""
    with Path(namespace_file).open() as handle:
        if ctypes.CDLL(None, use_errno=True).setns(handle.fileno(), _CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
