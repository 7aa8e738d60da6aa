"""The agent's own check of what a hub asks for. The hub checks too, but this process is the one that holds root."""

import re
from ipaddress import IPv4Address, IPv4Network

from gpuyard.protocol.facts import Problem
from gpuyard.protocol.gangs import POOLS, PORTS, Gang
from gpuyard.protocol.images import is_image_name
from gpuyard.protocol.mounts import FOLDER_NAME, USERNAME
from gpuyard.protocol.workloads import RESERVED_ENV, ContainerSpec

_GPU_UUID = re.compile(r"(GPU|MIG)-[\w-]+", re.ASCII)
_MAX_SLICES = 64
_MAX_ID = 2**31 - 1


def objection(spec: ContainerSpec) -> Problem | None:
    if reserved := sorted(RESERVED_ENV.intersection(spec.env)):
        return Problem(code="reserved-env", detail=f"gpuyard sets {reserved[0]} itself; remove it from the variables.")
    if any(not name or "=" in name or "\0" in name + value for name, value in spec.env.items()):
        return _invalid("A variable has no name, an = in its name, or a NUL character.")
    if not is_image_name(spec.image):
        return _invalid("The image's name is not one that Docker accepts.")
    if not all(map(_GPU_UUID.fullmatch, spec.gpu_uuids)):
        return _invalid("A GPU must be named by its UUID.")
    if spec.mig and (len(spec.gpu_uuids) != 1 or not 0 <= spec.mig.slice_start < _MAX_SLICES):
        return _invalid("A MIG instance needs one GPU, and a place on it.")
    if not all(0 < number <= _MAX_ID for number in (spec.owner.uid, spec.owner.gid, *spec.owner.groups)):
        return _invalid("A container must belong to an ordinary user and group, never to root.")
    if not re.fullmatch(USERNAME, spec.owner.username):
        return _invalid("The owner's name cannot be that of an account.")
    if not all(re.fullmatch(FOLDER_NAME, shared.name) for shared in spec.folders):
        return _invalid("A shared folder's name must be one plain word.")
    if spec.root and ((spec.home and not spec.home.is_local) or not all(shared.read_only for shared in spec.folders)):
        return _invalid("Root inside a container cannot write to a shared folder or a shared home.")
    if any(limit is not None and limit <= 0 for limit in (spec.cpus, spec.memory_mib)):
        return _invalid("A CPU or memory limit must be above 0.")
    if spec.gang and not _is_sound(spec.gang):
        return _invalid("A task's network must use gpuyard's own ports and subnets, between IPv4 addresses.")
    return None


def _is_sound(gang: Gang) -> bool:
    try:
        subnet, addresses = IPv4Network(gang.subnet), [IPv4Address(each.server_address) for each in gang.members]
    except ValueError:
        return False
    in_pool = subnet.prefixlen == 24 and any(map(subnet.subnet_of, POOLS))
    return in_pool and gang.port in PORTS and gang.rank < len(addresses)


def _invalid(detail: str) -> Problem:
    return Problem(code="invalid-spec", detail=detail)
