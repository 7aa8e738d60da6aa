"""The short-lived pods through which a volume claim's files are reached. One serves all who want the same files."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from gpuyard.errors import GpuyardError
from gpuyard.gateway.line import Line
from gpuyard.gateway.pods.clusters import Clusters, Pods, explained
from gpuyard.gateway.pods.messages import InClaim, Spent
from gpuyard.gateway.pods.programs import Container
from gpuyard.kube import fate
from gpuyard.kube.api import ApiError
from gpuyard.kube.launch import MAIN
from gpuyard.kube.objects.helpers import UNWANTED_AFTER_S, WANTED_FILE
from gpuyard.kube.seen import Pod
from gpuyard.protocol.results import OUTPUTS_INSIDE
from gpuyard.protocol.tunnel import TunnelError

START_TIMEOUT_S = 45
MOST_TIMEOUTS = 3
IDLE_S = 20
STARTING_IDLE_S = 120  # so that a slow pull goes on between tries
_CHORE_TIMEOUT_S = 60
_FOLDER = re.compile(r"[0-9a-f]{16}(-[0-9]{1,6})?")
_WAITS = "The pod through which these files are reached has not started."

log = logging.getLogger("gpuyard.gateway")


class _Helper:
    def __init__(self, pods: Pods, body: dict[str, Any]) -> None:
        self.container = Container(pods, body["metadata"]["name"], MAIN)
        self.body, self._path = body, pods.path(self.container.pod_name)
        self.users = 0
        self.has_run = False
        self._timeouts = 0  # in a row
        self.changed = asyncio.Event()
        self.turn = asyncio.Lock()  # to make it, or to delete it
        self.keeping: asyncio.Task[None]

    async def start(self) -> None:
        pods, pause_s, why = self.container.pods, 0.05, "The cluster is slow."
        try:
            async with asyncio.timeout(START_TIMEOUT_S):
                while True:
                    async with self.turn:
                        pod: Pod | None = await pods.api.call_unless(404, "GET", self._path, None, Pod)
                        pod = pod or await pods.api.call("POST", pods.path(), self.body, Pod)
                        self.has_run = pod.main.state.running is not None and not pod.is_deleted
                        if self.has_run:
                            self._timeouts = 0
                            return
                        # It may wait for a volume that other work has taken to another node. A new one goes there.
                        if pod.is_finished or pod.is_deleted or self._timeouts >= MOST_TIMEOUTS:
                            self._timeouts = 0
                            await self.delete()
                    if problem := fate.failed_pull(pod):
                        raise TunnelError("helper-waits", f"{_WAITS} {problem.detail}")
                    problem = fate.cause_of_end(pod) if pod.is_finished else fate.holdup(pod, None)
                    why = problem.detail if problem else why
                    await asyncio.sleep(pause_s := min(1.5 * pause_s, 2))
        except TimeoutError as error:
            self._timeouts += 1
            raise TunnelError("helper-waits", f"{_WAITS} {why}") from error

    async def delete(self) -> None:
        """At once, so that its name is free."""
        await self.container.pods.api.call_unless(404, "DELETE", self._path, {"gracePeriodSeconds": 0})


class Helpers:
    def __init__(self, clusters: Clusters, hub: Line, idle_s: float = IDLE_S) -> None:
        self._clusters, self._hub, self._idle_s = clusters, hub, idle_s
        self._kept: dict[tuple[str, ...], _Helper] = {}

    @asynccontextmanager
    async def using(self, claim: InClaim) -> AsyncIterator[Container]:
        """Raises TunnelError."""
        pods = self._clusters.pods_in(claim.namespace)
        key = claim.namespace.credentials.server, claim.namespace.name, claim.helper["metadata"]["name"]
        if (helper := self._kept.get(key)) is None:
            helper = self._kept[key] = _Helper(pods, claim.helper)
            helper.keeping = asyncio.create_task(self._keep(key, helper))
        helper.container = helper.container._replace(pods=pods)  # the credentials may be new
        helper.users += 1
        try:
            with explained():
                await helper.start()
            yield helper.container
        finally:
            helper.users -= 1
            helper.changed.set()

    async def _keep(self, key: tuple[str, ...], helper: _Helper) -> None:
        """It ends by itself unless it is told that it is wanted, so a gateway that is killed leaves nothing running."""
        loop, tended_at_s = asyncio.get_running_loop(), -float("inf")
        while True:
            helper.changed.clear()
            try:
                await asyncio.wait_for(helper.changed.wait(), self._idle_s if helper.has_run else STARTING_IDLE_S)
                is_idle = False
            except TimeoutError:
                is_idle = not helper.users
            if helper.has_run and (is_idle or loop.time() > tended_at_s + UNWANTED_AFTER_S / 5):
                tended_at_s = loop.time()
                await self._tend(helper.container)
            async with helper.turn:
                if is_idle and not helper.users:
                    with suppress(ApiError):
                        await helper.delete()
                    if not helper.users:
                        del self._kept[key]
                        return

    async def _tend(self, helper: Container) -> None:
        """Also deletes the outputs that the hub has taken, whenever that was."""
        try:
            async with asyncio.timeout(_CHORE_TIMEOUT_S):
                listed = await helper.run(f"touch {WANTED_FILE}; ls {OUTPUTS_INSIDE}")
                names = tuple(filter(_FOLDER.fullmatch, listed.decode(errors="replace").split()))
                if names and (spent := await self._hub.ask(Spent(names), list[str])):
                    await helper.run(f'cd {OUTPUTS_INSIDE} && {{ chmod -R u+rwX "$@"; rm -rf "$@"; }}', *spent[:5000])
        except (GpuyardError, TimeoutError) as error:
            log.info("The pod %s could not be tended: %s", helper.pod_name, error)
