from datetime import UTC, datetime

import pytest

from gpuyard.gpu.reading import GpuReading
from gpuyard.hub.images.access import is_allowed
from gpuyard.hub.images.catalogue import CATALOGUE
from gpuyard.hub.images.patterns import checked
from gpuyard.protocol.cuda import Driver, need_of
from gpuyard.protocol.images import canonical, is_image_name

DIGEST = "@sha256:" + "a" * 64


@pytest.mark.parametrize(
    ("pattern", "allowed", "refused"),
    [
        (
            "nvcr.io",
            ["nvcr.io/nvidia/pytorch:24.05-py3", "NVCR.io/x"],
            ["nvcr.io.example.org/x", "x/nvcr.io", "nvcr.io"],
        ),
        ("https://nvcr.io/", ["nvcr.io/x"], ["nvcr.io:5000/x"]),
        ("*.example.org", ["hub.example.org/a/b"], ["other.org/a.example.org/b", "example.org/a"]),
        ("registry:5000/*", ["registry:5000/a:1"], ["registry:5000", "registry/a"]),
        ("pytorch/*", ["docker.io/pytorch/pytorch", f"pytorch/a{DIGEST}"], ["example.org/pytorch/a", "Pytorch/a"]),
        ("ubuntu", ["index.docker.io/library/ubuntu:22.04", f"ubuntu{DIGEST}"], ["someone/ubuntu", "ubuntu2"]),
        ("docker.io/library/ubuntu:24.*", ["ubuntu:24.04"], ["ubuntu", f"ubuntu:24.04{DIGEST}"]),
        ("ubuntu:24.04", ["library/ubuntu:24.04"], ["ubuntu:24.041"]),
        (f"ubuntu{DIGEST}", [f"ubuntu:1{DIGEST}"], ["ubuntu"]),
        ("docker.io", ["ubuntu", "a/b", "cafe:latest"], ["cafe", "sha256:cafe", "a" * 64, "quay.io/a"]),
        ("[::1]:5000/*", ["[::1]:5000/a"], ["1:5000/a"]),
    ],
)
def test_a_pattern_means_the_same_however_an_image_is_spelt(pattern, allowed, refused):
    assert [name for name in allowed + refused if is_allowed([checked(pattern)], name)] == allowed


def driver(board, version, cuda):
    return Driver.of([GpuReading(index=0, name=board, driver=version, cuda=cuda, sampled_at=datetime.now(UTC))])


def test_an_image_takes_a_new_driver_or_an_older_branch_that_it_names():
    need = need_of({"NVIDIA_REQUIRE_CUDA": "cuda>=12.8 brand=tesla,driver>=535,driver<536", "CUDA_VERSION": "12.9.0"})
    assert driver("NVIDIA A100", "570.86.10", "12.8").meets(need)
    assert driver("NVIDIA A100", "535.247.01", "12.2").meets(need)
    assert driver("NVIDIA A100", None, None).meets(need)
    assert not driver("NVIDIA GeForce RTX 4090", "535.247.01", "12.2").meets(need)
    assert not driver("NVIDIA A100", "545.23.08", "12.3").meets(need)


@pytest.mark.parametrize(
    ("env", "version"),
    [
        ({"CUDA_VERSION": "12.10.1"}, (12, 10)),
        ({"CUDA_VERSION": "soon"}, None),
        ({"NVIDIA_REQUIRE_CUDA": "arch>=7.0"}, None),
        ({"NVIDIA_REQUIRE_CUDA": "cuda>=13.0", "NVIDIA_DISABLE_REQUIRE": "1"}, None),
    ],
)
def test_other_ways_to_state_a_need(env, version):
    assert getattr(need_of(env), "version", None) == version


def test_the_catalogue_is_spelt_as_servers_report_it():
    assert all(is_image_name(name) and canonical(name) == name for name in CATALOGUE)
