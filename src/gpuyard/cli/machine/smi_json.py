"""What `gpuyard smi --json` prints."""

from msgspec import json

from gpuyard.gpu.reading import GpuReading
from gpuyard.gpu.statistics import statistics


def statistics_json(gpus: list[GpuReading], indent: int = 0) -> str:
    text = json.format(json.encode([statistics(gpu) for gpu in gpus]), indent=indent).decode()
    if text.isascii():
        return text
    from json import dumps, loads  # slower, but it escapes the C1 and bidirectional controls that a name can hold

    return dumps(loads(text), indent=indent or None)
