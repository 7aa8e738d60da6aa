"""The made-up past: who held each of the demo's GPUs at any moment, and what its driver would have said."""

import math
import random
import time
from functools import lru_cache
from typing import NamedTuple

from gpuyard.sim.blueprint import Blueprint
from gpuyard.sim.demo import script
from gpuyard.sim.programs import Program, wave

_SPELL_S = 3 * 3600
_BUSIEST_HOUR = 15
_SLOWER = 40  # a mean over minutes swings more slowly than a reading


class Spell(NamedTuple):
    """A time in which a GPU does one thing."""

    program: Program
    user: str
    project: str | None = None
    outside: bool = False  # then the user is one of Linux

    def load(self, at_s: float, index: int) -> float:
        return self.program.load(at_s / _SLOWER, index)


def spell_at(blueprint: Blueprint, index: int, at_s: float) -> Spell | None:
    for job in blueprint.outside:
        if index in job.gpus:
            return Spell(Program.of(f"{blueprint.name}/{job.gpus}", job.image, job.command), job.user, outside=True)
    shift_s = 977 * (blueprint.number * 7 + index // 2)  # neighbours work in pairs, and no two pairs change at once
    return _spell(blueprint.name, index // 2, int((at_s + shift_s) // _SPELL_S * _SPELL_S - shift_s))


@lru_cache(maxsize=64)
def _spell(server: str, pair: int, start_s: int) -> Spell | None:
    chance, middle_s = random.Random(f"{server}/{pair}/{start_s}"), start_s + _SPELL_S / 2
    if chance.random() > _demand(middle_s):
        return None
    if (server, pair) == (script.CLASS_SERVER, 1) and _demand(middle_s) > 0.6:
        return Spell(
            Program(("jupyter-lab",), "notebook", chance.random()), chance.choice(script.STUDENTS), script.CLASS
        )
    regulars = [work for work in script.CONTAINERS + script.STEADY_TASKS if work.server == server]
    [work] = chance.choices(works := regulars * 4 + script.CONTAINERS, [work.gpus for work in works])
    return Spell(Program.of(str(chance.random()), work.image, work.command.split()), work.owner, work.project)


def _demand(at_s: float) -> float:
    """The part of the fleet that is held: most on a weekday's afternoon, by this machine's clock."""
    clock = time.localtime(at_s)
    daylight = (1 + math.cos(math.tau * (clock.tm_hour + clock.tm_min / 60 - _BUSIEST_HOUR) / 24)) / 2
    least, most = (0.1, 0.3) if clock.tm_wday >= 5 else (0.2, 0.92)
    return least + (most - least) * daylight + 0.05 * wave(at_s, 3 * 86_400, 0)
