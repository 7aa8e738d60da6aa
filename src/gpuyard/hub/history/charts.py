"""A chart's figures, at the finest step that is kept for the time asked for."""

from datetime import UTC, datetime
from typing import Literal

from pydantic import Field

from gpuyard.hub.api.fields import Answer
from gpuyard.hub.history.archive import DAY_S, DAYS, TIERS
from gpuyard.hub.history.recorder import RECENT_S, STEP_S, Recorder
from gpuyard.hub.history.rollups import means_in
from gpuyard.hub.history.samples import Figures, figures_in, key_of

Range = Literal["5m", "1h", "6h", "1d", "7d", "30d", "1y"]
LENGTHS_S: dict[Range, int] = {
    "5m": RECENT_S,
    "1h": 3600,
    "6h": 6 * 3600,
    "1d": DAY_S,
    "7d": 7 * DAY_S,
    "30d": 30 * DAY_S,
    "1y": 365 * DAY_S,
}
MAX_STEPS = 1440
_SHORTEST_S = 60


class History(Answer):
    """Item N of each list is the mean of the `step_s` seconds from `start + N * step_s`, or null where none is known.

    For a server or the fleet, use and memory are the GPUs' mean, temperature is the hottest's and power their sum.
    """

    start: datetime
    step_s: int
    gpu_percent: list[float | None]
    memory_percent: list[float | None]
    temperature_c: list[float | None]
    power_w: list[float | None]
    problem: str | None = Field(description="Why new figures are not being stored.")


def chart(
    recorder: Recorder, server_id: str, gpu_uuid: str | None, span: Range, now_s: float, until_s: float | None = None
) -> History:
    key, length_s = key_of(gpu_uuid), LENGTHS_S[span]
    if until_s is None and length_s <= RECENT_S:
        recent = recorder.recent
        end_s = max(recent, default=now_s)
        # Memory holds nothing from before the hub's start, which is not to be drawn as a gap.
        times_s = _steps(min(min(recent, default=end_s), end_s - _SHORTEST_S), end_s, STEP_S)
        points = [figures_in(recent[at_s].get(server_id, b"") if at_s in recent else b"", key) for at_s in times_s]
    else:
        end_s = min(now_s, now_s if until_s is None else until_s)
        start_s = end_s - length_s
        fitting = (tier for tier in TIERS if length_s <= MAX_STEPS * tier.step_s and now_s - start_s <= tier.kept_s)
        tier = next(fitting, DAYS)
        times_s = _steps(start_s, end_s, tier.step_s)
        rollups = recorder.archive.read(tier, server_id, times_s)
        points = [means_in(rollups.get(at_s, b""), key) for at_s in times_s]
    columns = {
        name: [None if figure is None else round(figure, 1) for figure in column]
        for name, column in zip(Figures._fields, zip(*points, strict=True), strict=True)
    }
    start = datetime.fromtimestamp(times_s.start, UTC)
    return History(start=start, step_s=times_s.step, problem=recorder.problem, **columns)


def _steps(start_s: float, end_s: float, step_s: int) -> range:
    return range(int(start_s // step_s * step_s), int(end_s) + 1, step_s)
