from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuyard.scheduler.fit import is_model
from gpuyard.scheduler.model import Gpu, Request, Server
from gpuyard.scheduler.planning import plan

STATES = {".": "free", "a": "allocated", "o": "outside", "x": "unavailable"}


def server(name, gpus, model="NVIDIA A100-SXM4-40GB", **fields):
    """`gpus` is a picture, one character a GPU: see STATES."""
    cards = tuple(Gpu(f"{name}/{index}", model, STATES[mark]) for index, mark in enumerate(gpus))
    return Server(name, name, cards, **{"cpus": 32, "memory_mib": 100_000, **fields})


def ask(id="work", gpus=1, **fields):
    return Request(id, "app:1", gpus, **fields)


def test_small_work_goes_where_it_leaves_whole_servers_free():
    result = plan([server("empty", "...."), server("nearly-full", "aao.")], [ask("small"), ask("large", 4)])
    assert result.starts["small"].gpu_uuids == ("nearly-full/3",)
    assert result.starts["large"].server_id == "empty"


def test_work_goes_to_the_server_that_has_its_image():
    fleet = [server("tight", "."), server("has-it", "....", images=frozenset({"app:1"}))]
    assert plan(fleet, [ask()]).starts["work"].server_id == "has-it"


def test_a_stopped_container_gets_its_earlier_gpu_where_it_is_free():
    assert plan([server("s", "...")], [ask(previous_gpu_uuids=("s/2",))]).starts["work"].gpu_uuids == ("s/2",)
    assert plan([server("s", "..a")], [ask(previous_gpu_uuids=("s/2",))]).starts["work"].gpu_uuids == ("s/0",)


def test_work_without_a_gpu_does_not_crowd_out_work_with_one():
    result = plan([server("s", "..")], [ask("cpu", 0), ask("gpu", 2)])
    assert [(start.cpus, start.memory_mib) for start in result.starts.values()] == [(8, 22_500), (32, 90_000)]


@pytest.mark.parametrize(
    ("fleet", "request_", "code", "reason"),
    [
        ([], ask(), "no-servers", "No server has joined yet; an admin can add one on the Server page."),
        (
            [server("a", "aox."), server("b", "aa..")],
            ask(gpus=3),
            "no-free-gpus",
            "No server has 3 free GPUs now (3 allocated, 1 in use outside gpuyard, 1 out of service); "
            "the most free on one server is 2.",
        ),
        ([server("a", "..")], ask(gpus=3), "never-fits", "No server has 3 GPUs; the most that can be asked for is 2."),
        (
            [server("a", ".")],
            ask(gpu_models=("A10",)),
            "no-such-gpu-model",
            "No server has a GPU of the model A10; the models are NVIDIA A100-SXM4-40GB.",
        ),
        (
            [server("a", ".", closed="is offline"), server("b", ".")],
            ask(server_id="a"),
            "server-unavailable",
            "a is offline.",
        ),
        (
            [server("a", ".", reserved_cpus=30)],
            ask(cpus=4),
            "no-free-cpu-or-memory",
            "Other work has reserved too much to leave 4 CPUs free.",
        ),
    ],
)
def test_what_cannot_start_is_told_why(fleet, request_, code, reason):
    wait = plan(fleet, [request_]).waits["work"]
    assert (wait.code, wait.reason) == (code, reason)


@pytest.mark.parametrize(
    ("name", "wanted", "matches"),
    [
        ("NVIDIA A100-SXM4-40GB", "a100", True),
        ("NVIDIA A100-SXM4-40GB", "NVIDIA A100-SXM4-40GB", True),
        ("NVIDIA A100-SXM4-40GB", "A10", False),
        ("NVIDIA GeForce RTX 4090", "rtx4090", True),
        ("NVIDIA L40S", "L40", False),
        ("NVIDIA L4", ".*", False),
        (None, "A100", False),
    ],
)
def test_a_model_is_matched_by_whole_words(name, wanted, matches):
    assert is_model(name, wanted) == matches


@given(
    st.lists(st.text("..aox", max_size=8), max_size=5),
    st.lists(st.tuples(st.integers(0, 8), st.none() | st.integers(1, 40)), max_size=20),
)
def test_nothing_is_overbooked_and_every_request_gets_one_answer(pictures, wishes):
    fleet = [server(f"s{number}", picture) for number, picture in enumerate(pictures)]
    queue = [ask(str(number), gpus, cpus=cpus) for number, (gpus, cpus) in enumerate(wishes)]
    result = plan(fleet, queue)
    assert sorted([*result.starts, *result.waits]) == sorted(request.id for request in queue)
    free = Counter((each.id, gpu.uuid) for each in fleet for gpu in each.gpus if gpu.availability == "free")
    assert Counter((start.server_id, uuid) for start in result.starts.values() for uuid in start.gpu_uuids) <= free
    cpus = Counter()
    for request in queue:
        if start := result.starts.get(request.id):
            assert len(start.gpu_uuids) == request.gpus
            cpus[start.server_id] += request.cpus or 0
    assert max(cpus.values(), default=0) <= 32
    assert plan(fleet[::-1], queue).starts == result.starts


def test_a_server_takes_no_more_containers_than_its_orders_can_carry():
    fleet = [server("a", "", workload_count=99), server("b", "", workload_count=98)]
    result = plan(fleet, [ask(str(number), 0) for number in range(4)])
    assert [start.server_id for start in result.starts.values()] == ["b", "a", "b"]
    assert result.waits["3"].code == "server-crowded"
