"""The promises that must hold at every moment, judged by what the engines do. It also keeps the trace."""

import asyncio
import hashlib
import json
import logging
import sqlite3
import traceback
from collections import Counter

from gpuyard.scheduler.model import WHOLE

_HELD = """select attempts.workload_id, gpus.uuid, allocations.thousandths from allocations
join attempts on attempts.id = attempt_id join gpus on gpus.id = gpu_id"""
# A container that is being deleted tells why its removal waits. A task's run that never started is deleted at once.
_REFUSED = """select workloads.name, servers.name, reason from workloads join servers on servers.id = assigned_server_id
where state = 'failed' and coalesce(reason_code, '') not in ('exit-code', 'server-switched')
and (task_id is not null or not deleting)"""
_NO_ROOM = ("disk is full", "No space left")
_SWEEP_S = 10


class Watch(logging.Handler):
    def __init__(self, loop, folder, verbose):
        super().__init__(logging.INFO if verbose else logging.ERROR)
        self.lines, self.digest = [], hashlib.sha256()
        self.breach = loop.create_future()  # the first promise that was broken, and how
        self.servers, self.started, self._ended = [], set(), set()
        self.asked = set()  # the containers' ids, each with a verb that someone has sent for it
        self._loop, self._file, self._verbose, self._database = loop, folder / "hub/gpuyard.db", verbose, None
        loop.on_commit, loop.on_message = self._check_ledger, self._hear
        loop.set_exception_handler(lambda _, what: self.failed(what["message"], what.get("exception")))
        logging.root.handlers[:] = [self]
        logging.root.setLevel(logging.WARNING)

    def note(self, text, counts=True):
        self.lines.append(line := f"{self._loop.time():9.4f}  {text}")
        if counts:
            self.digest.update(line.encode())

    def broken(self, promise, detail):
        if not self.breach.done():
            self.note(f"BROKEN {promise}: {detail}", counts=False)
            self.breach.set_result((promise, detail))

    def rows(self, query, *values):
        self._database = self._database or sqlite3.connect(self._file)
        return self._database.execute(query, values).fetchall()

    def emit(self, record):
        if self._loop.current.alive:
            self.note(f"{self._loop.current.name} logs: {record.getMessage()}", counts=False)
            if record.levelno >= logging.ERROR:
                self.failed(record.getMessage(), record.exc_info and record.exc_info[1])

    def failed(self, what, error, machine=None):
        """Only a full disk excuses a traceback."""
        text = "".join(traceback.format_exception(error)) if error else ""
        if self._loop.current.alive and not _for_lack_of_room(machine or self._loop.current.machine, text):
            self.broken("crashed", f"{what}\n{text}")

    async def find_unheard_errors(self):
        """asyncio tells of a task's error that nobody took only once it frees the task, and here none is freed."""
        unheard = set()
        while True:
            await asyncio.sleep(_SWEEP_S)
            before, unheard = unheard, set()
            for task, process in self._loop.owners.items():
                if task._log_traceback and process.parked is None:
                    unheard.add(task)
                    if task in before:
                        self.failed(f"Nobody took an error in {process.name}.", task.exception(), process.machine)

    def _hear(self, end, text):
        self.digest.update(f"{self._loop.time()} {end.process.name} {text[:20]}".encode())
        if self._verbose and text.startswith((b'{"type":"orders"', b'{"type":"statuses"')):
            self.note(f"{end.process.name} to {end.peer.process.name}: {_gist(text)}", counts=False)

    def touching(self, daemon, verb, container_id):
        container = daemon.disk.containers.get(container_id)
        if container is None:
            return
        self.note(f"{daemon.server.name}: docker {verb} {container.name}")
        if container_id not in daemon.made:
            self.broken("outside-touched", f"{daemon.server.name} was told to {verb} {container.name}.")
            return
        request = daemon.made[container_id][0]
        ((state, deleting),) = self.rows("select state, deleting from workloads where id = ?", request.workload_id)
        if request.spec.task is None:  # the hub's word is not enough for what only a person may ask
            deleting = deleting and (request.workload_id, "delete") in self.asked
            state = state if deleting or (request.workload_id, "stop") in self.asked else None
        is_replaced = any(new.volumes_from == container_id for new, _ in daemon.made.values())
        if verb == "remove" and not (deleting or is_replaced):
            self.broken("files-lost", f"{request.spec.name} was removed, which nobody had asked for.")
        if verb == "stop" and container.running and state != "stopping":
            self.broken("stopped-unasked", f"{request.spec.name} was stopped, which nobody had asked for.")

    def starting(self, daemon, container_id):
        if container_id not in daemon.made:
            return
        new, server = daemon.made[container_id][0], daemon.server
        (attempt,) = self.rows("select attempt_id from workloads where id = ?", new.workload_id)
        self.note(f"{server.name}: {new.name} of {new.workload_id} runs on {[u[:8] for u in new.spec.gpu_uuids]}")
        if attempt in self.started:
            self.broken("started-twice", f"The attempt {attempt[0]} of {new.spec.name} was started again.")
        self.started.add(attempt)
        used = Counter(dict.fromkeys(server.taken_from_the_start(), WHOLE))
        for each in (new, *(request for request, container in daemon.made.values() if container.running)):
            used.update(dict.fromkeys(each.spec.gpu_uuids, each.spec.share.thousandths if each.spec.share else WHOLE))
        if any(used[uuid] > WHOLE for uuid in new.spec.gpu_uuids):
            self.broken("double-booked", f"{new.spec.name} was started on a GPU of {server.name} that is in use.")
        self._check_ledger(new)

    def _check_ledger(self, *starting):
        if not self.servers:
            return
        ended = set(self.rows("select id from attempts where ended_at is not null"))
        for (attempt,) in self._ended - ended:
            self.broken("started-twice", f"The attempt {attempt} had ended, and has begun again.")
        self._ended = ended
        machines = {server.name: server.machine for server in self.servers}
        for name, server, reason in self.rows(_REFUSED):
            if not _for_lack_of_room(machines[server], reason or ""):
                self.broken("request-lost", f"{name} could not start: {reason}")
        rows, total = self.rows(_HELD), Counter()
        for _, uuid, thousandths in rows:
            total[uuid] += thousandths
        if total and max(total.values()) > WHOLE:
            self.broken("double-booked", "The ledger has given out more of a GPU than there is.")
        held = {(workload_id, uuid) for workload_id, uuid, _ in rows}
        running = (new for server in self.servers for new, each in server.daemon.made.values() if each.running)
        parents = {
            instance.uuid: uuid
            for server in self.servers
            for uuid, state in server.disk.mig.items()
            for instance in state.instances.values()
        }
        for new in (*starting, *running):
            if not held.issuperset((new.workload_id, parents.get(uuid, uuid)) for uuid in new.spec.gpu_uuids):
                self.broken("freed-early", f"{new.spec.name} runs on a GPU that the ledger does not hold for it.")


def _for_lack_of_room(machine, text):
    return machine.was_full and any(words in text for words in _NO_ROOM)


def _gist(text):
    message = json.loads(text)
    fields = ("generation", "want", "phase", "exit_code", "left", "problem")
    return "; ".join(
        " ".join([each["workload_id"][:6], each["attempt_id"][:6], *(str(each[f]) for f in fields if each.get(f))])
        for each in message.get("orders", message.get("workloads"))
    )
