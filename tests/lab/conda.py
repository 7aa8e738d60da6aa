"""Programs from conda-forge. scripts/prepare.py runs this file, so it uses the standard library alone."""

import fcntl
import shutil
import subprocess
from pathlib import Path

CACHE = Path(__file__).parents[2] / ".cache" / "lab"
# kubernetes-server brings a kubelet, which no test may start.
KUBERNETES = ("kubernetes", "etcd", "kubernetes-server=1.34", "kubernetes-client=1.34")


def installed(name, *packages):
    """The folder that holds the packages' programs. The first caller fetches them."""
    root = CACHE / name
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (root / "complete").exists():  # an environment cannot be renamed into place
            shutil.rmtree(root, ignore_errors=True)
            argv = ["micromamba", "create", "--yes", "--quiet", "--prefix", root.resolve(), "-c", "conda-forge"]
            subprocess.run([*argv, *packages], check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
            (root / "complete").touch()
    return root / "bin"
