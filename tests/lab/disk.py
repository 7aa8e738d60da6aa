"""A small file system, which a test can fill."""

import contextlib
import os

import psutil

from tests.lab.process import run
from tests.lab.requirements import need_root


class Disk:
    def __init__(self, stack, path, size_mib):
        need_root("mount a small file system")
        self.path = path
        path.mkdir()
        run("mount", "-t", "tmpfs", "-o", f"size={size_mib}m,mode=700", "tmpfs", path)
        stack.callback(run, "umount", "--lazy", path)

    @contextlib.contextmanager
    def full(self):
        filler = self.path / "filler"
        with filler.open("wb") as file:
            while free_bytes := psutil.disk_usage(self.path).free:
                with contextlib.suppress(OSError):  # a program took some of it meanwhile
                    os.posix_fallocate(file.fileno(), os.fstat(file.fileno()).st_size, free_bytes)
        try:
            yield
        finally:
            filler.unlink()
