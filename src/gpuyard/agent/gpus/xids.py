"""The GPU edge on this machine. The driver tells of an Xid once, so those that outlast the agent are kept on disk."""

import asyncio
import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from msgspec import Struct
from msgspec.structs import replace

from gpuyard.agent import folder
from gpuyard.gpu.health import reset_command
from gpuyard.gpu.reading import GpuFault, GpuReading
from gpuyard.gpu.sampler import SamplerProcess
from gpuyard.gpu.tracker import Tracker


class _Note(Struct, frozen=True, kw_only=True):
    boot_id: str
    gpu_uuid: str
    xids: tuple[int, ...]


class RememberingSampler(SamplerProcess):
    """NVML shows no trace of a reset, so the command that resets a GPU also deletes its note."""

    def __init__(
        self, data: Path, boot_id: str, *, read_only: bool = False, env: Mapping[str, str] | None = None
    ) -> None:
        self._folder, self._boot_id, self._read_only = data.absolute() / "xids", boot_id, read_only
        self._noted: dict[str, tuple[int, ...]] = {}
        with suppress(OSError):
            for path in self._folder.glob("*.json"):
                with suppress(folder.FolderError):
                    if (note := folder.read(path, _Note)) and note.boot_id == boot_id:
                        self._noted[note.gpu_uuid] = note.xids
        super().__init__(env, Tracker(self._noted))

    async def read(self) -> list[GpuReading]:
        gpus = await super().read()
        lasting = self._tracker.lasting_xids()
        for uuid, xids in lasting.items():
            if xids != self._noted.get(uuid) and not self._read_only:
                with suppress(folder.FolderError):  # a full disk: the next reading tries again
                    note = _Note(boot_id=self._boot_id, gpu_uuid=uuid, xids=xids)
                    await asyncio.to_thread(folder.write, self._path(uuid), note)
                    self._noted[uuid] = xids
        return [self._with_clearing(gpu) if gpu.uuid in lasting else gpu for gpu in gpus]

    def _with_clearing(self, gpu: GpuReading) -> GpuReading:
        plain = reset_command(gpu)
        clearing = reset_command(gpu, then=f"sudo rm -f {shlex.quote(str(self._path(str(gpu.uuid))))}")

        def mended(fault: GpuFault) -> GpuFault:
            return replace(fault, command=clearing) if fault.command == plain else fault

        return replace(gpu, fault=gpu.fault and mended(gpu.fault), warnings=tuple(map(mended, gpu.warnings)))

    def _path(self, uuid: str) -> Path:
        return self._folder / f"{quote(uuid, safe='')}.json"
