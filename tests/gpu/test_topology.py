import asyncio

from gpuyard.gpu.sampler import SamplerProcess
from tests.lab.nvml import FakeDriver


def labels(driver):
    """Of each GPU's NVLink group, and of its PCIe root."""
    found = asyncio.run(SamplerProcess(driver.env).topology(driver.uuids))
    rows = [found.get(uuid) for uuid in driver.uuids]
    return ["".join(getattr(row, name, None) or "-" for row in rows) for name in ("nvlink_group", "pcie_root")]


def test_a_mesh_falls_into_the_groups_that_are_joined_each_to_each(tmp_path):
    driver = FakeDriver(tmp_path, gpus=8)
    for group in (range(4), range(4, 8), *((gpu, gpu + 4) for gpu in range(4))):
        driver.join_by_nvlink(*group)
    for gpu in range(8):
        driver.set(gpu, numa_node=gpu // 4, pcie_root=gpu // 2)
    assert labels(driver) == ["00001111", "00112233"]


def test_the_numa_node_stands_in_for_a_root_and_what_the_driver_does_not_say_is_unknown(tmp_path):
    driver = FakeDriver(tmp_path, gpus=5)
    assert labels(driver) == ["-----", "-----"]
    for gpu in range(5):
        driver.set(gpu, numa_node=gpu % 2, pcie_root=gpu)
    driver.join_by_nvlink(0, 1, 4)
    driver.lose(4)
    assert labels(driver) == ["00---", "0101-"]
