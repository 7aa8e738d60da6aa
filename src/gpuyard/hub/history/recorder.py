"""Keeps the last minutes in memory, and hands each finished minute to the archive."""

import logging
import threading
from collections import deque
from collections.abc import Mapping, Sequence

from gpuyard.gpu.reading import GpuReading
from gpuyard.hub.history.archive import MINUTES, Archive, HistoryUnavailable
from gpuyard.hub.history.rollups import roll_up
from gpuyard.hub.history.samples import Moment, moment_of

logger = logging.getLogger("gpuyard.hub")
STEP_S = 3
RECENT_S = 300
MAX_UNSAVED_MINUTES = 30


class Recorder:
    """One thread samples and another saves, so that a slow disk leaves no gap."""

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.problem: str | None = None
        self.recent: dict[int, Moment] = {}  # replaced whole, since other threads read it
        self._minute_s = 0
        self._minute: dict[int, Moment] = {}
        self._unsaved: deque[tuple[int, dict[str, bytes]]] = deque(maxlen=MAX_UNSAVED_MINUTES)
        self._sampling, self._saving = threading.Lock(), threading.Lock()

    def sample(self, now_s: float, servers: Mapping[str, Sequence[GpuReading]]) -> bool:
        """True if a minute has ended, and there is something to save."""
        at_s = int(now_s // STEP_S * STEP_S)
        minute_s = at_s - at_s % MINUTES.step_s
        ended = minute_s != self._minute_s
        if ended:
            self.end_minute()
        moment = moment_of(servers, next(reversed(self.recent.values()), None))
        with self._sampling:
            self._minute_s, self._minute[at_s] = minute_s, moment
            self.recent = {then_s: old for then_s, old in self.recent.items() if 0 < at_s - then_s <= RECENT_S} | {
                at_s: moment
            }
        return ended

    def end_minute(self) -> None:
        with self._sampling:
            if rollups := roll_up(self._minute.values()):
                self._unsaved.append((self._minute_s, rollups))
            self._minute = {}

    def save(self) -> None:
        with self._saving:
            while self._unsaved:
                minute = self._unsaved.popleft()
                try:
                    self.archive.add(*minute)
                except HistoryUnavailable as error:
                    self._unsaved.appendleft(minute)
                    if self.problem != str(error):
                        logger.warning("%s", error)
                    self.problem = str(error)
                    return
                self.problem = None
