"""A container runtime's part: containers as real processes, each with a network and process table of its own."""

import asyncio
import contextlib
import fcntl
import os
import pty
import shlex
import signal
import socket
import struct
import subprocess
import tempfile
import termios
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
from filelock import FileLock

from tests.lab import jupyter
from tests.lab.jupyter import JUPYTER
from tests.lab.packages import CACHE, unpacked_docker
from tests.lab.setns import enter_network

DEBIAN, ONLY_A_SHELL, EMPTY = "lab/debian:1", "lab/only-a-shell:1", "lab/empty:1"  # any other name is BusyBox
_TOOL = "/.runtime/busybox"
_LINE_BYTES = 16 * 1024  # containerd logs a longer line in pieces


class NoSuchProgram(Exception):
    pass


class Sandbox:
    """One container's root. `mounts` are folders and files by their place inside; the `unwritable` are read-only."""

    def __init__(self, root, image, mounts, unwritable, ids, env):
        self.root, self._ids, self.log, self.is_running = root, ids, [], True
        self.changed, self.has_lost_log = asyncio.Event(), False
        busybox = next(unpacked_docker().glob("**/bin/busybox"))
        for folder in ("proc", "dev", "tmp"):
            (root / folder).mkdir(parents=True)
        (root / "tmp").chmod(0o1777)
        read_only, self._env = {_TOOL: busybox}, {"PATH": "/usr/bin:/bin"}
        if image in (DEBIAN, ONLY_A_SHELL, JUPYTER):
            top = _unpacked_jupyter() if image == JUPYTER else Path("/")
            read_only |= {f"/{name}": top / name for name in ("usr", "bin", "lib", "lib64") if (top / name).exists()}
            if image == JUPYTER:
                read_only["/opt"] = top / "opt"
            self._env |= {DEBIAN: {}, ONLY_A_SHELL: {"PATH": "/nowhere"}, JUPYTER: jupyter._ENV}[image]
        elif image != EMPTY:
            (root / "bin").mkdir()
            for applet in subprocess.check_output([busybox, "--list"], text=True).split():
                (root / "bin" / applet).symlink_to(_TOOL)
        self._env |= env
        steps = ["ip link set lo up", f"mount -t proc proc {root}/proc"]
        devices = {f"/dev/{name}": Path("/dev", name) for name in ("null", "zero", "urandom", "pts")}
        for inside, source in (read_only | devices | mounts).items():
            (target := root / inside[1:]).parent.mkdir(parents=True, exist_ok=True)
            target.mkdir(exist_ok=True) if source.is_dir() else target.touch()
            steps.append(shlex.join(["mount", "-o", "bind", str(source), str(target)]))
            steps += [f"mount -o remount,bind,ro {target}"] * (inside in read_only or inside in unwritable)
        steps.append(f"exec chroot {root} {_TOOL} sh -c 'echo; while read _; do :; done'")  # it ends with the tests
        namespaces = ["unshare", "--mount", "--net", "--pid", "--fork", "--kill-child"]
        self._holder = subprocess.Popen([*namespaces, busybox, "sh", "-ec", "\n".join(steps)], stdin=-1, stdout=-1)
        assert self._holder.stdout.readline() == b"\n", "the sandbox could not be made"
        self._pid = psutil.Process(self._holder.pid).children()[0].pid

    async def start(self, command, folder="/", tty=False):
        """A process in a session of its own, as runc starts it."""
        if self._lacks(command[0]):
            raise NoSuchProgram(command[0])
        (uid, gid), terminal, ends = self._ids, None, (subprocess.PIPE,) * 3
        if tty:
            terminal, inner = pty.openpty()
            ends = (inner,) * 3
        entering = ["/usr/bin/nsenter", f"-t{self._pid}", "-m", "-n", "-p", "-r", "-w", f"-S{uid}", f"-G{gid}"]
        session = [_TOOL, "setsid", *["-c"] * tty, _TOOL, "sh", "-c", 'cd "$0" && exec "$@"', folder]
        process = await asyncio.create_subprocess_exec(
            *entering, *session, *command, stdin=ends[0], stdout=ends[1], stderr=ends[2], env=self._env, umask=0o022
        )
        if tty:
            os.close(inner)
        return Started(process, terminal)

    async def run_main(self, command, folder, tty):
        """Its exit code. All else in the container ends with it."""
        self.main = await self.start(command, folder, tty)
        keeping = asyncio.gather(*(self._keep_log(output) for output in (await self.main.outputs()).values()))
        while self.main.process.returncode is None:  # `wait` would also wait for what it has left in the background
            await asyncio.wait([keeping], timeout=0.2)
            if keeping.done():
                await self.main.process.wait()
        self.close()
        await keeping
        code = await self.main.exit_code()
        self.is_running = False
        self.changed.set()
        return code

    def _lacks(self, program):
        return program.startswith("/") and not os.path.lexists(f"/proc/{self._pid}/root{program}")

    def terminate(self):
        with contextlib.suppress(psutil.Error, AttributeError):
            for child in psutil.Process(self.main.process.pid).children():
                child.send_signal(signal.SIGTERM)

    def close(self):
        self._holder.kill()
        self._holder.communicate()

    def new_socket(self):
        def make():
            enter_network(f"/proc/{self._pid}/ns/net")
            return socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK)

        with ThreadPoolExecutor(1) as own_thread:
            return own_thread.submit(make).result()

    async def _keep_log(self, output):
        rest = b""
        while data := await read(output):
            *lines, rest = (rest + data).split(b"\n")
            pieces = [line + b"\n" for line in lines]
            if len(rest) >= _LINE_BYTES:
                pieces, rest = [*pieces, rest], b""
            self.log += [(time.time_ns(), piece) for piece in pieces]
            self.changed.set()
        self.log += [(time.time_ns(), rest)] * bool(rest)


class Started:
    def __init__(self, process, terminal):
        self.process, self._terminal = process, terminal

    async def outputs(self):
        if self._terminal is None:
            return {"stdout": self.process.stdout, "stderr": self.process.stderr}
        reader, file = asyncio.StreamReader(), os.fdopen(self._terminal, "rb", 0)
        self._reading, _ = await asyncio.get_running_loop().connect_read_pipe(lambda: _Terminal(reader), file)
        return {"stdout": reader}

    async def write(self, data, last):
        with contextlib.suppress(OSError):
            if self._terminal is None:
                self.process.stdin.write(data)
                await self.process.stdin.drain()
                last and self.process.stdin.close()
            elif not self._reading.is_closing():
                os.write(self._terminal, data)

    def resize(self, rows, columns):
        if not self._reading.is_closing():
            fcntl.ioctl(self._terminal, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    async def exit_code(self):
        code = await self.process.wait()
        if self.process.stdin:
            self.process.stdin.close()
            with contextlib.suppress(OSError):  # or asyncio would log that nobody has heard of a broken pipe
                await self.process.stdin.wait_closed()
        return 128 - code if code < 0 else code


class _Terminal(asyncio.StreamReaderProtocol):
    def connection_lost(self, _):
        super().connection_lost(None)  # a terminal ends with EIO, which would drop what is yet to be read


def _unpacked_jupyter():
    folder = (archive := jupyter._archive()).with_suffix("")
    with FileLock(CACHE / "jupyter.lock"):
        if not folder.exists():
            subprocess.run(["tar", "-C", work := tempfile.mkdtemp(dir=CACHE), "-xf", archive], check=True)
            Path(work).rename(folder)
    return folder


async def read(stream):
    with contextlib.suppress(OSError):
        return await stream.read(32 * 1024)
    return b""
