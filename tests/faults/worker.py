"""Runs each seed that it reads in a fork of itself, so that no run leaves anything to the next."""

import asyncio
import faulthandler
import gc
import json
import os
import random
import resource
import shutil
import sys
import tempfile
import traceback
from pathlib import Path

from tests.faults import guards, system
from tests.faults.audit import Audit
from tests.faults.people import WORK, Api, People, open_session
from tests.faults.troubles import FAULTS, Troubles
from tests.faults.watch import Watch
from tests.faults.yard import PASSWORD, Yard

LONGEST_RUN_S = 3600
STUCK_AFTER_S = 300  # of real time
_MEMORY = Path("/dev/shm")


async def _found(loop, folder):
    """A hub with two members and three servers. Answers the tokens, the admin's first."""
    watch = Watch(loop, folder, verbose=False)
    watch.breach.add_done_callback(lambda breach: sys.exit(breach.result()[1]))
    yard = Yard(loop, folder, watch)
    loop.create_task(yard.hub.keep_running())

    async def sign_in(name):
        return (await Api(session).must("POST", "/tokens", {"username": name, "password": PASSWORD}))["token"]

    session = open_session()
    tokens = [await sign_in("admin")]
    admin = Api(session, tokens[0])
    for name in ("member1", "member2"):
        await admin.must("POST", "/users", {"username": name, "password": PASSWORD, "role": "member"})
        tokens.append(await sign_in(name))
    for server in yard.servers:
        server.token = (await admin.must("POST", "/join-tokens", {}))["token"]
        loop.create_task(server.keep_running())
    await asyncio.sleep(3)
    return tokens


async def _play(loop, folder, tokens, seed, faults, kinds=(), work=(), verbose=False):
    watch = Watch(loop, folder, verbose)
    yard, session = Yard(loop, folder, watch), open_session()
    watch.servers = yard.servers
    admin, *members = (Api(session, token) for token in tokens)
    people = People(yard, members, random.Random(f"work {seed}"), watch)
    troubles = Troubles(yard, random.Random(f"faults {seed}"), watch)

    async def story():
        calm = asyncio.Event()
        await asyncio.sleep(1)
        working = loop.create_task(people.work(list(work or WORK), calm))
        await troubles.strike(list(kinds or FAULTS), faults)
        calm.set()
        watch.note("The faults are over.")
        await working
        await Audit(yard, people, admin, watch).run()

    for service in (yard.hub, *yard.servers):
        loop.create_task(service.keep_running())
    loop.create_task(watch.find_unheard_errors())
    told = loop.create_task(story())
    await asyncio.wait([told, watch.breach], timeout=LONGEST_RUN_S, return_when=asyncio.FIRST_COMPLETED)
    if told.done():
        told.result()
    else:
        watch.broken("unsettled", "The run does not end.")
    promise, detail = watch.breach.result() if watch.breach.done() else (None, None)
    return {
        "seed": seed,
        "broken": promise,
        "detail": detail,
        "faults": troubles.counts,
        "requests": people.accepted,
        "starts": len(watch.started),
        "virtual_s": loop.time(),
        "digest": watch.digest.hexdigest(),
        "trace": watch.lines,
    }


def _run(root, tokens, job):
    shutil.rmtree(root / "run", ignore_errors=True)
    shutil.copytree(root / "founded", root / "run")
    loop = system.new_loop(job["seed"])
    return loop.run_until_complete(_play(loop, root / "run", tokens, **job))


def _answer(root, tokens, job):
    faulthandler.dump_traceback_later(STUCK_AFTER_S, exit=True)
    if name := job.pop("guard", None):
        guards.GUARDS[name].remove()
    result = _run(root, tokens, job)
    return result | {"cpu_s": sum(resource.getrusage(resource.RUSAGE_SELF)[:2])}


def main(root):
    gc.disable()
    system.install()
    founding = system.loop
    tokens = founding.run_until_complete(_found(founding, root / "founded"))
    system.new_loop(0)
    _run(
        root, tokens, {"seed": 0, "faults": 3, "kinds": ["repeat"], "work": ["gang"]}
    )  # fills the libraries' caches, once for all forks
    warming, _ = system.loop, system.new_loop(0)
    for line in sys.stdin:
        if child := os.fork():
            if os.waitpid(child, 0)[1]:
                print(json.dumps({"error": "The run's process died."}), flush=True)
            continue
        try:
            result = _answer(root, tokens, json.loads(line))
        except Exception:
            result = {"error": traceback.format_exc()}
        print(json.dumps(result), flush=True)
        os._exit(0)
    return founding, warming


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=_MEMORY if os.access(_MEMORY, os.W_OK) else None) as folder:
        kept = main(Path(folder))
    os._exit(0)
