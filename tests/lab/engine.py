"""A private Docker Engine in a network namespace of its own."""

import contextlib
import io
import json
import os
import shutil
import socket
import tarfile
import tempfile
from pathlib import Path

from tests.lab.network import Namespace
from tests.lab.packages import unpacked_docker
from tests.lab.process import Process, run
from tests.lab.requirements import UNDER_TEST, need_programs, need_root

BUSYBOX = "lab/busybox:1"
# Each container's start runs several Go programs for a moment, and their collectors and idle threads cost the most.
_GO = {"GOGC": "400", "GOMAXPROCS": "1"} if UNDER_TEST else {}


class Engine:
    """Starts with the image BUSYBOX. Its socket answers from anywhere; its containers only in `namespace`.

    With `nvidia_hook`, a stand-in for NVIDIA's hook lets GPU requests start: the main process gets
    NVIDIA_VISIBLE_DEVICES and no device.
    """

    def __init__(self, *, live_restore=False, nvidia_hook=True):
        need_root("run a private Docker Engine")
        need_programs("iptables")
        self._packages = unpacked_docker()
        self._live_restore = live_restore
        with contextlib.ExitStack() as undo:
            self.namespace = undo.enter_context(Namespace())
            self.name = self.namespace.name
            # Not under tmp_path: a Unix socket's path holds at most 107 bytes.
            self.folder = Path(tempfile.mkdtemp(prefix=f"{self.name}-", dir="/tmp"))
            undo.callback(self._remove_traces)
            self.docker_host = f"unix://{self.folder}/docker.sock"
            self._write_programs(nvidia_hook)
            self.start()
            undo.callback(self.stop)
            undo.callback(self._remove_containers)
            self.make_image(BUSYBOX)
            self._undo = undo.pop_all()

    def wrap(self, argv):
        """The command line that runs `argv` in the engine's namespace, with DOCKER_HOST set."""
        return self.namespace.wrap(["env", f"DOCKER_HOST={self.docker_host}", *argv])

    def docker(self, *args, input=None):
        """Run the docker command against this engine, and return its output."""
        client = self._packages / "usr/bin/docker"
        return run(client, "--config", self.folder / "client", "-H", self.docker_host, *args, input=input, env=_GO)

    def inspect(self, name):
        return json.loads(self.docker("inspect", name))[0]

    def make_image(self, tag, files=None, changes=()):
        """The id of a new image: busybox and `files` (path -> text or bytes). `changes` are Dockerfile lines."""
        busybox = next(self._packages.glob("**/bin/busybox"))
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            tar.add(busybox, "bin/busybox")
            _add(tar, "tmp", type=tarfile.DIRTYPE, mode=0o1777)
            for applet in sorted(set(run(busybox, "--list").split()) - {"busybox"}):
                _add(tar, f"bin/{applet}", type=tarfile.SYMTYPE, linkname="busybox")
            # The tag gives each image a layer of its own, so that deleting one frees space.
            for path, content in {"lab-image": tag, **(files or {})}.items():
                _add(tar, path.lstrip("/"), content.encode() if isinstance(content, str) else content, mode=0o755)
        options = [f"--change={line}" for line in ['CMD ["sh"]', *changes]]
        return self.docker("import", *options, "-", tag, input=archive.getvalue())

    def start(self):
        folders = [self.folder / "bin", self._packages / "usr/sbin", self._packages / "usr/bin", os.environ["PATH"]]
        argv = [
            "dockerd",
            f"--host={self.docker_host}",
            f"--config-file={self.folder}/daemon.json",
            f"--data-root={self.folder}/data",
            f"--exec-root={self.folder}/exec",
            f"--pidfile={self.folder}/pid",
            f"--cgroup-parent={self.name}",  # relative, which keeps containers below the caller's cgroup
            "--exec-opt=native.cgroupdriver=cgroupfs",
            f"--live-restore={self._live_restore}",
            "--shutdown-timeout=1",
        ]
        path = os.pathsep.join(map(str, folders))
        env = _GO | {"PATH": path, "TZ": "Asia/Kolkata"}  # up to Engine 23, a log's stamps are in the server's zone
        self.daemon = Process(self.namespace.wrap(argv), self.folder / "dockerd.log", env=env)
        try:
            self.daemon.wait_until(self._answers, "the engine to answer", timeout_s=60)
        except AssertionError:
            self.stop()
            raise

    def stop(self):
        """Stop the daemon. Its containers go on only with `live_restore`."""
        self.daemon.stop()

    def restart(self):
        self.stop()
        self.start()

    def close(self):
        self._undo.close()

    def _answers(self):
        with socket.socket(socket.AF_UNIX) as probe, contextlib.suppress(OSError):
            probe.settimeout(1)
            probe.connect(f"{self.folder}/docker.sock")
            probe.sendall(b"GET /_ping HTTP/1.0\r\n\r\n")
            return b" 200 " in probe.recv(64)
        return False

    def _write_programs(self, nvidia_hook):
        programs = self.folder / "bin"
        programs.mkdir()
        (programs / "docker-init").symlink_to(self._packages / "usr/bin/tini-static")
        if nvidia_hook:
            (programs / "nvidia-container-runtime-hook").write_text("#!/bin/sh\ncat >/dev/null\n")
            (programs / "nvidia-container-runtime-hook").chmod(0o755)
        # Engine 20 would otherwise write its key to /etc/docker. Later ones refuse the setting.
        is_20 = "version 20." in run(next(self._packages.glob("usr/*bin/dockerd")), "--version")
        settings = {"deprecated-key-path": f"{self.folder}/key.json"} if is_20 else {}
        (self.folder / "daemon.json").write_text(json.dumps(settings))

    def _remove_containers(self):
        if not self.daemon.running:
            self.start()

        def none_left():
            if containers := self.docker("ps", "--all", "--quiet").split():
                with contextlib.suppress(AssertionError):  # it refuses one whose removal an agent has begun
                    self.docker("rm", "--force", *containers)
            return not containers

        self.daemon.wait_until(none_left, "the containers to be removed", timeout_s=60)

    def _remove_traces(self):
        mounts = [line.split()[1] for line in Path("/proc/self/mounts").read_text().splitlines()]
        for mount in reversed(mounts):
            if Path(mount).is_relative_to(self.folder):
                run("umount", "--lazy", mount)
        shutil.rmtree(self.folder)
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, own = line.split(":", 2)
            hierarchy = Path("/sys/fs/cgroup", controllers.removeprefix("name=") or "unified")
            for parent in (hierarchy / own.lstrip("/"), hierarchy):
                for cgroup, _, _ in os.walk(parent / self.name, topdown=False):
                    with contextlib.suppress(OSError):
                        Path(cgroup).rmdir()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def _add(tar, name, content=b"", **attributes):
    entry = tarfile.TarInfo(name)
    entry.size = len(content)
    for attribute, value in attributes.items():
        setattr(entry, attribute, value)
    tar.addfile(entry, io.BytesIO(content))
