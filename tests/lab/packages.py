"""Debian's Docker Engine and registry, unpacked: installing them would start their daemons on this machine."""

import tempfile
from pathlib import Path

from filelock import FileLock

from tests.lab.process import run
from tests.lab.requirements import need_programs

CACHE = Path(__file__).parents[2] / ".cache" / "lab"
PACKAGES = ["docker.io", "containerd", "runc", "tini", "busybox-static", "docker-registry"]


def apt(program, *words, **options):
    """A container's apt keeps no index of its lists, and would read them all again at each call."""
    return run(program, "-o", f"Dir::Cache::pkgcache={CACHE.resolve()}/apt.bin", *words, **options)


def unpacked_docker():
    """The folder that holds the packages' files. The first caller fetches them."""
    root = CACHE / "docker"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / "docker.lock"):
        if not root.exists():
            need_programs("apt-get", "apt-cache", "dpkg")
            # Debian 13 moved the client to a package of its own.
            client = ["docker-cli"] if apt("apt-cache", "search", "--names-only", "^docker-cli$") else []
            with tempfile.TemporaryDirectory(dir=CACHE) as work:
                apt("apt-get", "download", *PACKAGES, *client, cwd=work)
                for package in Path(work).glob("*.deb"):
                    run("dpkg", "-x", package, f"{work}/root")
                Path(work, "root").rename(root)
    return root
