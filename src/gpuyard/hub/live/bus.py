"""Tells whoever waits on a topic that it has changed. It carries no data: a watcher reads the present state."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from gpuyard.hub.store.base import Topic


class Watch:
    def __init__(self) -> None:
        self._event = asyncio.Event()
        self._changed: set[Topic] = set()

    def notice(self, topic: Topic) -> None:
        self._changed.add(topic)
        self._event.set()

    async def wait(self, at_most_s: float | None = None) -> set[Topic]:
        """Every topic that changed since the last call, each once; none if the time runs out first."""
        with suppress(TimeoutError):
            async with asyncio.timeout(at_most_s):
                await self._event.wait()
        self._event.clear()
        changed, self._changed = self._changed, set()
        return changed


class Bus:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._watches: defaultdict[Topic, set[Watch]] = defaultdict(set)

    def publish(self, topics: Iterable[Topic]) -> None:
        """From any thread."""
        self._loop.call_soon_threadsafe(self._deliver, topics)

    @contextmanager
    def watching(self, *topics: Topic) -> Iterator[Watch]:
        watch = Watch()
        for topic in topics:
            self._watches[topic].add(watch)
        try:
            yield watch
        finally:
            for topic in topics:
                self._watches[topic].discard(watch)
                if not self._watches[topic]:
                    del self._watches[topic]

    def _deliver(self, topics: Iterable[Topic]) -> None:
        for topic in topics:
            for watch in self._watches.get(topic, ()):
                watch.notice(topic)
