"""A roll-up is one server's samples over a period. It holds sums and counts, since means could not be added up."""

import struct
from collections import defaultdict
from collections.abc import Collection
from itertools import chain
from operator import add

from gpuyard.hub.history.samples import SAMPLE, Figures, Moment, known
from gpuyard.hub.turns import in_turns

_ENTRY = struct.Struct("<I4f4H")  # a key, the sum of each figure, and how many samples knew it
_MAX_COUNT = 2**16 - 1  # over twice the samples of a day


def roll_up(moments: Collection[Moment]) -> dict[str, bytes]:
    """By server."""
    ids = dict.fromkeys(chain.from_iterable(moments))
    return {id_: _of_samples(b"".join([each[id_] for each in moments if id_ in each])) for id_ in in_turns(ids)}


def merged(first: bytes, second: bytes) -> bytes:
    entries = {entry[0]: entry[1:] for entry in _ENTRY.iter_unpack(first)}
    for key, *numbers in _ENTRY.iter_unpack(second):
        together = tuple(map(add, entries[key], numbers)) if key in entries else tuple(numbers)
        if max(together[4:]) <= _MAX_COUNT:  # only a clock that keeps going back fills a day up
            entries[key] = together
    return b"".join([_ENTRY.pack(key, *numbers) for key, numbers in entries.items()])


def means_in(rollup: bytes, key: int) -> Figures:
    for entry in _ENTRY.iter_unpack(rollup):
        if entry[0] == key:
            pairs = zip(entry[1:5], entry[5:], strict=True)
            return Figures(*(total / count if count else None for total, count in pairs))
    return Figures()


def _of_samples(packed: bytes) -> bytes:
    by_key: defaultdict[int, list[tuple[float, ...]]] = defaultdict(list)
    for sample in SAMPLE.iter_unpack(packed):
        by_key[sample[0]].append(sample)
    entries = []
    for key, samples in by_key.items():
        _, *columns = zip(*samples, strict=True)
        figures = [known(column) for column in columns]
        entries.append(_ENTRY.pack(key, *map(sum, figures), *map(len, figures)))
    return b"".join(entries)
