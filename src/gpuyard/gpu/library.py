"""The allocatable devices of this machine's GPUs, and changes to their MIG layout."""

import logging
from collections.abc import Callable, Iterable
from functools import partial
from typing import Self, TypeVar

from msgspec.structs import replace

from gpuyard.gpu.binding import Asker, Handle, Nvml, cuda_version, memory, require
from gpuyard.gpu.device import UNKNOWN_GPU, Device, MigDevice, WholeGpu
from gpuyard.gpu.errors import NO_GPU, GpuError, NoDriver
from gpuyard.gpu.mig import MigGpu, refusals_explained
from gpuyard.gpu.mig_profiles import placements, profiles
from gpuyard.gpu.reading import DISPLAY_BOARDS, ModeChange
from gpuyard.gpu.topology import Neighbours, read_topology
from gpuyard.gpu.workers import GPU_DEADLINE_S, START_DEADLINE_S, Workers

Result = TypeVar("Result")
log = logging.getLogger(__name__)

CHANGE_DEADLINE_S = 60  # a change of mode can reset the GPU
# NVML's constants, spelled as NVIDIA's Kubernetes tools spell them.
_BRANDS = {
    1: "Quadro", 2: "Tesla", 3: "NVS", 4: "Grid", 5: "GeForce", 6: "Titan", 7: "NvidiaVApps", 8: "NvidiaVPC",
    9: "NvidiaVCS", 10: "NvidiaVWS", 11: "NvidiaCloudGaming", 12: "QuadroRTX", 13: "NvidiaRTX", 14: "Nvidia",
    15: "GeForceRTX", 16: "TitanRTX",
}  # fmt: skip
_ARCHITECTURES = {
    2: "Kepler", 3: "Maxwell", 4: "Pascal", 5: "Volta", 6: "Turing", 7: "Ampere", 8: "Ada Lovelace", 9: "Hopper",
    10: "Blackwell", 13: "Rubin",
}  # fmt: skip


class DeviceLibrary:
    """Works through the NVML interface that it is given.

    with DeviceLibrary(pynvml) as library:
        devices = library.devices([0, 2])
    """

    def __init__(self, nvml: Nvml) -> None:
        self._nvml = nvml
        self._workers = Workers()

    def __enter__(self) -> Self:
        self.init()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()

    def init(self) -> None:
        try:
            self._workers.call(partial(require, self._nvml, self._nvml.nvmlInit), START_DEADLINE_S)
        except GpuError:
            self._workers.close()
            raise

    def shutdown(self) -> None:
        """Logs a failure and raises none, so that it never hides the error that led here."""
        try:
            self._workers.call(self._nvml.nvmlShutdown, timeout_s=1)
        except Exception as error:
            log.warning("NVML did not shut down: %s", error)
        self._workers.close()

    def devices(self, indices: Iterable[int] | None = None) -> dict[int, list[Device]]:
        """By GPU index: the whole GPU, then each MIG placement. A lost or hung GPU is listed with unknown facts."""
        count, unknown = self._workers.call(self._system, GPU_DEADLINE_S)
        wanted = list(range(count) if indices is None else indices)
        for index in wanted:
            if not 0 <= index < count:
                raise GpuError(f"There is no GPU with index {index}; this machine's go from 0 to {count - 1}.")
        gpus = {index: replace(unknown, index=index) for index in wanted}
        found = self._workers.gather({i: partial(self._devices, gpu) for i, gpu in gpus.items()}, GPU_DEADLINE_S)
        listed = {index: found.get(index, [Device(gpu=gpu)]) for index, gpu in gpus.items()}
        return {index: devices for index, devices in listed.items() if devices}

    def topology(self, uuids: Iterable[str]) -> dict[str, Neighbours]:
        def read() -> dict[str, Neighbours]:
            ask = Asker(self._nvml)
            handles = {uuid: ask(self._nvml.nvmlDeviceGetHandleByUUID, uuid) for uuid in uuids}
            return read_topology(ask, {uuid: handle for uuid, handle in handles.items() if handle is not None})

        return self._workers.call(read, START_DEADLINE_S)

    def set_mig_mode(self, uuid: str, enabled: bool) -> ModeChange:
        return self._change(uuid, f"turn MIG {'on' if enabled else 'off'}", lambda gpu: gpu.set_mode(enabled))

    def create_mig(self, uuid: str, profile: str, slice_start: int) -> str:
        """The MIG device's UUID. Asking again gives the same device."""
        return self._change(uuid, "make a MIG instance", lambda gpu: gpu.create(profile, slice_start))

    def destroy_mig(self, uuid: str, slice_start: int) -> None:
        """Does nothing where no instance starts at that memory slice."""
        self._change(uuid, "remove a MIG instance", lambda gpu: gpu.destroy(slice_start))

    def _change(self, uuid: str, action: str, change: Callable[[MigGpu], Result]) -> Result:
        def run() -> Result:
            with refusals_explained(self._nvml, f"{action} on {uuid[:96]}"):
                return change(MigGpu(self._nvml, self._nvml.nvmlDeviceGetHandleByUUID(uuid)))

        return self._workers.call(run, CHANGE_DEADLINE_S)

    def _system(self) -> tuple[int, WholeGpu]:
        ask = Asker(self._nvml)
        count = require(self._nvml, self._nvml.nvmlDeviceGetCount)
        if not count:
            raise NoDriver(NO_GPU)
        driver = ask(self._nvml.nvmlSystemGetDriverVersion)
        return count, replace(UNKNOWN_GPU, driver_version=driver, cuda_driver_version=cuda_version(ask))

    def _devices(self, unknown: WholeGpu) -> list[Device]:
        ask = Asker(self._nvml)
        handle = ask(self._nvml.nvmlDeviceGetHandleByIndex, unknown.index)
        gpu = unknown if handle is None else self._whole(ask, handle, unknown)
        if gpu.product_name in DISPLAY_BOARDS:
            return []
        if not gpu.mig_capable or gpu.uuid is None:
            return [Device(gpu=gpu)]
        parts = [
            Device(mig=MigDevice(parent=gpu.uuid, profile=name, profile_info=info, memory_slices=slices))
            for name, info in profiles(ask, handle).items()
            for slices in placements(ask, handle, info)
        ]
        return [Device(gpu=gpu), *parts]

    def _whole(self, ask: Asker, handle: Handle, unknown: WholeGpu) -> WholeGpu:
        nvml = self._nvml
        mig_mode = ask(nvml.nvmlDeviceGetMigMode, handle)
        mig_known = mig_mode or ask.refusals <= {nvml.NVML_ERROR_NOT_SUPPORTED, nvml.NVML_ERROR_FUNCTION_NOT_FOUND}
        sizes = memory(ask, handle)
        capability = ask(nvml.nvmlDeviceGetCudaComputeCapability, handle)
        return replace(
            unknown,
            minor=ask(nvml.nvmlDeviceGetMinorNumber, handle),
            uuid=ask(nvml.nvmlDeviceGetUUID, handle),
            memory_bytes=sizes.total if sizes and sizes.total else None,
            product_name=ask(nvml.nvmlDeviceGetName, handle),
            brand=_BRANDS.get(ask(nvml.nvmlDeviceGetBrand, handle)),
            architecture=_ARCHITECTURES.get(ask(nvml.nvmlDeviceGetArchitecture, handle)),
            cuda_compute_capability="{}.{}".format(*capability) if capability else None,
            mig_capable=bool(mig_mode) if mig_known else None,
            mig_enabled=bool(mig_mode and mig_mode[0]) if mig_known else None,
        )
