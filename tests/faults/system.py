"""The operating system of the simulated machines: clocks, chance, threads, disks, locks and ports.

It replaces those parts of the standard library for good, so it needs a process of its own. None of gpuyard is replaced.
"""

import asyncio
import builtins
import errno
import fcntl
import io
import os
import random
import shutil
import socket
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import anyio.to_thread
import sqlalchemy
import time_machine

from tests.faults.loop import EPOCH_S
from tests.faults.network import NetworkLoop

_DISK_BYTES = 2**40
loop = None
_traveller = None


def new_loop(seed):
    global loop
    loop = NetworkLoop(seed, _traveller.shift)
    random.seed(seed)
    os.urandom = random._urandom = random.Random(f"ids {seed}").randbytes
    _traveller.move_to(EPOCH_S)
    return loop


def install():
    global _traveller
    _traveller = time_machine.travel(EPOCH_S, tick=False).start()
    new_loop(0)
    time.monotonic = time.perf_counter = time.thread_time = time.process_time = lambda: loop.time()
    ThreadPoolExecutor.submit = lambda pool, work, /, *args, **named: loop.as_thread(
        pool, partial(work, *args, **named)
    )
    anyio.to_thread.run_sync = lambda work, *args, **_: asyncio.to_thread(work, *args)
    threading.Thread.start = _no_thread
    socket.create_server = lambda address, **_: loop.listener(address[1])
    socket.socketpair = partial(lambda real: loop.joined(*real()), socket.socketpair)
    _install_disk()
    _keep_compiled_statements()


def _no_thread(thread):
    raise RuntimeError(f"{thread.name} would run beside the virtual time; use a ThreadPoolExecutor.")


def _install_disk():
    def changing(real, changes=lambda *_, **__: True, grows=lambda *_, **__: False):
        def call(*args, **named):
            if changes(*args, **named):
                if not loop.current.passes("file"):
                    raise OSError(errno.EIO, "The process is dead")
                if loop.current.machine.is_full and grows(*args, **named):
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), args[0])
            return real(*args, **named)

        return call

    def writes(_, mode="r", *__, **___):
        return mode[0] in "wxa"

    def creates(_, flags, *__, **___):
        return flags & os.O_CREAT

    def is_new(path, *_, **__):
        return not os.path.lexists(path)

    def flock(descriptor, how, real=fcntl.flock):
        real(descriptor, how)
        if not how & fcntl.LOCK_UN:
            loop.current.at_death.append(partial(real, os.dup(descriptor), fcntl.LOCK_UN))

    def disk_usage(_):
        free = 0 if loop.current.machine.is_full else _DISK_BYTES // 2
        return SimpleNamespace(total=_DISK_BYTES, used=_DISK_BYTES - free, free=free)

    builtins.open = io.open = changing(open, writes, writes)
    os.open, os.mkdir = changing(os.open, creates, is_new), changing(os.mkdir, grows=is_new)
    for name in ("replace", "rename", "unlink", "rmdir", "truncate"):
        setattr(os, name, changing(getattr(os, name)))
    os.fsync, fcntl.flock, shutil.disk_usage = lambda _: None, flock, disk_usage
    sqlite3.connect = sqlite3.dbapi2.connect = partial(sqlite3.connect, factory=_Connection)


class _Connection(sqlite3.Connection):
    _changes = 0

    def __init__(self, *args, **named):
        super().__init__(*args, **named)
        self.create_function("randomblob", 1, os.urandom)
        loop.current.at_death.append(lambda: self)  # closing it would be a clean-up

    def commit(self):
        process = loop.current
        if self.total_changes == self._changes:
            return super().commit()
        if not process.passes("before-commit") or process.machine.is_full:
            self.rollback()
            error = sqlite3.OperationalError("database or disk is full")
            error.sqlite_errorcode = sqlite3.SQLITE_FULL
            raise error
        super().commit()
        self._changes = self.total_changes
        loop.on_commit()
        process.passes("commit")
        return None

    def rollback(self):
        super().rollback()
        self._changes = self.total_changes


def _keep_compiled_statements():
    """Each start of a hub would compile them all again, which would be most of a run's cost."""
    real, shared = sqlalchemy.Connection.__init__, {}

    def init(connection, engine, /, *args, **named):
        engine.dialect, engine._compiled_cache = shared.setdefault(
            engine.name, (engine.dialect, engine._compiled_cache)
        )
        real(connection, engine, *args, **named)

    sqlalchemy.Connection.__init__ = init
