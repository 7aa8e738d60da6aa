"""Where generated requests may run. They hold addresses that the hub may call, and folders that it may write to."""

import os
import socket
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
# Each mount is changed only within the new namespace. /run holds the sockets of Docker, D-Bus and the name service.
_SET_UP = """
set -eu
scratch=$1; shift
ip link set lo up
mount --bind "$scratch" "$scratch"
findmnt --real --list --noheadings --output TARGET | while read -r mounted; do
    case $mounted in "$scratch" | /run | /run/*) ;; *) mount -o remount,bind,ro "$mounted" ;; esac
done
mount -t tmpfs tmpfs /run
exec "$@"
"""


class NotEnclosed(Exception):
    pass


def enclosed(scratch, *arguments):
    """The command that runs Python with only loopback, no variable of the caller's, and only `scratch` to write to."""
    mortal = ["setpriv", "--pdeathsig=KILL"]  # the first process of a namespace ignores SIGTERM
    namespaces = ["unshare", "--net", "--mount", "--propagation=private", "--pid", "--kill-child", "--mount-proc"]
    variables = [f"PATH={os.environ['PATH']}", f"HOME={scratch}", f"TMPDIR={scratch}", f"PYTHONPATH={ROOT}"]
    python = [
        "env",
        "-i",
        "-C",
        scratch,
        *variables,
        "PYTHONHASHSEED=0",
        "PYTHONFAULTHANDLER=1",
        sys.executable,
        *arguments,
    ]
    return [str(word) for word in (*mortal, *namespaces, "sh", "-c", _SET_UP, "sh", scratch, *python)]


def require_enclosure():
    if others := [name for _, name in socket.if_nameindex() if name != "lo"]:
        raise NotEnclosed(f"This network has {', '.join(others)} besides loopback.")
    if proxies := [name for name in os.environ if name.lower().endswith("_proxy")]:
        raise NotEnclosed(f"{', '.join(proxies)} is set.")
    if any(Path("/run").iterdir()) or not os.statvfs("/").f_flag & os.ST_RDONLY:
        raise NotEnclosed("The machine's own files and sockets are within reach.")
