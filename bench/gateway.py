"""What the gateway adds to a keystroke, how much it carries, and whether heartbeats are late meanwhile.

Run `python bench/gateway.py` as root. A hub, its gateway, an agent and this client share the loopback of a private
Docker Engine's namespace. The peer is the same exec, straight on Docker's socket.
"""

import asyncio
import statistics
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from gpuyard.agent.docker.engine import DockerEngine
from gpuyard.cli.containers.ssh_files import write_entries
from gpuyard.client import Client
from gpuyard.client.tunnels import run_to_end
from gpuyard.errors import GpuyardError
from gpuyard.protocol.exec import Exec, Size
from gpuyard.protocol.tunnel import CHUNK_BYTES
from tests.lab import BUSYBOX, GPUYARD, Engine, Process, free_port
from tests.lab.hub import PASSWORD
from tests.lab.nvml import FakeDriver

KEYSTROKES = 300
CHUNKS = 1000
COPIES = 3
TOTAL_BYTES = CHUNKS * CHUNK_BYTES
ECHO = ("sh", "-c", "stty raw -echo; printf .; exec cat")
SOURCE = ("sh", "-c", f"dd if=/dev/zero bs={CHUNK_BYTES} count={CHUNKS} 2>/dev/null")
SINK = ("sh", "-c", f"dd of=/dev/null bs={CHUNK_BYTES} 2>/dev/null")
HEARTBEAT_LATE_S = 2  # one is due each second


async def keystrokes_ms(*programs):
    """Each one's times. They take turns, so that a busy moment falls on all alike."""
    outputs, times = [aiter(program.output()) for program in programs], [[] for _ in programs]
    for output in outputs:
        await anext(output)
    for _ in range(KEYSTROKES):
        for program, output, own in zip(programs, outputs, times, strict=True):
            await asyncio.sleep(0.002)
            began = time.perf_counter()
            await program.write(b"k")
            await anext(output)
            own.append((time.perf_counter() - began) * 1000)
    return times


async def mb_per_s(opening, sends):
    async with opening as program:
        began, received_bytes, chunk = time.perf_counter(), 0, bytes(CHUNK_BYTES)
        if sends:
            for _ in range(CHUNKS):
                await program.write(chunk)
            if ending := program.end_input():
                await ending
        async for piece in program.output():
            received_bytes += sum(len(part) for part in piece if isinstance(part, bytes))
        assert received_bytes == (0 if sends else TOTAL_BYTES)
        return TOTAL_BYTES / 1e6 / (time.perf_counter() - began)


async def measure(hub, box):
    docker = DockerEngine()

    def straight(command, terminal=None):
        return docker.execute(box.docker_id, Exec(workload_id="", command=command, terminal=terminal))

    async with straight(ECHO, Size(24, 80)) as peer, hub.terminals.attach(box, ECHO, size=(24, 80)) as ours:
        peer_ms, ours_ms = await keystrokes_ms(peer, ours)
    for name, percent in (("median", 50), ("95th percentile", 95)):
        direct, through = (statistics.quantiles(times, n=100)[percent - 1] for times in (peer_ms, ours_ms))
        print(f"  keystroke, {name}: {through:.2f} ms, Docker {direct:.2f}: adds {through - direct:.2f} (at most 5)")
    for name, command in (("out of", SOURCE), ("into", SINK)):
        sends = command is SINK
        direct = statistics.median([await mb_per_s(straight(command), sends) for _ in range(COPIES)])
        through = statistics.median([await mb_per_s(hub.terminals.attach(box, command), sends) for _ in range(COPIES)])
        print(f"  {name} the container: {through:.0f} MB/s (at least 100), {through / direct:.2f} of {direct:.0f}")
    await docker.close()


def measure_ssh(hub, folder):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"], check=True)
    hub.ssh.add_key((folder / "key.pub").read_text())
    write_entries(folder, "yard", hub.ssh.address())
    ssh = ["ssh", "-n", "-F", folder / "config", "-i", folder / "key", "-o", "IdentityAgent=none", "bench.yard"]
    began = time.perf_counter()
    subprocess.run([*ssh, SOURCE[-1]], stdout=subprocess.DEVNULL, check=True)
    print(
        f"  out of the container by ssh, with signing in: {TOTAL_BYTES / 1e6 / (time.perf_counter() - began):.0f} MB/s"
    )


@contextmanager
def heartbeats_watched(hub, server_id):
    heard, done = set(), threading.Event()

    def watch():
        while not done.wait(0.25):
            heard.add(hub.servers.get(server_id).last_online_at)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
    longest_s = max((later - earlier).total_seconds() for earlier, later in pairwise(sorted(heard)))
    print(f"  longest gap between {len(heard)} heartbeats: {longest_s:.2f} s (late from {HEARTBEAT_LATE_S})")


def bench(folder, tls):
    port = free_port()
    url, ca_file = (
        (f"https://127.0.0.1:{port}", folder / "hub/tls/ca.pem") if tls else (f"http://127.0.0.1:{port}", None)
    )

    def signed_in():
        with suppress(GpuyardError), Client(url, ca_file=ca_file) as stranger:
            return stranger.signed_in_as("admin", PASSWORD)

    with ExitStack() as stack:
        # Off loopback a hub speaks TLS. This namespace leads nowhere.
        argv = [*GPUYARD, "hub", "--data", folder / "hub", "--port", port, "--host", "0.0.0.0" if tls else "127.0.0.1"]
        process = stack.enter_context(Process(argv, folder / "hub.log", env={"GPUYARD_ADMIN_PASSWORD": PASSWORD}))
        hub = stack.enter_context(process.wait_until(signed_in, "the hub", timeout_s=60))
        argv = [*GPUYARD, "agent", "--hub", url, "--token", hub.join_tokens.create().token, "--data", folder / "agent"]
        agent = stack.enter_context(Process(argv, folder / "agent.log", env=FakeDriver(folder / "driver").env))
        agent.wait_until(lambda: any(server.status == "online" for server in hub.servers.list()), "the agent")
        box = hub.containers.wait_until_started(hub.containers.run(BUSYBOX, ["sleep", "600"], name="bench", wait=True))
        stack.callback(hub.containers.delete, box)
        print("With TLS" if tls else "Without TLS")
        with heartbeats_watched(hub, box.assigned_server_id):
            run_to_end(measure(hub, box))
            measure_ssh(hub, folder)


if __name__ == "__main__":
    if sys.argv[1:] == ["--inside"]:
        for tls in (False, True):
            with TemporaryDirectory() as scratch:
                bench(Path(scratch), tls)
    else:
        with Engine() as engine:
            status = subprocess.call(engine.wrap([sys.executable, __file__, "--inside"]))
        sys.exit(status)
