"""A seeded mix of work and of faults, which overlap. A seed repeats the steps, but not the processes' timing."""

import contextlib
import random
import time
from collections import Counter
from functools import partial

import httpx

from tests.crashes.promises import ENDED

CUTS = ("both", "to-hub", "to-server", "to-gateway")
LINES = (0, 1, 50, 50, 1000, 1000, 10_000)
STEP_S = 0.7
FAULT_SHARE = 0.2  # of the steps
AT_ONCE = 3
BACKLOG = 12


def stir(site, work, seed, count, say):
    """Until `count` faults have come and gone. Answers how many there were of each kind."""
    dice, done, under_way = random.Random(seed), Counter(), {}
    while done.total() < count or under_way:
        for key, (steps_left, fault) in list(under_way.items()):
            under_way[key] = steps_left - 1, fault
            if not steps_left:
                del under_way[key]
                fault.close()
                say(f"over: {key}")
        # Each step has dice of its own, so what the hub answers cannot shift the faults that follow.
        _work(site, work, random.Random(dice.random()), say)
        time.sleep(dice.uniform(0, STEP_S * 2) if dice.random() < 0.7 else dice.uniform(0, 0.05))
        kind, key, begin, longest_steps = _fault(site, dice)
        if dice.random() < FAULT_SHARE and done.total() < count and key not in under_way and len(under_way) < AT_ONCE:
            under_way[key] = dice.randint(0, longest_steps), (fault := contextlib.ExitStack())
            done[kind] += fault.enter_context(begin()) is not False
            say(f"fault: {kind}, {key}")
    return done


def _fault(site, dice):
    server, lost = dice.choice(site.servers), dice.choice(CUTS)
    cut = (f"Partition, dropping {lost}", f"network of {server.name}", partial(server.cut_off, lost), 40)
    return dice.choice(
        [
            ("kill -9 of the hub", "hub", site.hub.killed, 6),
            ("kill -9 of the gateway", "gateway", lambda: contextlib.nullcontext(site.kill_gateway()), 0),
            *[("kill -9 of an agent", f"agent of {server.name}", server.agent.killed, 8)] * 2,
            ("Restart of Docker", f"Docker of {server.name}", server.docker_down, 6),
            ("Full disk under the hub", "disk of the hub", site.disk.full, 15),
            ("Full disk under an agent", f"disk of {server.name}", server.disk_full, 15),
            *[cut] * 2,
        ]
    )


def _work(site, work, dice, say):
    work.repeat_unanswered()
    containers = [each for each in work.accepted("container") if "delete" not in each.accepted]
    tasks = work.accepted("task")[-6:]
    verb = dice.choice(["container", "task", "task", "task", "stop", "stop", "start", "start", "delete", "cancel"])
    if verb == "container" and len(containers) < 2 * len(site.servers):
        asked = work.container(gpus=dice.choice([0, 1, 1, 2]))
    elif verb == "task" and not _has_backlog(site):
        pause, gpus = f"sleep {dice.choice([0, 0, 1, 3, 8])}", dice.choice([0, 1, 1, 1, 2])
        asked = work.task(dice.choice(LINES), dice.choice([0, 0, 3, 42]), pause, gpus=gpus)
    elif verb not in ("container", "task") and (among := tasks if verb == "cancel" else containers):
        work.ask(asked := dice.choice(among), verb)
    else:
        return
    say(f"{verb}: {asked.name} {asked.id}")


def _has_backlog(site):
    with contextlib.suppress(httpx.TransportError):
        newest = site.api.get("/tasks", params={"limit": 4 * BACKLOG}).raise_for_status().json()["items"]
        return sum(task["state"] not in ENDED for task in newest) >= BACKLOG
    return False
