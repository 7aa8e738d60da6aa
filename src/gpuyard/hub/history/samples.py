"""One moment of the fleet, packed: Python objects for the last minutes of 8,000 GPUs would take hundreds of MiB."""

import struct
import zlib
from array import array
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from math import isnan, nan
from typing import NamedTuple

from gpuyard.gpu.reading import GpuReading
from gpuyard.hub.turns import in_turns

FLEET = ""  # stands where a server's id would
WHOLE = 0  # stands where a GPU's key would, for all the GPUs together
SAMPLE = struct.Struct("<I3ef")  # a key and its Figures, with NaN for unknown
_WORDS = SAMPLE.size // 2
_MAX_FIGURE = 60_000  # no GPU gives more, and a half-precision float holds little more


class Figures(NamedTuple):
    gpu_percent: float | None = None
    memory_percent: float | None = None
    temperature_c: float | None = None
    power_w: float | None = None


class Moment(Mapping[str, bytes]):
    """A server's id -> its samples. They are kept in columns, so that moments share those that are alike: the keys."""

    def __init__(self, samples: Mapping[str, bytes], before: "Moment | None" = None) -> None:
        places = {server_id: place for place, server_id in enumerate(samples)}
        self._places: dict[str, int] = before._places if before and before._places == places else places
        starts = array("I", accumulate((len(each) // SAMPLE.size for each in samples.values()), initial=0))
        self._starts: array[int] = before._starts if before and before._starts == starts else starts
        words = array("H", b"".join(samples.values()))
        columns = [words[number::_WORDS] for number in range(_WORDS)]
        old = before._columns if before else columns
        self._columns: list[array[int]] = [was if was == new else new for was, new in zip(old, columns, strict=True)]

    def __getitem__(self, server_id: str) -> bytes:
        place = self._places[server_id]
        start, end = self._starts[place : place + 2]
        words = array("H", bytes((end - start) * SAMPLE.size))
        for number, column in enumerate(self._columns):
            words[number::_WORDS] = column[start:end]
        return words.tobytes()

    def __contains__(self, server_id: object) -> bool:
        return server_id in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


def key_of(uuid: str | None) -> int:
    """It has only to tell one server's GPUs apart, and is a tenth of the UUID's length."""
    return zlib.crc32(uuid.encode()) if uuid else WHOLE


def moment_of(servers: Mapping[str, Sequence[GpuReading]], before: Moment | None = None) -> Moment:
    moment: dict[str, bytes] = {}
    fleet: list[tuple[float, ...]] = []
    for server_id, gpus in in_turns(servers.items()):
        rows = {key_of(gpu.uuid): _row(gpu) for gpu in gpus if gpu.uuid}
        if rows:
            own = list(rows.values())
            fleet += own
            moment[server_id] = _together(own) + b"".join([SAMPLE.pack(key, *row) for key, row in rows.items()])
    if fleet:
        moment[FLEET] = _together(fleet)
    return Moment(moment, before)


def figures_in(samples: bytes, key: int) -> Figures:
    for found, *figures in SAMPLE.iter_unpack(samples):
        if found == key:
            return Figures(*(figure if figure == figure else None for figure in figures))
    return Figures()


def known(figures: Sequence[float]) -> Sequence[float]:
    return [figure for figure in figures if not isnan(figure)] if isnan(sum(figures)) else figures


def _row(gpu: GpuReading) -> tuple[float, ...]:
    use, memory, temperature, power = gpu.gpu_percent, gpu.memory_percent, gpu.temperature_c, gpu.power_w
    return (  # a loop would take three times as long, for each GPU of the fleet
        nan if use is None or abs(use) >= _MAX_FIGURE else use,
        nan if memory is None or abs(memory) >= _MAX_FIGURE else memory,
        nan if temperature is None or abs(temperature) >= _MAX_FIGURE else temperature,
        nan if power is None or abs(power) >= _MAX_FIGURE else power,
    )


def _together(rows: Sequence[tuple[float, ...]]) -> bytes:
    """Mean use and memory, the hottest GPU, and the sum of power."""
    use, memory, temperature, power = map(known, zip(*rows, strict=True))
    return SAMPLE.pack(WHOLE, _mean(use), _mean(memory), max(temperature, default=nan), sum(power) if power else nan)


def _mean(figures: Sequence[float]) -> float:
    return sum(figures) / len(figures) if figures else nan
