"""Which slot goes with which of the GPUs that a watcher reads."""

from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from gpuyard.gpu.reading import GpuProcess, GpuReading, MigInstance
from gpuyard.hub.pools.figures import with_figures
from gpuyard.hub.pools.node import slots_of
from gpuyard.kube.nodes import Offer


def slots(**counts):
    resources = {"whole": "nvidia.com/gpu", "small": "nvidia.com/mig-1g.10gb"}
    offers = tuple(Offer(resource=resources[kind], capacity=count, allocatable=count) for kind, count in counts.items())
    return slots_of(offers, None, None)


def gpu(index, *containers, **fields):
    processes = tuple(GpuProcess(pid=pid, container_id=each) for pid, each in enumerate(containers))
    return GpuReading(index=index, sampled_at=None, uuid=f"GPU-{index}", processes=processes, power_w=300, **fields)


def sliced(index, *containers):
    parts = [MigInstance(uuid=f"MIG-{used}", profile="1g.10gb", memory_used_mib=used) for used in (5, 6)]
    return gpu(index, *containers, mig_enabled=True, mig_instances=tuple(parts))


def lay(slots, gpus, before=None, **held):
    holdings = [SimpleNamespace(docker_id=container, gpu_uuids=uuids) for container, uuids in held.items()]
    return with_figures(slots, SimpleNamespace(gpus=gpus), holdings, before or {})


def test_a_slot_follows_its_work_stays_while_that_rests_and_gives_way_to_anothers():
    _, seen = lay(slots(whole=3), [gpu(0), gpu(1), gpu(2, "a")], a=["slot-1"])
    _, resting = lay(slots(whole=3), [gpu(0), gpu(1), gpu(2)], seen, a=["slot-1"])
    assert seen == resting == {"slot-2": "GPU-0", "slot-3": "GPU-1", "slot-1": "GPU-2"}
    _, mended = lay(slots(whole=3), [gpu(0), gpu(1), gpu(2, "b")], seen, a=["slot-1"], b=["slot-2"])
    assert (mended["slot-1"], mended["slot-2"]) == ("GPU-0", "GPU-2")


def test_an_instance_has_its_own_memory_and_its_holders_processes_but_not_its_boards_power():
    rows, _ = lay(
        slots(whole=1, small=2), [sliced(0, "b", "a", "other"), gpu(1)], a=["slot-1g.10gb-1"], b=["slot-1g.10gb-2"]
    )
    assert [(row.uuid, row.memory_used_mib, row.power_w, [p.container_id for p in row.processes]) for row in rows] == [
        ("slot-1", None, 300, []),
        ("slot-1g.10gb-1", 5, None, ["a", "other"]),
        ("slot-1g.10gb-2", 6, None, ["b"]),
    ]


def test_instances_that_pass_for_whole_gpus_are_read_too():
    rows, devices = lay(slots(whole=2), [sliced(0)])
    assert (list(devices.values()), [row.mig_enabled for row in rows]) == (["MIG-5", "MIG-6"], [None, None])


@given(st.integers(0, 4), st.lists(st.lists(st.sampled_from(["a", "b", "other", None]), max_size=2), max_size=5))
def test_whatever_a_watcher_reads_each_slot_has_one_row_and_no_gpu_two(count, containers):
    gpus = [gpu(index, *each) for index, each in enumerate(containers)]
    rows, devices = lay(slots(whole=count), gpus, a=["slot-1", "slot-3"], b=["slot-2"])
    assert sorted(row.uuid for row in rows) == [slot.uuid for slot in slots(whole=count)]
    assert list(devices.values()) == [each.uuid for each in gpus[:count]]
