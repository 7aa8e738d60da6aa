"""The promises that must hold once the faults are over: what the API tells people, against what the engines did."""

import asyncio
from collections import Counter

from gpuyard.protocol.workloads import TIME_LIMIT
from tests.faults.docker import OUTPUT_FILE

SETTLE_S = 200
_ENDED = ("succeeded", "failed", "cancelled")
_SETTLED = ("running", "stopped", "failed")
_DISK_FULL = "\n[Lines of this log may be missing, as the server's disk was full.]\n"


class Audit:
    def __init__(self, yard, people, admin, watch):
        self._yard, self._people, self._admin, self._watch = yard, people, admin, watch

    async def run(self):
        while await self._delete_all_but_the_waiting():
            await self._until_none(self._all_waiting)
        await self._until_none(self._unsettled)
        await self._until_none(self._leaks)
        async for promise, detail in self._tasks_amiss():
            self._watch.broken(promise, detail)

    async def _delete_all_but_the_waiting(self):
        """Those must start as room is made. Answers whether there are any."""
        await self._until_none(self._containers_amiss)
        waiting = {each["id"] for each in await self._admin.listed("containers") if each["state"] not in _SETTLED}
        for wish in self._people.containers:
            if wish.last != "delete" and wish.id not in waiting:
                self._watch.asked.add((wish.id, "delete"))
                await self._admin.must("DELETE", f"/containers/{wish.id}")
                wish.last = "delete"
        return waiting

    async def _all_waiting(self):
        listed = await self._admin.listed("containers")
        if {each["state"] for each in listed}.isdisjoint(_SETTLED) or any(each["deleting"] for each in listed):
            yield "request-lost", f"With nothing else left, these wait: {[(c['name'], c['reason']) for c in listed]}."

    async def _until_none(self, complaints):
        waited_s = 0
        while complaint := await anext(complaints(), None):
            if waited_s > SETTLE_S:
                self._watch.broken(*complaint)
            await asyncio.sleep(pause_s := 2 + waited_s / 4)
            waited_s += pause_s

    def _made_for(self, workload_id):
        return [
            (server, container)
            for server in self._yard.servers
            for new, container in server.daemon.made.values()
            if new.workload_id == workload_id
        ]

    async def _containers_amiss(self):
        for server in await self._admin.listed("servers"):
            if server["status"] != "online":
                yield "unsettled", f"{server['name']} is {server['status']}."
        listed = await self._admin.listed("containers")
        for name, count in Counter(each["name"] for each in listed).items():
            if count > 1:
                self._watch.broken("request-doubled", f"{name} was made twice.")
        shown = {each["id"]: each for each in listed}
        for wish in self._people.containers:
            made, seen = self._made_for(wish.id), shown.get(wish.id)
            present = [container for server, container in made if container.id in server.disk.containers]
            runs, state = any(container.running for container in present), seen and seen["state"]
            if wish.last == "delete":
                if seen or present:
                    yield "request-lost", f"{wish.name} was deleted, and is still there."
            elif seen is None:
                yield "request-lost", f"{wish.name} was accepted, and is gone."
            elif state not in ("queued", *_SETTLED) or runs != (state == "running"):
                yield "unsettled", f"{wish.name} is shown as {state}, and {'runs' if runs else 'does not run'}."
            elif wish.last == "stop" and state not in ("stopped", "failed"):
                yield "request-lost", f"{wish.name} was stopped, and is {state}."
            elif wish.last == "start" and state == "stopped" and seen["reason_code"] != "finished":
                yield "request-lost", f"{wish.name} was started, and has stopped: {seen['reason']}"
            elif wish.last == "start" and state != "queued" and not (_ran_since(made, wish) or _is_refused(seen)):
                yield "request-lost", f"{wish.name} was started, is {state}, and has not run since."
            elif made and len(present) != 1:
                yield "leaked" if present else "files-lost", f"{wish.name} has {len(present)} containers."

    async def _unsettled(self):
        for name, state in self._watch.rows(f"select name, state from tasks where state not in {_ENDED}"):
            yield "unsettled", f"The task {name} is still {state}."
        for name, state in self._watch.rows("select name, state from workloads where deleted_at is null"):
            yield "unsettled", f"A run of {name} is {state}, and not yet cleared away."

    async def _leaks(self):
        for table in ("allocations", "mig_slices", "gpus where allocated", "attempts where ended_at is null"):
            if self._watch.rows(f"select 1 from {table}"):
                yield "leaked", f"All work has ended, and there are still {table}."
        for row in await self._admin.listed("servers"):
            for gpu in row["gpus"]:
                server = next(each for each in self._yard.servers if each.name == row["name"])
                if gpu["availability"] not in ("free", "mig") and gpu["uuid"] not in server.taken_from_the_start():
                    yield "leaked", f"All work has ended, and a GPU of {server.name} is {gpu['availability']}."
        for server in self._yard.servers:
            left = {
                "containers": server.daemon.made.keys() & server.disk.containers.keys(),
                "MIG instances": [each for state in server.disk.mig.values() for each in state.instances],
                "networks": server.disk.networks,
                "folders of runs": list(server.data.glob("runs/*")),
                "journal entries": list(server.data.glob("journal/[!.]*")),
            }
            for what in filter(left.get, left):
                yield "leaked", f"All work has ended, and {server.name} still has {what}: {left[what]}."

    async def _tasks_amiss(self):
        tasks = await self._admin.listed("tasks")
        for wishes, count, field in ((self._people.tasks, 1, "id"), (self._people.sweeps, 3, "sweep_id")):
            for wish in wishes:
                found = [task for task in tasks if task[field] == wish.id]
                if len(found) != count:
                    yield "request-lost", f"{wish.name} was accepted, and has {len(found)} tasks."
                for task in found:
                    cancelled = task["state"] == "cancelled" and task["reason_code"] != "prerequisite-failed"
                    if (wish.last == "start" and cancelled) or (wish.last == "cancel" and count == 1 and not cancelled):
                        yield "request-lost", f"{wish.name} is {task['state']} after a {wish.last}."
        if len(tasks) > len(self._people.tasks) + 3 * len(self._people.sweeps):
            yield "request-doubled", "There are more tasks than were accepted."
        shown = {run["id"] for task in tasks for run in task["runs"]}
        for new, container in (each for server in self._yard.servers for each in server.daemon.made.values()):
            if new.spec.task and container.runs and new.workload_id not in shown:
                yield "result-lost", f"{new.spec.name} had a run that no task shows."
        for task in tasks:
            async for complaint in self._results_amiss(task):
                yield complaint

    async def _results_amiss(self, task):
        name, codes = task["name"], {}
        for run in task["runs"]:
            ran = [(server, container) for server, container in self._made_for(run["id"]) if container.runs]
            codes.setdefault(run["attempt"], []).append(ran[0][1].runs[0].exit_code if ran else None)
            if run["exit_code"] != codes[run["attempt"]][-1]:
                yield "result-lost", f"{name} ended with {codes[run['attempt']][-1]}, not with {run['exit_code']}."
            for server, container in ran:
                async for complaint in self._files_amiss(task, run, server, container):
                    yield complaint
        good = [attempt for attempt, each in codes.items() if set(each) == {0}]
        if good and good[0] < task["attempt"]:
            yield "started-twice", f"{name} was run again after it had succeeded."
        if task["state"] != "cancelled" and bool(good) != (task["state"] == "succeeded"):
            yield "result-lost", f"{name} has {task['state']} with the exit codes {codes}: {task['reason']}"
        if task["attempt"] > task["retries"] + 1 or (task["state"] == "failed" and task["attempt"] <= task["retries"]):
            yield "request-lost", f"{name} had {task['attempt']} attempts, with {task['retries']} retries."
        if task["reason_code"] == TIME_LIMIT:
            yield "result-lost", f"{name} is said to have run out of time."

    async def _files_amiss(self, task, run, server, container):
        path, which = f"/tasks/{task['id']}", f"attempt={run['attempt']}&rank={run['rank']}"
        program, (real,) = container.program, container.runs
        printed = "".join(f"{program.line(n)}\n" for n in range(program.line_count(real.finished_s - real.started_s)))
        log = await self._admin.must("GET", f"{path}/logs?{which}&tail=1000")
        if log.removesuffix(_DISK_FULL * server.machine.was_full) != printed:
            yield "result-lost", f"The log of {task['name']} is {log!r}, and it printed {printed!r}."
        if real.exit_code == int(program.command[-1]):
            files = (await self._admin.must("GET", f"{path}/outputs?attempt={run['attempt']}"))["files"]
            wanted = f"rank-{run['rank']}/{OUTPUT_FILE}" if run["rank"] else OUTPUT_FILE
            if (wanted, len(container.id)) not in [(file["path"], file["size_bytes"]) for file in files]:
                yield "result-lost", f"The outputs of {task['name']} are {files}, without {wanted}."


def _ran_since(made, wish):
    return any(run.started_s >= wish.sent_s for _, container in made for run in container.runs)


def _is_refused(container):
    """The watch has judged the reason."""
    return container["state"] == "failed" and container["reason_code"] not in ("exit-code", "server-switched")
