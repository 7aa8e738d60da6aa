"""Each run's folder on this server, from before its start until the hub has fetched what it left."""

import asyncio
import errno
import logging
import os
import shutil
import subprocess
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from gpuyard.agent.bugs import unexpected
from gpuyard.agent.edges import EdgeError, Engine, EngineRefused, Mount
from gpuyard.agent.folder import name_for
from gpuyard.agent.results import outputs
from gpuyard.agent.results.code import CodeCache
from gpuyard.agent.results.spool import Spool
from gpuyard.agent.workloads.journal import Entry
from gpuyard.protocol.results import CODE_INSIDE, OUTPUTS_INSIDE, Left
from gpuyard.protocol.workloads import ENDED, ContainerSpec, WorkloadStatus

_RETRY_S = 2.0
_GLANCE_S = 0.02
_DISK_FULL = b"\n[Lines of this log may be missing, as the server's disk was full.]\n"

log = logging.getLogger("gpuyard.agent")


@dataclass
class Run:
    folder: Path
    spool: Spool
    has_log: bool = False
    left: Left | None = None
    following: asyncio.Task[None] | None = None

    @property
    def outputs(self) -> Path:
        return self.folder / "outputs"


class Runs:
    """Nothing of this is journalled: after a restart the folders and the engine tell it again."""

    def __init__(
        self,
        engine: Engine,
        data: Path,
        spawn: Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]],
        on_change: Callable[[], None],
    ) -> None:
        self._engine = engine
        self._root = data.absolute() / "runs"
        self._spawn = spawn
        self._on_change = on_change
        self.code = CodeCache(data / "code", on_change)
        self.known: dict[str, Run] = {}

    def added_to(self, entry: Entry) -> WorkloadStatus:
        task, status = entry.order.spec.task, entry.status
        if run := self.known.get(status.workload_id):
            return replace(status, has_log=run.has_log, left=run.left if status.phase in ENDED else None)
        return replace(status, awaits_code=task.code_id) if task and task.code_id in self.code.awaited else status

    async def provide(self, workload_id: str, spec: ContainerSpec) -> tuple[Mount, ...]:
        """It can be repeated. Raises EngineRefused."""
        if spec.task is None:
            return ()
        folder = self._folder(workload_id)
        ids = (spec.owner.uid, spec.owner.gid) if os.geteuid() == 0 else ()
        targets = {"outputs": OUTPUTS_INSIDE} | ({"code": CODE_INSIDE} if spec.task.code_id else {})
        try:
            self._make(folder / "outputs", ids)
            if spec.task.code_id and not (folder / "code").exists():
                await asyncio.to_thread(_delete, draft := folder / "unpacking")
                self._make(draft, ids)
                await self.code.unpack(spec.task.code_id, draft, ids)
                await asyncio.to_thread(_link_outputs, draft / "outputs")
                draft.rename(folder / "code")
        except OSError as error:
            raise EngineRefused("start-failed", f"The server cannot make its folders ({error.strerror}).") from error
        return tuple(Mount(source=str(folder / name), target=at, read_only=False) for name, at in targets.items())

    def follow(self, entry: Entry) -> Run | None:
        """Once it has started, or never will."""
        workload_id, task = entry.order.workload_id, entry.order.spec.task
        if task and workload_id not in self.known and entry.order.want != "removed":
            folder = self._folder(workload_id)
            run = self.known[workload_id] = Run(folder, Spool(folder))
            container_id = entry.container.id if entry.container else None
            run.following = self._spawn(self._follow(run, container_id, task.log_cap_bytes))
        return self.known.get(workload_id)

    async def glance(self, entry: Entry) -> None:
        """What it left mostly goes out with the news of its end, which saves the hub a transaction."""
        if (run := self.follow(entry)) and run.following:
            await asyncio.wait([run.following], timeout=_GLANCE_S)

    async def remove(self, entry: Entry) -> None:
        if run := self.known.pop(entry.order.workload_id, None):
            run.spool.close()
            if run.following:
                run.following.cancel()
        if entry.order.spec.task:
            await asyncio.to_thread(_delete, self._folder(entry.order.workload_id))

    async def _follow(self, run: Run, container_id: str | None, cap_bytes: int) -> None:
        def note_log() -> None:
            if not run.has_log:
                run.has_log = True
                self._on_change()

        while container_id:
            try:
                await run.spool.fill(self._engine, container_id, cap_bytes, note_log)
                break
            except EngineRefused as error:
                log.warning("The rest of a task's log cannot be read: %s", error)
                if await self._has_stopped(container_id):
                    break
            except EdgeError:
                pass  # the doctor tells of a silent engine
            except OSError as error:
                # Its own outputs may be what fills the disk, and they stay until its log has ended.
                if error.errno in (errno.ENOSPC, errno.EDQUOT) and await self._has_stopped(container_id):
                    run.spool.leave_rest(self._engine, container_id, _DISK_FULL * await self._is_engines_disk())
                    note_log()
                    break
            except Exception as error:
                unexpected(error)
            await asyncio.sleep(_RETRY_S)
        run.spool.close()
        # After `rm -rf outputs; mkdir outputs`. Only a folder can be renamed onto one, and only onto an empty one.
        if not (remade := run.folder / "code/outputs").is_symlink():
            for place in (run.outputs, run.outputs / "outputs"):
                with suppress(OSError):
                    remade.rename(place)
        count, total_bytes = await asyncio.to_thread(outputs.measure, run.outputs)
        run.left = Left(log=run.has_log, output_files=count, output_bytes=total_bytes)
        self._on_change()

    async def _has_stopped(self, container_id: str) -> bool:
        with suppress(EdgeError):
            container = await self._engine.container(container_id)
            return container is None or container.state != "running"
        return False

    async def _is_engines_disk(self) -> bool:
        """Docker drops the lines that it cannot write, and says nothing."""
        with suppress(EdgeError, OSError):
            return await asyncio.to_thread(_on_one_disk, Path((await self._engine.setup()).root), self._root)
        return True

    def _folder(self, workload_id: str) -> Path:
        return self._root / name_for(workload_id)

    def _make(self, folder: Path, ids: tuple[int, ...]) -> None:
        self._root.mkdir(0o700, exist_ok=True)
        folder.mkdir(parents=True, exist_ok=True)
        if ids:
            os.chown(folder, *ids[:2])
        else:
            folder.chmod(0o777)  # it cannot be given away, and the root keeps the host's other users out


def _on_one_disk(one: Path, other: Path) -> bool:
    return one.stat().st_dev == other.stat().st_dev


def _link_outputs(place: Path) -> None:
    """Whatever the code has by that name gives way, or what the task writes there would be lost."""
    try:
        place.unlink(missing_ok=True)
    except IsADirectoryError:
        _delete(place)
    place.symlink_to(OUTPUTS_INSIDE)


def _delete(folder: Path) -> None:
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():  # it is nested deeper than Python can follow
        subprocess.run(["/bin/rm", "-rf", "--one-file-system", folder], check=False, capture_output=True)
