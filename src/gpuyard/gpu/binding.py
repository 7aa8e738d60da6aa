"""The edge of NVML: starting it, and asking it things that it may refuse."""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeAlias

from gpuyard.gpu.errors import NO_GPU, DriverMismatch, GpuError, NoDriver

Nvml: TypeAlias = Any  # the `pynvml` module of nvidia-ml-py, which has no types, or an object like it
Handle: TypeAlias = Any
MIB = 1024 * 1024


def import_lean() -> Nvml:
    """The binding, for a process that does nothing else.

    It imports `ctypes.util` for a function that it never calls. That brings in `subprocess`, `tempfile` and
    `shutil`, which cost more than reading eight GPUs does, so the real module waits until the function is called.
    """

    def find_library(name: str) -> str | None:
        from ctypes import util

        return util.find_library(name)

    stand_in = ModuleType("ctypes.util")
    vars(stand_in).update(find_library=find_library)
    sys.modules.setdefault("ctypes.util", stand_in)
    try:
        import pynvml
    finally:
        if sys.modules["ctypes.util"] is stand_in:
            del sys.modules["ctypes.util"]
    return pynvml


def driver_error(nvml: Nvml, error: Any) -> GpuError:
    """What it means when a call fails that concerns no single GPU."""
    if error.value in (nvml.NVML_ERROR_LIBRARY_NOT_FOUND, nvml.NVML_ERROR_DRIVER_NOT_LOADED):
        return NoDriver()
    if error.value == nvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH:
        return DriverMismatch()
    if error.value == nvml.NVML_ERROR_GPU_NOT_FOUND:
        return NoDriver(NO_GPU)
    if error.value == nvml.NVML_ERROR_OPERATING_SYSTEM:
        return GpuError("A cgroup hides the GPUs from this process; run it outside any container or job that does.")
    if error.value == nvml.NVML_ERROR_NO_PERMISSION:
        return GpuError("This user may not open /dev/nvidiactl; run as root, or join the group that owns it.")
    return GpuError(f'The NVIDIA driver answers "{error}"; look for the cause with `sudo dmesg`, or reboot.')


def require(nvml: Nvml, function: Callable[[], Any]) -> Any:
    try:
        return function()
    except nvml.NVMLError as error:
        raise driver_error(nvml, error) from error


class Asker:
    """Calls getters. A refusal gives None and its code is kept, since any getter can be the first to see a fault."""

    def __init__(self, nvml: Nvml) -> None:
        self.nvml = nvml
        self.refusals: set[int] = set()

    def __call__(self, getter: Callable[..., Any], *args: object) -> Any:
        try:
            return getter(*args)
        except self.nvml.NVMLError as error:
            self.refusals.add(error.value)
        except UnicodeDecodeError as error:  # the binding decodes strictly, and a process can have any name
            return error.object.decode(errors="replace")
        return None


def while_offered(ask: Asker, deprecated: Callable[..., Any], successor: Callable[..., Any], *args: object) -> Any:
    """Older drivers lack the successor, and NVML 13 marks the other for removal."""
    value = ask(deprecated, *args)
    if value is None and ask.refusals & {ask.nvml.NVML_ERROR_FUNCTION_NOT_FOUND, ask.nvml.NVML_ERROR_DEPRECATED}:
        return ask(successor, *args)
    return value


def memory(ask: Asker, handle: Handle) -> Any:
    """Version 1 has no `reserved`, and counts that part as used."""
    getter = ask.nvml.nvmlDeviceGetMemoryInfo
    return ask(getter, handle, ask.nvml.nvmlMemory_v2) or ask(getter, handle)


def cuda_version(ask: Asker) -> str | None:
    version = ask(ask.nvml.nvmlSystemGetCudaDriverVersion)
    return f"{version // 1000}.{version % 1000 // 10}" if version else None


def whole_mib(size_bytes: int | None) -> int | None:
    return None if size_bytes is None else size_bytes // MIB
