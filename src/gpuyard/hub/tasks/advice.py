"""What a finished task should ask for next time, from what it used."""

import math
from collections.abc import Callable, Iterator, Sequence

from gpuyard.hub.tasks.schemas import Advice, Run
from gpuyard.hub.workloads.tables import Wish
from gpuyard.protocol.workloads import TIME_LIMIT
from gpuyard.shared.quantities import rough_span

HEADROOM = 1.25
SHORTEST_JUDGED_S = 10  # of a shorter run there are too few samples
SHARE_BELOW_PERCENT = 30
_GIB = 1024


def advise(wish: Wish, runs: Sequence[Run], reason_code: str | None, succeeded: bool) -> list[Advice]:
    took_s = _took_s(runs)
    if not succeeded:
        return list(_after_failure(wish, runs, reason_code)) if runs else []
    if took_s < SHORTEST_JUDGED_S:
        return []
    return [*_gpus(wish, runs), *_host(runs), *_time(wish, took_s)]


def why_none(runs: Sequence[Run]) -> str:
    """For a task that succeeded."""
    if _took_s(runs) < SHORTEST_JUDGED_S:
        return f"It ran for under {SHORTEST_JUDGED_S} s, which is too short to tell what to ask for next time."
    return "Nothing that was measured calls for another request next time."


def _took_s(runs: Sequence[Run]) -> float:
    return max(((r.ended_at - r.started_at).total_seconds() for r in runs if r.ended_at and r.started_at), default=0)


def _after_failure(wish: Wish, runs: Sequence[Run], code: str | None) -> Iterator[Advice]:
    given = runs[0].given
    if code == TIME_LIMIT and wish.time_limit_s:
        limit_s = 2 * wish.time_limit_s
        text = f"It needs longer. Try a limit of {rough_span(limit_s)}."
        yield Advice(field="time_limit_s", value=limit_s, text=text)
    if code in ("out-of-memory", "out-of-shared-memory") and given and given.memory_mib:
        more = _whole_gib(2 * given.memory_mib)
        yield Advice(field="memory_mib", value=more, text=f"It needs more memory. Try {_size(more)}.")
    if code in ("out-of-gpu-memory", "share-exceeded") and (wish.gpu_share or wish.gpu_memory_mib or wish.mig_profile):
        yield Advice(field="gpus", value=1, text="Its part of a GPU was too small. Try a whole one.")


def _gpus(wish: Wish, runs: Sequence[Run]) -> Iterator[Advice]:
    busy = _most(runs, lambda run: run.used.busy_gpus if run.used else None)
    peak_mib = _most(runs, lambda run: run.used.peak.gpu_memory_mib if run.used else None)
    percent = _most(runs, lambda run: run.used.mean.gpu_percent if run.used else None)
    given_mib = _most(runs, lambda run: run.given.gpu_memory_mib if run.given else None)
    if wish.gpus and busy == 0 and peak_mib == 0:
        yield Advice(field="gpus", value=0, text="It never used a GPU. Ask for none.")
    elif busy and busy < wish.gpus:
        yield Advice(field="gpus", value=busy, text=f"It used {busy:g} of its {wish.gpus} GPUs. Ask for {busy:g}.")
    elif wish.gpus == 1 and peak_mib and given_mib and (percent or 0) < SHARE_BELOW_PERCENT:
        enough = _whole_gib(peak_mib * HEADROOM)
        if enough <= given_mib / 2:
            used = f"{_size(peak_mib)} of {_size(given_mib)}"
            text = f"It used at most {used} of GPU memory. A share of {_size(enough)} would do."
            yield Advice(field="gpu_memory_mib", value=enough, text=text)


def _host(runs: Sequence[Run]) -> Iterator[Advice]:
    cpus = _most(runs, lambda run: run.used.mean.cpus if run.used else None)
    peak_cpus = _most(runs, lambda run: run.used.peak.cpus if run.used else None)
    given_cpus = _most(runs, lambda run: run.given.cpus if run.given else None)
    if cpus is not None and peak_cpus is not None and given_cpus:
        if cpus >= 0.9 * given_cpus:
            more = math.ceil(2 * given_cpus)
            yield Advice(field="cpus", value=more, text=f"It was held back by its {given_cpus:g} CPUs. Try {more}.")
        elif (enough := max(1, math.ceil(peak_cpus * HEADROOM))) <= given_cpus / 2:
            text = f"It used at most {peak_cpus:.1f} of {given_cpus:g} CPUs. {enough} would do."
            yield Advice(field="cpus", value=enough, text=text)
    peak_mib = _most(runs, lambda run: run.used.peak.memory_mib if run.used else None)
    given_mib = _most(runs, lambda run: run.given.memory_mib if run.given else None)
    if peak_mib and given_mib:
        enough = _whole_gib(peak_mib * HEADROOM)
        if not given_mib / 2 < enough < given_mib + _GIB:
            text = f"It used at most {_size(peak_mib)} of {_size(given_mib)} of memory. Ask for {_size(enough)}."
            yield Advice(field="memory_mib", value=enough, text=text)


def _time(wish: Wish, took_s: float) -> Iterator[Advice]:
    enough_s = math.ceil(1.5 * took_s / 300) * 300
    if wish.time_limit_s is None or wish.time_limit_s > 2 * enough_s:
        took, enough = rough_span(took_s), rough_span(enough_s)
        text = f"It took {took}. With a limit of {enough} it can fill gaps, and start sooner."
        yield Advice(field="time_limit_s", value=enough_s, text=text)


def _most(runs: Sequence[Run], figure_of: Callable[[Run], float | None]) -> float | None:
    """Unknown for one member is unknown for all."""
    known = [figure for figure in map(figure_of, runs) if figure is not None]
    return max(known) if known and len(known) == len(runs) else None


def _whole_gib(mib: float) -> int:
    return math.ceil(mib / _GIB) * _GIB


def _size(mib: float) -> str:
    return f"{round(mib / _GIB, 1):g} GiB" if mib >= _GIB else f"{mib:.0f} MiB"
