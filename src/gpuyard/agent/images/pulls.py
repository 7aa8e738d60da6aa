"""Pulls ahead of time. Each goes on by itself, so a lost link costs no bytes: the hub just asks again."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from gpuyard.agent.bugs import problem_of
from gpuyard.agent.edges import EdgeError, Engine
from gpuyard.protocol.calls import PullImage, PullState
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.images import is_image_name
from gpuyard.protocol.workloads import PullProgress

ANSWER_WITHIN_S = 1.0
_ENDINGS_KEPT = 100  # for a hub that was away when they ended


@dataclass
class _Pull:
    name: str
    task: asyncio.Task[Problem | None] = field(init=False)
    progress: PullProgress | None = None

    def advance(self, progress: PullProgress) -> None:
        self.progress = progress


class Pulls:
    def __init__(self, engine: Engine, spawn: Callable[..., asyncio.Task[Problem | None]]) -> None:
        self._engine = engine
        self._spawn = spawn
        self._pulls: dict[str, _Pull] = {}

    def under_way(self) -> list[str]:
        return [pull.name for pull in self._pulls.values() if not pull.task.done()]

    async def follow(self, request: PullImage) -> PullState:
        if not is_image_name(request.name):
            raise EdgeError("invalid-spec", "The image's name is not one that Docker accepts.")
        if (pull := self._pulls.get(request.pull_id)) is None:
            for pull_id in [id_ for id_, each in self._pulls.items() if each.task.done()][:-_ENDINGS_KEPT]:
                del self._pulls[pull_id]
            pull = self._pulls[request.pull_id] = _Pull(request.name)
            pull.task = self._spawn(self._fetch(pull, request))
        await asyncio.wait([pull.task], timeout=ANSWER_WITHIN_S)
        ended = pull.task.done() and not pull.task.cancelled()
        return PullState(ended=ended, progress=pull.progress, problem=pull.task.result() if ended else None)

    def cancel(self, pull_id: str) -> None:
        if pull := self._pulls.pop(pull_id, None):
            pull.task.cancel()

    async def _fetch(self, pull: _Pull, request: PullImage) -> Problem | None:
        try:
            await self._engine.pull(request.name, pull.advance, request.login)
        except Exception as error:
            return problem_of(error)
        return None
