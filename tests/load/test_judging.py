"""What counts as use, what exceeds a share, and what a failure means."""

import asyncio
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from gpuyard.agent.edges import Container, Meters
from gpuyard.agent.load.attempt import Attempt
from gpuyard.agent.load.gpu_use import gpu_use
from gpuyard.agent.load.kernels import Kernel, kernels
from gpuyard.agent.load.series import Series
from gpuyard.agent.load.share_guard import ShareGuard
from gpuyard.agent.workloads import failures
from gpuyard.gpu.reading import GpuProcess, GpuReading
from gpuyard.protocol.load import MAX_SAMPLES, Load
from gpuyard.protocol.workloads import App, ContainerSpec, GpuShare, Owner

WHOLE = ContainerSpec(name="n", owner=Owner(username="member1", uid=50001, gid=50001), image="i", gpu_uuids=("GPU-a",))
SHARE = ContainerSpec(name="n", owner=WHOLE.owner, image="i", gpu_uuids=("GPU-a",), share=GpuShare(thousandths=250))


def reading(percent=0, **memory_mib):
    processes = tuple(
        GpuProcess(pid=pid, name="/usr/bin/python", container_id=name.rstrip("2"), used_memory_mib=mib)
        for pid, (name, mib) in enumerate(memory_mib.items(), 1)
    )
    return [GpuReading(index=0, sampled_at=None, uuid="GPU-a", gpu_percent=percent, processes=processes)]


def idle_after_ten_minutes(
    spec=WHOLE, gpus=None, cpus=0.02, bytes_s=100, kernel=lambda second: Kernel("idle", "09:00")
):
    run = Attempt("attempt", "mine", spec, 0)
    for second in range(0, 661, 10):
        run.take_gpus(gpu_use("mine", spec, reading(mine=9000) if gpus is None else gpus), second)
        meters = None if cpus is None else Meters(cpu_s=cpus * second, memory_mib=900, moved_bytes=bytes_s * second)
        run.take_meters(meters, second)
        run.take_kernels([kernel(second)], second)
    return run.idle_s(660) >= 600


def test_an_open_notebook_that_only_holds_memory_is_idle():
    assert idle_after_ten_minutes()
    assert idle_after_ten_minutes(SHARE, reading(99, theirs=5000))


@pytest.mark.parametrize(
    "work",
    [
        {"gpus": reading(40, mine=9000)},
        {"gpus": reading(None, mine=9000)},
        {"gpus": []},
        {"spec": SHARE, "gpus": reading(99, mine=500, theirs=5000)},
        {"cpus": 0.3},
        {"cpus": None},
        {"bytes_s": 2_000_000},
        {"kernel": lambda second: Kernel("busy", "09:00")},
        {"kernel": lambda second: Kernel("idle", f"09:{second // 300:02}")},
    ],
)
def test_work_of_any_kind_and_figures_that_cannot_be_read_are_not_idle(work):
    assert not idle_after_ten_minutes(**work)


@pytest.mark.parametrize(
    ("answer", "states"),
    [(b'[{"execution_state": "busy"}]', ["busy", "busy"]), (b"\xff", []), (b'[{"a":' + b"[" * 30_000, [])],
    ids=["sound", "not-text", "nested"],
)
async def test_whatever_answers_for_jupyter_does_the_agent_no_harm(answer, states):
    async def connect(*_):
        reader = asyncio.StreamReader()
        reader.feed_data(b"HTTP/1.0 200 OK\r\n\r\n" + answer)
        reader.feed_eof()
        return reader, SimpleNamespace(write=len, close=list)

    app = App(port=8888, base_path="/c/", keep_prefix=False, kind="jupyter")
    assert [each.execution_state for each in await kernels(SimpleNamespace(connect=connect), "mine", app)] == states


def test_a_greedy_container_is_warned_and_then_loses_its_largest_process_alone():
    guard, greedy = ShareGuard(10_000), gpu_use("mine", SHARE, reading(mine=3000, mine2=9000, theirs=20_000))
    assert guard.judge(greedy, 15, 0).news.detail.startswith("It uses 12,000 MiB of GPU memory")
    assert guard.judge(greedy, 15, 14) == (None, None, False)
    assert guard.judge(greedy, 15, 15)[1:] == (2, False)
    assert guard.judge(greedy, 15, 16) == (None, None, False)
    assert guard.judge(greedy, 15, 20) == (None, 2, True)
    assert guard.judge(gpu_use("mine", SHARE, reading(mine=3000, theirs=30_000)), 15, 21) == (None, None, False)
    assert [guard.judge(greedy, None, second).end_pid for second in (30, 9999)] == [None, None]


def test_a_month_fits_one_chart_and_keeps_its_peak():
    series, at = Series(), datetime.now(UTC)
    for step in range(20_000):
        series.add(Load(cpus=2, memory_mib=9000 if step == 777 else 100), 10)
        series.end_step(at)
    assert MAX_SAMPLES // 2 <= len(series.samples) < MAX_SAMPLES
    assert max(sample.load.memory_mib for sample in series.samples) == series.whole.peak().memory_mib == 9000
    assert (series.whole.mean().cpus, series.whole.mean().gpu_percent) == (2, None)


@pytest.mark.parametrize(
    ("exit_code", "last_line", "code"),
    [
        (1, "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB", "out-of-gpu-memory"),
        (1, "XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate", "out-of-gpu-memory"),
        (1, "Unexpected bus error. This might be caused by insufficient shared memory (shm).", "out-of-shared-memory"),
        (127, "bash: line 1: pyhton: command not found", "command-not-found"),
        (127, "sh: 1: pyhton: not found", "command-not-found"),
        (1, "cupy.cuda.memory.OutOfMemoryError: Out of memory allocating 8 bytes", "out-of-gpu-memory"),
        (1, "KeyError: not found", None),
    ],
)
def test_a_failure_is_explained_by_its_last_lines(exit_code, last_line, code):
    container = Container(id="c", name="n", image="i", image_id="i", state="exited", exit_code=exit_code)
    assert getattr(failures.cause(container, WHOLE, f"epoch 1\n{last_line}\n"), "code", None) == code
