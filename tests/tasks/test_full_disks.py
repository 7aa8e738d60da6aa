"""Tasks' files on a disk that fills up."""

import asyncio
import shutil
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from gpuyard.agent.results.errands import send_logs
from gpuyard.agent.results.runs import Runs
from gpuyard.gateway.results import outputs
from gpuyard.gateway.results.messages import TakeOutputs
from gpuyard.protocol.results import Left, LogEnd, OutputFile, WantLog
from gpuyard.protocol.tunnel import TunnelError
from gpuyard.protocol.workloads import TaskRun


class ScriptedTunnel:
    def __init__(self, *notes):
        self._notes, self.told = list(notes), asyncio.Queue()
        self.tell = self.told.put

    async def receive(self, _shape=None):
        return self._notes.pop(0) if self._notes else await asyncio.Future()


class EngineWithAnEndedRun:
    def __init__(self, root):
        self.root = root

    async def follow_log(self, _container_id, _after):
        yield b"saving\n", "cursor"

    async def container(self, _container_id):
        return SimpleNamespace(state="exited")

    async def setup(self):
        return SimpleNamespace(root=self.root)


async def test_outputs_that_filled_a_servers_disk_are_still_offered_and_the_log_warns_of_a_gap(tmp_path):
    runs = Runs(EngineWithAnEndedRun(tmp_path), tmp_path, asyncio.create_task, lambda: None)
    spec = SimpleNamespace(task=TaskRun(task_id="task", attempt=1))
    order = SimpleNamespace(workload_id="run", want="running", spec=spec)
    run = runs.follow(SimpleNamespace(order=order, container=SimpleNamespace(id="container")))
    run.outputs.mkdir(parents=True)
    (run.outputs / "checkpoint").write_bytes(bytes(100))
    (run.folder / "log-place.new").symlink_to("/dev/full")
    tunnel = ScriptedTunnel(WantLog(number=1, workload_id="run", offset=0))
    async with asyncio.timeout(20):
        await run.following
        sending = asyncio.create_task(send_logs(None, tunnel, SimpleNamespace(runs=runs)))
        _ready, piece, warning, end = [await tunnel.told.get() for _ in range(4)]
    sending.cancel()
    assert run.left == Left(log=True, output_files=1, output_bytes=100)
    assert (piece.text, warning.offset, end) == ("saving\n", len("saving\n"), LogEnd(1))
    assert warning.text.strip() == "[Lines of this log may be missing, as the server's disk was full.]"


async def test_outputs_for_which_the_hub_has_no_room_any_more_are_given_up_before_they_fill_its_disk(tmp_path):
    too_much = shutil.disk_usage(tmp_path).total
    tunnel = ScriptedTunnel(OutputFile(path="checkpoint", size_bytes=too_much, mode=0o644, modified_s=0), b"data", None)
    gateway = SimpleNamespace(tunnels=SimpleNamespace(open=lambda _job: nullcontext(tunnel)))
    order = TakeOutputs(server_id="a", workload_id="run", folder=str(tmp_path), limit_bytes=too_much, expected_bytes=0)
    with pytest.raises(TunnelError, match="disk is too full"):
        await outputs.take(gateway, order)
    assert list(tmp_path.iterdir()) == []
