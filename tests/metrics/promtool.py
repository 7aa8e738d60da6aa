"""Debian's promtool, unpacked: installing its package would start Prometheus on this machine."""

import tempfile
from pathlib import Path

from filelock import FileLock

from tests.lab.packages import CACHE, apt
from tests.lab.process import run
from tests.lab.requirements import need_programs


def unpacked_promtool():
    program = CACHE / "promtool"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / "promtool.lock"):
        if not program.exists():
            need_programs("apt-get", "apt-cache", "dpkg")
            # Later Debians moved it to a package of its own.
            package = "promtool" if apt("apt-cache", "search", "--names-only", "^promtool$") else "prometheus"
            with tempfile.TemporaryDirectory(dir=CACHE) as work:
                apt("apt-get", "download", package, cwd=work)
                run("dpkg", "-x", next(Path(work).glob("*.deb")), work)
                Path(work, "usr/bin/promtool").rename(program)
    return program
