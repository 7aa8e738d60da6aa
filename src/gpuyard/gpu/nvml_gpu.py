"""One GPU, read through NVML. Every call here can hang, so all of them run on that GPU's own thread."""

import time
from collections import deque
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from gpuyard.gpu.binding import Asker, Handle, Nvml, memory, while_offered, whole_mib
from gpuyard.gpu.errors import DriverMismatch
from gpuyard.gpu.health import FORBIDDEN, LOST, UNRESPONSIVE, Recovery, Sample, Signs, blank
from gpuyard.gpu.processes import described
from gpuyard.gpu.reading import DISPLAY_BOARDS, GpuProcess, GpuReading, Throttle

if TYPE_CHECKING:
    from gpuyard.gpu.mig import MigGpu

SLOW_FIGURES_S = 1.9  # every other look, at one look a second
MAX_XIDS_A_LOOK = 256
_RECOVERIES: dict[int, Recovery] = {1: "reset", 2: "reboot", 3: "drain", 4: "reset", 6: "reset", 7: "reboot"}
_THROTTLE_BITS: dict[Throttle, int] = {"thermal": 0x20 | 0x40, "power": 0x04 | 0x80}  # by software, by hardware


class NvmlGpu:
    def __init__(self, nvml: Nvml, identity: GpuReading, *, trust_processes: bool) -> None:
        self._nvml, self._identity, self._trust_processes = nvml, identity, trust_processes
        self._handle: Handle = None
        self._events: Handle = None
        self._xids: deque[int] = deque(maxlen=MAX_XIDS_A_LOOK)
        self._mig: MigGpu | None = None
        self._signs = Signs()
        self._signs_due = 0.0
        self._processes: dict[int, GpuProcess] = {}

    def finish(self, sample: Sample | None) -> Sample:
        """Makes no driver call. The Xids are kept apart from the look, so that a late look loses none."""
        sample = sample or Sample(blank(replace(self._identity, sampled_at=datetime.now(UTC)), UNRESPONSIVE))
        xids = tuple(self._xids.popleft() for _ in range(len(self._xids)))
        return Sample(sample.reading, replace(sample.signs, xids=xids)) if xids else sample

    def look(self) -> Sample:
        nvml, ask = self._nvml, Asker(self._nvml)
        if self._handle is None or self._identity.uuid is None:
            self._open(ask)
        gpu = replace(self._identity, sampled_at=datetime.now(UTC))
        if self._handle is not None:
            self._collect_xids()
            gpu = self._with_mig(ask, self._with_figures(ask, gpu))
            if time.monotonic() >= self._signs_due:
                self._signs, self._signs_due = self._read_signs(ask), time.monotonic() + SLOW_FIGURES_S
        if nvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH in ask.refusals:
            raise DriverMismatch
        if self._handle is None and ask.refusals <= {nvml.NVML_ERROR_NO_PERMISSION, nvml.NVML_ERROR_OPERATING_SYSTEM}:
            return Sample(replace(gpu, warnings=(FORBIDDEN,)))
        # Off the bus, many drivers answer "unknown error" to everything instead of "lost".
        silent = nvml.NVML_ERROR_UNKNOWN in ask.refusals and gpu.temperature_c is None and gpu.gpu_percent is None
        if self._handle is None or silent or nvml.NVML_ERROR_GPU_IS_LOST in ask.refusals:
            self._signs_due = 0
            return Sample(blank(gpu, LOST))
        if nvml.NVML_ERROR_RESET_REQUIRED in ask.refusals and not self._signs.recovery:
            self._signs = replace(self._signs, recovery="reset")
        return Sample(gpu, self._signs)

    def _open(self, ask: Asker) -> None:
        nvml = self._nvml
        handle = self._handle = ask(nvml.nvmlDeviceGetHandleByIndex, self._identity.index)
        if handle is None:
            return
        name = ask(nvml.nvmlDeviceGetName, handle)
        self._identity = replace(
            self._identity,
            name=name,
            allocatable=name not in DISPLAY_BOARDS,
            minor=ask(nvml.nvmlDeviceGetMinorNumber, handle),
            uuid=ask(nvml.nvmlDeviceGetUUID, handle),
        )

    def _registered(self) -> Handle:
        """None after a failure that may pass, which leaves the set unusable. The next look tries again."""
        nvml, ask = self._nvml, Asker(self._nvml)
        if (events := ask(nvml.nvmlEventSetCreate)) is not None:
            ask(nvml.nvmlDeviceRegisterEvents, self._handle, nvml.nvmlEventTypeXidCriticalError, events)
            if ask.refusals - {nvml.NVML_ERROR_NOT_SUPPORTED}:
                ask(nvml.nvmlEventSetFree, events)
                return None
        return events

    def _collect_xids(self) -> None:
        if self._events is None:
            self._events = self._registered()
        ask = Asker(self._nvml)  # of its own: a failed wait can be about any GPU
        for _ in range(0 if self._events is None else MAX_XIDS_A_LOOK):
            if (event := ask(self._nvml.nvmlEventSetWait_v2, self._events, 0)) is None:
                return
            self._xids.append(event.eventData)

    def _with_figures(self, ask: Asker, gpu: GpuReading) -> GpuReading:
        nvml, handle = self._nvml, self._handle
        use = ask(nvml.nvmlDeviceGetUtilizationRates, handle)
        reason_getters = nvml.nvmlDeviceGetCurrentClocksThrottleReasons, nvml.nvmlDeviceGetCurrentClocksEventReasons
        temperature_getters = nvml.nvmlDeviceGetTemperature, nvml.nvmlDeviceGetTemperatureV
        reasons = while_offered(ask, *reason_getters, handle) or 0
        if (sizes := memory(ask, handle)) and sizes.total:
            gpu = replace(
                gpu,
                memory_total_mib=whole_mib(sizes.total),
                memory_reserved_mib=whole_mib(getattr(sizes, "reserved", None)),
                memory_used_mib=whole_mib(sizes.used),
            )
        return replace(
            gpu,
            gpu_percent=use.gpu if use else None,
            encoder_percent=_first(ask(nvml.nvmlDeviceGetEncoderUtilization, handle)),
            decoder_percent=_first(ask(nvml.nvmlDeviceGetDecoderUtilization, handle)),
            temperature_c=while_offered(ask, *temperature_getters, handle, nvml.NVML_TEMPERATURE_GPU),
            power_w=_watts(ask(nvml.nvmlDeviceGetPowerUsage, handle)),
            power_limit_w=_watts(ask(nvml.nvmlDeviceGetEnforcedPowerLimit, handle)),
            throttles=tuple(throttle for throttle, bits in _THROTTLE_BITS.items() if reasons & bits),
            processes=self._list_processes(ask) if self._trust_processes else None,
        )

    def _with_mig(self, ask: Asker, gpu: GpuReading) -> GpuReading:
        mode = ask(self._nvml.nvmlDeviceGetMigMode, self._handle)
        if mode is None:
            return gpu
        if not mode[0]:
            self._mig = None
        elif self._mig is None:
            from gpuyard.gpu.mig import MigGpu  # most servers never need it

            self._mig = MigGpu(self._nvml, self._handle)
        instances = self._mig.instances() if self._mig else ()
        return replace(gpu, mig_enabled=bool(mode[0]), mig_pending=bool(mode[1]), mig_instances=instances)

    def _read_signs(self, ask: Asker) -> Signs:
        nvml, handle = self._nvml, self._handle
        uncorrected = (nvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED, nvml.NVML_VOLATILE_ECC)
        rows = ask(nvml.nvmlDeviceGetRemappedRows, handle)
        action = _first(ask(nvml.nvmlDeviceGetFieldValues, handle, [nvml.NVML_FI_DEV_GET_GPU_RECOVERY_ACTION]))
        return Signs(
            ecc_uncorrectable=ask(nvml.nvmlDeviceGetTotalEccErrors, handle, *uncorrected),
            # Rows cannot be read while MIG instances exist, and making one mends nothing.
            remap_pending=bool(rows[2]) if rows else self._signs.remap_pending,
            remap_failed=bool(rows[3]) if rows else self._signs.remap_failed,
            retirement_pending=bool(ask(nvml.nvmlDeviceGetRetiredPagesPendingStatus, handle)),
            recovery=_RECOVERIES.get(action.value.uiVal) if action and not action.nvmlReturn else None,
            inforom_corrupt=nvml.NVML_ERROR_CORRUPTED_INFOROM in ask.refusals,
        )

    def _list_processes(self, ask: Asker) -> tuple[GpuProcess, ...] | None:
        nvml = self._nvml
        compute = self._listed(ask, nvml.nvmlDeviceGetComputeRunningProcesses_v3)
        if compute is None:
            return None
        lists = {
            "M": self._listed(ask, nvml.nvmlDeviceGetMPSComputeRunningProcesses_v3) or [],
            "C": compute,
            "G": self._listed(ask, nvml.nvmlDeviceGetGraphicsRunningProcesses_v3) or [],
        }
        by_pid: dict[int, dict[str, int | None]] = {}
        for kind, entries in lists.items():
            for entry in entries:
                by_pid.setdefault(entry.pid, {})[kind] = whole_mib(entry.usedGpuMemory)
        self._processes = {
            pid: replace(
                self._processes.get(pid)
                or described(GpuProcess(pid=pid, name=ask(nvml.nvmlSystemGetProcessName, pid))),
                type="+".join(kinds),
                # Each list gives the process's whole memory, so a sum would count it twice.
                used_memory_mib=max((mib for mib in kinds.values() if mib is not None), default=None),
            )
            for pid, kinds in sorted(by_pid.items())
        }
        return tuple(self._processes.values())

    def _listed(self, ask: Asker, getter: Any) -> Any:
        for _ in range(3):  # a list can outgrow its buffer between the binding's two calls
            ask.refusals.discard(self._nvml.NVML_ERROR_INSUFFICIENT_SIZE)
            entries = ask(getter, self._handle)
            if self._nvml.NVML_ERROR_INSUFFICIENT_SIZE not in ask.refusals:
                break
        return entries


def _first(values: Any) -> Any:
    return None if values is None else values[0]


def _watts(milliwatts: int | None) -> float | None:
    return None if milliwatts is None else round(milliwatts / 1000, 2)
