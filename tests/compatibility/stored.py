"""A release's folder, and a simulated server on a thread, which runs the real agent."""

import asyncio
import contextlib
import json
import lzma
import tarfile
import threading
from pathlib import Path

from gpuyard.agent.settings import Settings
from gpuyard.sim.blueprint import Blueprint
from gpuyard.sim.hardware import A100_NODE
from gpuyard.sim.server import SimServer

FOLDER = Path(__file__).with_name("releases")
RELEASES = sorted(path for path in FOLDER.glob("*") if path.is_dir())
BLUEPRINTS = [
    Blueprint(name=f"gpu-0{number}", number=number, machine=A100_NODE, gpu_count=4, idle=True, mig_gpus=(3,))
    for number in (1, 2)
]


def read(release, name):
    return json.loads(lzma.decompress((release / f"{name}.json.xz").read_bytes()))


def write(release, name, content):
    (release / f"{name}.json.xz").write_bytes(lzma.compress(json.dumps(content, indent=1).encode()))


def unpack(release, name, folder):
    with tarfile.open(release / f"{name}.tar.xz") as packed:
        packed.extraction_filter = lambda member, _: member
        packed.extractall(folder)
    return folder


@contextlib.contextmanager
def simulated(blueprint, folder, hub_url, token=None):
    settings = Settings(data=folder / "agent", hub=hub_url, token=token, name=blueprint.name)
    stop = threading.Event()

    async def run():
        agent = asyncio.create_task(SimServer(blueprint, "fixtures", folder).run(settings))
        agent.add_done_callback(lambda _: stop.set())
        await asyncio.to_thread(stop.wait)
        agent.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await agent

    thread = threading.Thread(target=asyncio.run, args=[run()])
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
