"""What an agent does when the hub calls, and what it answers."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import nullcontext

import msgspec

from gpuyard.agent import power
from gpuyard.agent.bugs import problem_of
from gpuyard.agent.edges import EdgeError
from gpuyard.agent.folder import FolderError
from gpuyard.agent.images.clearing import clear_images
from gpuyard.agent.images.tidying import tidy_images
from gpuyard.agent.link.dialler import Link
from gpuyard.agent.parts import Parts
from gpuyard.agent.workloads.logs import read_log
from gpuyard.agent.workloads.recall import recall
from gpuyard.protocol import bounds
from gpuyard.protocol.builds import BuildCall
from gpuyard.protocol.calls import (
    CancelPull,
    ClearImages,
    LogText,
    MigModeSet,
    OpenTunnel,
    Presence,
    PullImage,
    ReadLog,
    ReadPresence,
    Request,
    RunChecks,
    SetDrill,
    SetMigMode,
    ShutDown,
    TidyImages,
    TryLogin,
    Wake,
)
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.homes import HomeRequest
from gpuyard.protocol.link import Call, Reply
from gpuyard.protocol.load import ReadLoad
from gpuyard.protocol.recall import Recall

# Each kind waits apart, so that members who read logs hold up no admin.
_CALLS_AT_ONCE: dict[type, int] = {ReadLog: 4, ClearImages: 1, TidyImages: 1, SetMigMode: 1, RunChecks: 1}
_UNKNOWN_CALL = Problem(code="unknown-call", detail="This server's agent is too old for that; upgrade it.")
_REQUEST = msgspec.json.Decoder(Request)
Telling = Callable[[], Awaitable[None]]


class Calls:
    def __init__(self, parts: Parts, report: Telling, tell_changes: Telling) -> None:
        self._parts, self._report, self._tell_changes = parts, report, tell_changes
        self._slots = {kind: asyncio.Semaphore(count) for kind, count in _CALLS_AT_ONCE.items()}

    async def reply(self, link: Link, call: Call) -> None:
        try:
            request = _REQUEST.decode(call.request)
            async with self._slots.get(type(request), nullcontext()):
                if link.ended:  # the hub has told its user that the call failed
                    return
                answer = await self._answer(request)
                result = bounds.encode(answer) if isinstance(answer, msgspec.Struct) else msgspec.json.encode(answer)
                await link.send(Reply(call_id=call.call_id, result=msgspec.Raw(result)))
            if isinstance(request, ShutDown):
                await power.shut_down(self._parts.edges.host, request.reboot, self._parts.doctor.notice_power_failure)
        except Exception as error:
            await link.send(Reply(call_id=call.call_id, problem=_problem(error)))

    async def _answer(self, request: Request) -> object:
        parts, edges = self._parts, self._parts.edges
        if isinstance(request, HomeRequest):
            return await parts.desk.moves.answer(request)
        if isinstance(request, BuildCall):
            return await parts.workshop.answer(request)
        match request:
            case ReadLog():
                if entry := parts.reconciler.entry(request.workload_id):
                    return await read_log(edges.engine, parts.journal, entry, request.tail, request.after)
                return LogText(text="", cursor=request.after)
            case Recall():
                return await recall(request, parts.journal, parts.reconciler.entries, parts.desk.homes.local)
            case ReadLoad():
                return parts.loads.series_of(request.workload_id, request.only_latest)
            case OpenTunnel():
                await parts.errands.begin(request)
            case ClearImages():
                cleared = await clear_images(edges.engine, request, parts.needed_images())
                if cleared.removed and not request.dry_run:  # so that whoever looks next finds the space free
                    await parts.doctor.read_disks(exactly=True)
                    await self._tell_changes()
                return cleared
            case TidyImages():
                cleared = await tidy_images(edges, request, parts.image_use.idle_since, parts.needed_images)
                await parts.doctor.read_disks(exactly=bool(cleared.removed))
                return cleared
            case PullImage():
                return await parts.pulls.follow(request)
            case CancelPull():
                parts.pulls.cancel(request.pull_id)
            case TryLogin():
                await edges.engine.try_login(request.login)
            case RunChecks():
                await asyncio.gather(parts.doctor.check_now(), parts.gangs.survey())
                await self._tell_changes()
                return parts.doctor.checkup()
            case SetMigMode():
                outcome = await parts.mig.set_mode(request.gpu_uuid, request.enabled)
                await self._tell_changes()
                return MigModeSet(outcome=outcome)
            case SetDrill():
                if edges.drills is None:
                    raise EdgeError("no-drills", "Only a simulated server acts out faults.")
                await edges.drills.set(request.drill, request.active)
                await asyncio.gather(parts.gpus.read_now(), parts.doctor.read_disks())
                await self._report()
                await self._tell_changes()
            case ShutDown():
                power.check_allowed(edges.host)
                parts.doctor.notice_power_failure(None)  # so that the hub can tell a second failure from the first
                await self._tell_changes()
            case ReadPresence():
                return Presence(logins=await edges.host.logins(), connections=parts.errands.tunnels.count)
            case Wake():
                power.wake(request, edges.host.interfaces())
        return None


def _problem(error: Exception) -> Problem:
    match error:
        case msgspec.DecodeError():
            return _UNKNOWN_CALL
        case FolderError():
            return Problem(code="journal-unreadable", detail=str(error))
    return problem_of(error)
