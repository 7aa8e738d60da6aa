"""Debian's PostgreSQL server, unpacked: installing it would start its daemon on this machine."""

import atexit
import contextlib
import functools
import itertools
import os
import re
import shutil
import signal
import tempfile
from pathlib import Path

import psutil
import psycopg
from filelock import FileLock

from tests.lab.packages import CACHE, apt
from tests.lab.process import Process, free_port, run
from tests.lab.requirements import UNDER_TEST, need_programs

DATABASE_PASSWORD = "the-labs-own-secret"
# The server refuses root. In a user namespace it is someone else, and can still reach a checkout in root's home.
_NOT_ROOT = ["unshare", "--user", "--map-user=65534", "--map-group=65534"] if os.geteuid() == 0 else []
# As at many a site, text does not sort by its bytes, and the time zone is not UTC.
_CLUSTER = ["--encoding=UTF8", "--locale=C.UTF-8", "--locale-provider=icu", "--icu-locale=en-US"]
_SETTINGS = """
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
timezone = 'Pacific/Chatham'
fsync = off
full_page_writes = off
wal_level = minimal
max_wal_senders = 0
shared_buffers = 32MB
dynamic_shared_memory_type = mmap
"""
# Each test's database is hundreds of files, which are cheaper in memory. A container may have only 64 MB of that.
_FOLDERS = "/dev/shm" if UNDER_TEST and shutil.disk_usage("/dev/shm").free > 2**31 else None
_ACCESS = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"


def _unpacked():
    root = CACHE / "postgresql"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / "postgresql.lock"):
        if not root.exists():
            need_programs("apt-get", "apt-cache", "dpkg")
            server = re.search(r"Depends: (postgresql-\d+)", apt("apt-cache", "depends", "postgresql"))[1]
            wanted = r"Depends: (lib(?:icu|ldap|numa|pq|sasl2-2|uring|xml2)\S*)"
            libraries = re.findall(wanted, apt("apt-cache", "depends", server))
            libraries += re.findall(wanted, apt("apt-cache", "depends", *libraries))
            with tempfile.TemporaryDirectory(dir=CACHE) as work:
                apt("apt-get", "download", server, *set(libraries), cwd=work)
                for package in Path(work).glob("*.deb"):
                    run("dpkg", "-x", package, f"{work}/root")
                (programs,) = Path(work).glob("root/usr/lib/postgresql/*/bin")
                initdb = [programs / "initdb", f"{work}/root/cluster", "--username=postgres", "--no-sync", *_CLUSTER]
                run(*_NOT_ROOT, *initdb, "--auth=trust", "--wal-segsize=1", env=os.environ | _env(Path(work, "root")))
                Path(work, "root").rename(root)
    return root


def _env(root):
    return {"LD_LIBRARY_PATH": ":".join(map(str, root.glob("usr/lib/*-linux-gnu"))), "LC_ALL": "C.UTF-8"}


class Postgres:
    """A server of its own, for a test that stops it. Any other takes a database from `shared()`."""

    def __init__(self, stack):
        self._root, self.port, self._numbers = _unpacked(), free_port(), itertools.count(1)
        # A TemporaryDirectory would go first at the exit.
        self.folder = Path(tempfile.mkdtemp(prefix="postgres-", dir=_FOLDERS))
        stack.callback(shutil.rmtree, self.folder)
        run("cp", "-a", self._root / "cluster", self.folder / "data")
        (self.folder / "data/postgresql.auto.conf").write_text(f"port = {self.port}{_SETTINGS}")
        (self.folder / "data/pg_hba.conf").write_text(_ACCESS)
        self.start()
        stack.callback(self._end)
        self.ask(f"CREATE ROLE gpuyard LOGIN PASSWORD '{DATABASE_PASSWORD}'")

    def start(self):
        (program,) = self._root.glob("usr/lib/postgresql/*/bin/postgres")
        argv = [*_NOT_ROOT, program, "-D", self.folder / "data"]
        self.process = Process(argv, self.folder / "log", _env(self._root))
        self.process.wait_for("ready to accept connections")

    def stop(self):
        """As `systemctl stop` does: it cuts its clients off, and ends in good order."""
        self.process.signal(signal.SIGINT)
        self.process.wait()

    def restart(self):
        self.stop()
        self.start()

    def kill(self):
        """A crash. Each of its processes leads a group of its own, so they are ended one by one."""
        if self.process.running:
            self.process.signal(signal.SIGSTOP)
            children = psutil.Process(self.process.pid).children()
            for child in children:
                with contextlib.suppress(psutil.NoSuchProcess):
                    child.kill()
            self.process.wait_until(lambda: all(map(_has_ended, children)))
            self.process.kill()
            # The killed keep their numbers until someone collects them, and a start would take them for alive.
            (self.folder / "data/postmaster.pid").unlink()

    def _end(self):
        """At once, but unlike a kill it gives its shared memory back."""
        for number in (signal.SIGQUIT, signal.SIGCONT):  # a test may have frozen it
            self.process.signal(number)
        self.process.wait()

    def ask(self, statement, database="postgres"):
        """As the superuser, which the hub never is. Returns the rows, if there are any."""
        with psycopg.connect(f"postgresql://postgres@127.0.0.1:{self.port}/{database}", autocommit=True) as db:
            answer = db.execute(statement)
            return answer.fetchall() if answer.description else None

    def empty_database(self, options=""):
        """Its URL. The user owns it, and has no other right."""
        name = f"yard_{next(self._numbers)}"
        self.ask(f"CREATE DATABASE {name} OWNER gpuyard {options}")
        return f"postgresql://gpuyard:{DATABASE_PASSWORD}@127.0.0.1:{self.port}/{name}"

    def database(self):
        """The URL of one that has the hub's tables, and is spared every migration."""
        return self.empty_database(f"TEMPLATE {self._template} STRATEGY FILE_COPY")

    def drop(self, url):
        self.ask(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    @functools.cached_property
    def _template(self):
        from sqlalchemy import NullPool, create_engine

        from gpuyard.hub.store.migrate import migrate

        url = self.empty_database()
        migrate(create_engine(url.replace(":", "+psycopg:", 1), poolclass=NullPool))
        return url.rpartition("/")[2]


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@functools.cache
def shared():
    """The server of this test process."""
    stack = contextlib.ExitStack()
    atexit.register(stack.close)
    return Postgres(stack)
