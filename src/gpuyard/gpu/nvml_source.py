"""All GPUs, read through NVML with a thread and a deadline for each."""

import re
from datetime import UTC, datetime

from gpuyard.gpu.binding import Asker, Nvml, cuda_version, require
from gpuyard.gpu.errors import NO_GPU, NoDriver
from gpuyard.gpu.health import Sample
from gpuyard.gpu.nvml_gpu import NvmlGpu
from gpuyard.gpu.reading import GpuReading
from gpuyard.gpu.workers import GPU_DEADLINE_S, Workers


class NvmlSource:
    """Making one initialises NVML, which can hang."""

    def __init__(self, nvml: Nvml, workers: Workers) -> None:
        require(nvml, nvml.nvmlInit)
        ask = Asker(nvml)
        self._nvml, self._workers = nvml, workers
        self._driver, self._cuda = ask(nvml.nvmlSystemGetDriverVersion), cuda_version(ask)
        self._gpus: list[NvmlGpu] = []
        version = tuple(int(part) for part in re.findall(r"\d+", self._driver or ""))
        garbles_processes = (535, 43) <= version < (535, 86)  # their entries have another size than the binding's
        # Drivers before 510 lack this call.
        self.trusted = not garbles_processes and hasattr(nvml.nvmlLib, "nvmlDeviceGetComputeRunningProcesses_v3")

    def sample(self) -> list[Sample]:
        count = self._workers.call(lambda: require(self._nvml, self._nvml.nvmlDeviceGetCount), GPU_DEADLINE_S)
        if count != len(self._gpus):  # the indices have shifted
            self._gpus = [self._gpu(index) for index in range(count)]
        if not count:
            raise NoDriver(NO_GPU)
        looks = self._workers.gather({index: gpu.look for index, gpu in enumerate(self._gpus)}, GPU_DEADLINE_S)
        return [gpu.finish(looks.get(index)) for index, gpu in enumerate(self._gpus)]

    def _gpu(self, index: int) -> NvmlGpu:
        identity = GpuReading(index=index, sampled_at=datetime.now(UTC), driver=self._driver, cuda=self._cuda)
        return NvmlGpu(self._nvml, identity, trust_processes=self.trusted)
