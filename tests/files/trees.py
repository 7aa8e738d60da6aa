"""A folder with all that is awkward to copy, and a way to compare two."""

import os
import random

MIB = 2**20


def make_tree(folder):
    (folder / "data" / "empty").mkdir(parents=True)
    (folder / "run.sh").write_text("echo run")
    (folder / "run.sh").chmod(0o750)
    (folder / os.fsdecode(b"latin-\xe9\n")).write_text("not UTF-8")
    (folder / ("é" * 127)).write_text("the longest name")
    (folder / "data" / "nothing").touch()
    (folder / "data" / "large").write_bytes(random.Random(0).randbytes(MIB + 1))
    (folder / "data" / "up").symlink_to("..")
    (folder / "dangling").symlink_to("/no/such/file")
    os.utime(folder / "data" / "large", ns=(0, 1_500_000_000_123_456_789))
    (folder / "data").chmod(0o550)
    return folder


def contents(folder):
    def outline(path):
        if path.is_symlink():
            return path.readlink()
        return path.stat().st_mode, path.stat().st_mtime_ns, path.is_file() and path.read_bytes()

    return {path.relative_to(folder): outline(path) for path in folder.rglob("*")}
