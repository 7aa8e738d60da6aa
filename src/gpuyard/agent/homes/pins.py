"""Gives Docker one folder of a home, by a path that no user can change.

Docker takes a path and follows symlinks. The owner's other containers could put one there after any check.
"""

import os
from contextlib import suppress
from pathlib import Path

from gpuyard.agent.files.confinement import MS_BIND, mount, unmount
from gpuyard.agent.folder import name_for


class Pins:
    """All of it blocks. A container keeps its own mount, so a pin lasts only for its start.

    Hence `docker start` and `docker cp` do not work on a class's stopped notebook. Its files are in the home.
    """

    def __init__(self, data: Path) -> None:
        self._root = (data / "pins").absolute()

    def pin(self, workload_id: str, descriptor: int) -> Path:
        self.release(workload_id)
        self._root.mkdir(0o700, exist_ok=True)
        (holder := self._root / name_for(workload_id)).mkdir()
        # On a tmpfs, the path exists only with the mount, so Docker can never take a bare mount point for the folder.
        mount(b"pin", bytes(holder), b"tmpfs", 0, b"mode=700,size=4k")
        (path := holder / "folder").mkdir()
        mount(b"/proc/self/fd/%d" % descriptor, bytes(path), None, MS_BIND)
        return path

    def release(self, workload_id: str) -> None:
        _remove(self._root / name_for(workload_id))

    def release_all(self) -> None:
        for holder in self._root.glob("*"):
            _remove(holder)


def _remove(holder: Path) -> None:
    if os.path.ismount(holder):
        unmount(bytes(holder))
    with suppress(FileNotFoundError):
        holder.rmdir()
