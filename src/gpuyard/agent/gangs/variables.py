"""What a task is told of its members."""

from gpuyard.protocol.gangs import host_name
from gpuyard.protocol.workloads import ContainerSpec

MASTER_PORT = 29500  # PyTorch's default; each task has addresses of its own
INTERFACE = "eth0"  # a member has no other


def launch_variables(spec: ContainerSpec) -> dict[str, str]:
    gang, processes = spec.gang, max(1, len(spec.gpu_uuids))
    launch = {
        "NNODES": len(gang.members) if gang else 1,
        "NODE_RANK": gang.rank if gang else 0,
        "NPROC_PER_NODE": processes,
        "MASTER_ADDR": gang.address(0) if gang else "127.0.0.1",
        "MASTER_PORT": MASTER_PORT,
    }
    # torchrun takes the default of each flag from PET_ and the flag's name. A user's plain value goes there too.
    values = launch | {f"PET_{name}": spec.env.get(name, value) for name, value in launch.items()}
    if gang:
        hosts = ",".join(map(host_name, range(len(gang.members))))
        values |= {"GPUYARD_HOSTS": hosts, "NCCL_SOCKET_IFNAME": INTERFACE, "GLOO_SOCKET_IFNAME": INTERFACE}
        # These count processes. Where a member has several GPUs, only its launcher knows how many it starts.
        if processes == 1:
            values |= {"WORLD_SIZE": len(gang.members), "RANK": gang.rank, "LOCAL_RANK": 0}
    return {name: str(value) for name, value in values.items()}
