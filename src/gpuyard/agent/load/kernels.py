"""Asks a container's Jupyter about its kernels and terminals. A cell that only waits uses no CPU, and is still work."""

import asyncio
from contextlib import suppress

import msgspec

from gpuyard.agent.edges import EdgeError, Engine
from gpuyard.protocol.workloads import App

_TIMEOUT_S = 3
_MAX_ANSWER_BYTES = 64 * 1024


class Kernel(msgspec.Struct, frozen=True):
    execution_state: str = ""
    last_activity: str = ""


async def kernels(engine: Engine, container_id: str, app: App) -> list[Kernel]:
    """Its terminals are among them, with no state. None are listed where it does not answer."""
    api = f"{app.base_path if app.keep_prefix else '/'}api"
    return [
        each for kind in ("kernels", "terminals") for each in await _listed(engine, container_id, app, f"{api}/{kind}")
    ]


async def _listed(engine: Engine, container_id: str, app: App, path: str) -> list[Kernel]:
    with suppress(EdgeError, OSError, ValueError, RecursionError):  # the container can answer anything
        async with asyncio.timeout(_TIMEOUT_S):
            reader, writer = await engine.connect(container_id, app.port)
            try:
                writer.write(f"GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n".encode())
                await reader.readexactly(_MAX_ANSWER_BYTES)
            except asyncio.IncompleteReadError as answer:
                return msgspec.json.decode(answer.partial.partition(b"\r\n\r\n")[2], type=list[Kernel])
            finally:
                writer.close()
    return []
