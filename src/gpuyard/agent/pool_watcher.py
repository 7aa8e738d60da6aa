"""The agent on a node of a Kubernetes pool. It reads the GPUs and reports them, stores nothing and takes no orders."""

import asyncio
import ssl
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from gpuyard.agent.edges import GpuSource, Host
from gpuyard.agent.gpus.latest import Gpus
from gpuyard.agent.link.dialler import Dialler, Link
from gpuyard.agent.link.membership import Membership
from gpuyard.agent.run import stay_linked
from gpuyard.errors import GpuyardError
from gpuyard.protocol.link import REPORT_INTERVAL_S, WATCH_PATH, Report, Welcome
from gpuyard.shared.race import race

_CURE = "apply `gpuyard manifest watcher` again"


class CannotWatch(GpuyardError):
    pass


async def watch(
    hubs: tuple[str, ...], ca_pem: str | None, pool_id: str, token_file: Path, source: GpuSource, host: Host
) -> None:
    """Until cancelled. Raises GpuyardError."""
    gpus = Gpus(source, lambda: None)

    def identify() -> Membership:
        """Afresh for each link, as the kubelet replaces the token before it expires."""
        try:
            token = token_file.read_text(errors="replace").strip()
        except OSError as error:
            raise CannotWatch(f"{token_file} cannot be read ({error.strerror}); {_CURE}.") from error
        return Membership(hubs=hubs, credential=token, ca_pem=ca_pem, token_sha256="")

    async def converse(link: Link, _: Welcome) -> None:
        await race(_keep_reporting(link, gpus, host), _await_end(link))

    async with AsyncExitStack() as stack:
        stack.push_async_callback(source.close)
        stack.callback(gpus.cancel)
        try:
            session = await stack.enter_async_context(identify().session())
        except ssl.SSLError as error:
            raise CannotWatch(f"GPUYARD_HUB_CA holds no certificate; {_CURE}.") from error
        await gpus.refresh()  # the first reading can take longer than the hub waits
        await stay_linked(Dialler(host, WATCH_PATH.format(id=quote(pool_id, safe=""))), session, identify, converse)


async def _keep_reporting(link: Link, gpus: Gpus, host: Host) -> None:
    loop = asyncio.get_running_loop()
    while True:
        next_at = loop.time() + REPORT_INTERVAL_S
        await gpus.refresh()
        await link.send(Report(at=datetime.now(UTC), load=host.load(), gpus=gpus.rows, gpu_problem=gpus.problem))
        await asyncio.sleep(next_at - loop.time())


async def _await_end(link: Link) -> None:
    while True:
        await link.receive()
