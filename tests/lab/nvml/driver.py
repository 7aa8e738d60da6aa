"""Installs the test driver in a folder, and changes what it reports."""

import os
import struct
from pathlib import Path
from uuid import uuid4

from tests.lab.nvml.boards import BOARDS
from tests.lab.nvml.build import compiled
from tests.lab.nvml.nvidia_smi import script

DRIVER_NOT_LOADED, VERSION_MISMATCH = 9, 18
MAX_GPUS = 16
MIG = struct.Struct("3i48i")  # `struct mig` in state.h
MIG_PROFILES = {0: "1g", 1: "2g", 2: "3g", 3: "4g", 4: "7g", 7: "1g+me", 9: "1g.double"}


class FakeDriver:
    """Give `env` to a process. A GPU is named by its index; `board` is one of BOARDS, or a list with one for each."""

    def __init__(self, folder, gpus=8, board="A100", driver="550.54.15", cuda=12040, mig=False):
        self.folder = Path(folder).absolute()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.library = self.folder / "libnvidia-ml.so.1"
        self.env = {"LD_LIBRARY_PATH": str(self.folder), "PATH": f"{self.folder}{os.pathsep}{os.environ['PATH']}"}
        boards = [board] * gpus if isinstance(board, str) else board
        self.uuids = [f"GPU-{uuid4()}" for _ in boards]
        self.minors = [(index + 2) % len(boards) for index in range(len(boards))][::-1]
        self._system = {"driver": driver, "cuda": cuda, "count": len(boards)}
        self._gpus = [
            BOARDS[name] | {"uuid": uuid, "minor": minor, "process": [], "xid": []}
            for name, uuid, minor in zip(boards, self.uuids, self.minors, strict=True)
        ]
        self._generation = 0
        (self.folder / "mig").write_bytes(MIG.pack(mig, mig, *[0] * 49) * MAX_GPUS)
        self._save()
        self.install()

    def set(self, gpu, **figures):
        """Change figures, by the keys in boards.py. With `gpu=None`: `driver`, `cuda` or `count`."""
        (self._system if gpu is None else self._gpus[gpu]).update(figures)
        self._save()

    def fail(self, gpu, function, code):
        """Make one C function return an NVML error code, or work again with 0."""
        self.set(gpu, **{function: code})

    def add_process(self, gpu, pid, memory_mib=1024, type="C", name=None):
        """Its memory also counts as used. With no name, the reader must find one in /proc."""
        self._system[f"process_name.{pid}"] = name
        self._gpus[gpu]["process"].append((pid, type, -1 if memory_mib is None else memory_mib))
        self.set(gpu, memory_used_mib=self._gpus[gpu]["memory_used_mib"] + (memory_mib or 0))

    def clear_processes(self, gpu):
        self.set(gpu, process=[], memory_used_mib=0)

    def join_by_nvlink(self, *gpus):
        """Each to each. Their places on the bus are `numa_node` and `pcie_root`, for `set`."""
        for gpu in gpus:
            self.set(gpu, nvlink_peers=self._gpus[gpu].get("nvlink_peers", 0) | sum(1 << each for each in gpus))

    def lose(self, gpu, lost=True):
        self.set(gpu, lost=int(lost))

    def hang(self, gpu, hung=True):
        """Every call on that GPU blocks. With `gpu=None`, so do the system's calls, initialising included."""
        self.set(gpu, hang=int(hung))

    def xid(self, gpu, xid):
        self.set(gpu, xid=[*self._gpus[gpu]["xid"], (xid,)])

    def mismatch(self):
        """As an upgrade does: the library's file is replaced, and only new sessions fail."""
        self.fail(None, "nvmlInitWithFlags", VERSION_MISMATCH)
        self.install()

    def unload(self):
        """The library is installed, and the kernel's driver is not running."""
        self.set(None, nvmlInitWithFlags=DRIVER_NOT_LOADED, nvmlDeviceGetCount_v2=DRIVER_NOT_LOADED)

    def remove_library(self):
        """Only nvidia-smi is left. A broken file stands in, or the loader would go on to a real library."""
        self._replace(self.library, b"")

    def uninstall(self):
        self.remove_library()
        (self.folder / "nvidia-smi").unlink()

    def install(self):
        old_driver = int(self._system["driver"].split(".")[0]) < 510
        self._replace(self.library, compiled(old_driver=old_driver).read_bytes())
        self._replace(self.folder / "nvidia-smi", f'#!/bin/sh\n. "{self.folder}/answers.sh"\n'.encode())

    def reboot(self, forgets_mig_mode=False):
        """Ends faults and processes. MIG instances vanish, and a pending mode takes effect, up to Ampere."""
        with (self.folder / "mig").open("r+b") as file:
            for gpu in range(len(self._gpus)):
                _, pending, serial, *_ = self._mig(gpu)
                mode = pending and not forgets_mig_mode
                file.write(MIG.pack(mode, mode, serial, *[0] * 48))
        for state in self._gpus:
            state.update(lost=0, hang=0, process=[], memory_used_mib=0)
        self.set(None, nvmlInitWithFlags=0, nvmlDeviceGetCount_v2=0, hang=0)

    def mig_enabled(self, gpu):
        return bool(self._mig(gpu)[0])

    def mig_instances(self, gpu):
        """First memory slice -> (kind of profile, compute slices in its compute instance, or 0)."""
        slots = self._mig(gpu)[3:]
        rows = [slots[at : at + 6] for at in range(0, len(slots), 6)]
        return {start: (MIG_PROFILES[kind], compute) for _, live, kind, start, compute, _ in rows if live}

    def _mig(self, gpu):
        return MIG.unpack_from((self.folder / "mig").read_bytes(), gpu * MIG.size)

    def _save(self):
        lines = []
        for gpu, state in enumerate([self._system, *self._gpus], start=-1):
            for key, value in state.items():
                if isinstance(value, list):
                    lines += [f"{gpu} {key}.{n} {' '.join(map(str, row))}\0" for n, row in enumerate(value)]
                elif value is not None:
                    lines.append(f"{gpu} {key} {value}\0")
        self._replace(self.folder / "answers.sh", os.fsencode(script(self._system, self._gpus)))
        self._replace(self.folder / "state", os.fsencode("".join(lines)))

    def _replace(self, path, content):
        new = path.with_name(f"{path.name}.new")
        new.write_bytes(content)
        new.chmod(0o755)
        self._generation += 1
        os.utime(new, (self._generation, self._generation))  # the clock is too coarse to tell two quick changes apart
        new.rename(path)
