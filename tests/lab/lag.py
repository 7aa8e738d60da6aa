"""Holds one party back, so that a test which only wins a race by a moment loses it."""

import asyncio
import os
import random
import time

import httpx

VARIABLE = "TESTS_LAG"  # it carries the choice to the forked hubs
LAG_S = 0.4


def _hold_the_chores():
    """The hub answers requests and agents at once, but some of what watches for changes is late.

    If all were late they would keep their order, so each run draws others.
    """
    from gpuyard.hub.live.bus import Watch

    wait = Watch.wait

    async def wait_longer(self, *args):
        changed = await wait(self, *args)
        await asyncio.sleep(vars(self).setdefault("lag_s", random.choice([0, 2 * LAG_S])))
        return changed

    Watch.wait = wait_longer


def _hold_the_agents():
    """A request overtakes what an agent has just said."""
    from gpuyard.hub.agents.intake import Intake

    take = Intake.take

    async def take_later(self, *args):
        await asyncio.sleep(random.uniform(LAG_S / 8, LAG_S / 2))
        await take(self, *args)

    Intake.take, Intake.take_figures = take_later, lambda *_: False


def _hold_the_test():
    """The hub and its agents go on between two of a test's requests."""
    send = httpx.Client.send

    def send_later(self, *args, **options):
        if random.random() < 0.25:
            time.sleep(random.uniform(0, LAG_S))
        return send(self, *args, **options)

    httpx.Client.send = send_later


PARTIES = {"chores": _hold_the_chores, "agents": _hold_the_agents, "test": _hold_the_test}


def hold_back():
    if party := os.environ.get(VARIABLE):
        PARTIES[party]()
