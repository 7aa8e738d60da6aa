"""What a container is told of its owner, its task and the task's members, under Docker and in a pod alike."""

from collections.abc import Sequence
from typing import NamedTuple

from gpuyard.protocol.gangs import Gang, host_name
from gpuyard.protocol.results import OUTPUTS_INSIDE
from gpuyard.protocol.workloads import ContainerSpec

MASTER_PORT = 29500  # PyTorch's default; each task has addresses of its own
INTERFACE = "eth0"  # a member has no other


class Members(NamedTuple):
    hosts: Sequence[str]  # by rank
    master: str
    rank: str

    @classmethod
    def of(cls, gang: Gang) -> "Members":
        return cls([host_name(rank) for rank in range(len(gang.members))], gang.address(0), str(gang.rank))


def given_variables(spec: ContainerSpec, gpu_count: int, members: Members | None) -> dict[str, str]:
    """The user's own take precedence."""
    name = "root" if spec.root else spec.owner.username
    account = {"HOME": spec.home_inside, "USER": name, "LOGNAME": name}
    if spec.task is None:
        return account
    task = {
        "GPUYARD_TASK_ID": spec.task.task_id,
        "GPUYARD_ATTEMPT": str(spec.task.attempt),
        "GPUYARD_OUTPUT": OUTPUTS_INSIDE,
        "PYTHONUNBUFFERED": "1",  # without a terminal Python holds its output back, and the log would not be live
    }
    return account | launch_variables(spec, gpu_count, members) | task


def launch_variables(spec: ContainerSpec, gpu_count: int, members: Members | None) -> dict[str, str]:
    processes = max(1, gpu_count)
    launch = {
        "NNODES": len(members.hosts) if members else 1,
        "NODE_RANK": members.rank if members else 0,
        "NPROC_PER_NODE": processes,
        "MASTER_ADDR": members.master if members else "127.0.0.1",
        "MASTER_PORT": MASTER_PORT,
    }
    # torchrun takes the default of each flag from PET_ and the flag's name. A user's plain value goes there too.
    values = launch | {f"PET_{name}": spec.env.get(name, value) for name, value in launch.items()}
    if members:
        hosts = ",".join(members.hosts)
        values |= {"GPUYARD_HOSTS": hosts, "NCCL_SOCKET_IFNAME": INTERFACE, "GLOO_SOCKET_IFNAME": INTERFACE}
        # These count processes. Where a member has several GPUs, only its launcher knows how many it starts.
        if processes == 1:
            values |= {"WORLD_SIZE": len(members.hosts), "RANK": members.rank, "LOCAL_RANK": 0}
    return {name: str(value) for name, value in values.items()}
