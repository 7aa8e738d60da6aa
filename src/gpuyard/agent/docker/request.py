"""The one place where a container's restrictions are set."""

import resource
from collections.abc import Set

from gpuyard.agent.docker import sharing
from gpuyard.agent.edges import NewContainer
from gpuyard.protocol.gangs import Gang, host_name
from gpuyard.protocol.results import CODE_INSIDE
from gpuyard.protocol.variables import Members, given_variables
from gpuyard.protocol.workloads import RESERVED_ENV, STOP_GRACE_S, ContainerSpec

SAVED_LABEL = "gpuyard.saved"
WORKLOAD_LABEL = "gpuyard.workload"
OWNER_LABEL = "gpuyard.owner"

PIDS_LIMIT = 16384  # threads count too
OPEN_FILES = 524288  # Engine 29 leaves a container 1,024, too few for a data loader's workers
ROOT_CAPABILITIES = ("CHOWN", "DAC_OVERRIDE", "FOWNER", "SETGID", "SETUID")  # what apt needs
_MIB = 1024 * 1024


def create_request(new: NewContainer, cdi_devices: Set[str] = frozenset()) -> dict[str, object]:
    spec = new.spec
    memory_bytes = (spec.memory_mib or 0) * _MIB
    # More than this machine lets the agent have, Docker may be unable to give.
    open_files = min(OPEN_FILES, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    return {
        "Image": new.image,
        "Cmd": spec.command or None,
        "Entrypoint": [""] if spec.skip_entrypoint else None,
        "User": "0:0" if spec.root else f"{spec.owner.uid}:{spec.owner.gid}",
        "WorkingDir": CODE_INSIDE if has_code(spec) else spec.home_inside,
        "Env": _environment(spec) + _earlier_share(new),
        "Labels": {WORKLOAD_LABEL: new.workload_id, OWNER_LABEL: spec.owner.username, SAVED_LABEL: ""},
        # An image's own command is often a shell, which exits at once without these.
        "Tty": not (spec.command or spec.task),
        "OpenStdin": not (spec.command or spec.task),
        "StopTimeout": STOP_GRACE_S,
        **(_as_member(spec.gang, new.network) if spec.gang else {}),
        "HostConfig": {
            "CapDrop": ["ALL"],
            "CapAdd": ROOT_CAPABILITIES if spec.root else None,
            "GroupAdd": list(map(str, spec.owner.groups)),
            "Mounts": _mounts(new),
            "SecurityOpt": ["no-new-privileges"],
            "IpcMode": "private",
            "Init": True,
            "RestartPolicy": {"Name": "no"},
            "NetworkMode": new.network,
            "ExtraHosts": _peers(spec.gang) if spec.gang else None,
            # json-file would spoil a character that falls on the 16 KiB border of a long line.
            "LogConfig": {
                "Type": "local",
                "Config": {"max-size": _log_file_size(spec), "max-file": "3", "compress": "false"},
            },
            "NanoCpus": round((spec.cpus or 0) * 1e9),
            "Memory": memory_bytes,
            "MemorySwap": memory_bytes,
            "ShmSize": spec.shm_bytes,
            "PidsLimit": PIDS_LIMIT,
            "Ulimits": [{"Name": "nofile", "Soft": open_files, "Hard": open_files}],
            **_gpus(new, cdi_devices),
            "VolumesFrom": [new.volumes_from] if new.volumes_from else None,
        },
    }


def has_code(spec: ContainerSpec) -> bool:
    return bool(spec.task and spec.task.code_id)


def _log_file_size(spec: ContainerSpec) -> str:
    """While the agent is away, a task's log is Docker's alone, which adds some 30 bytes to each line."""
    return f"{max(10, spec.task.log_cap_bytes // 10**6 if spec.task else 0)}m"


def _as_member(gang: Gang, network: str) -> dict[str, object]:
    endpoint = {"IPAMConfig": {"IPv4Address": gang.address(gang.rank)}}
    return {"Hostname": host_name(gang.rank), "NetworkingConfig": {"EndpointsConfig": {network: endpoint}}}


def _peers(gang: Gang) -> list[str]:
    return [f"{host_name(rank)}:{gang.address(rank)}" for rank in gang.peers]


def _mounts(new: NewContainer) -> list[dict[str, object]]:
    # Unlike Binds, Mounts never create a missing source. Older engines leave mounts within a read-only one writable.
    return [
        {
            "Type": "bind",
            "Source": mount.source,
            "Target": mount.target,
            "ReadOnly": mount.read_only,
            "BindOptions": {"NonRecursive": mount.read_only},
        }
        for mount in new.mounts
    ] + [{"Type": "volume", "Target": target} for target in new.unmounted]  # VolumesFrom cannot copy a tmpfs


def _gpus(new: NewContainer, cdi_devices: Set[str]) -> dict[str, object]:
    """GPUs that only NVIDIA's hook added are taken away again by `systemctl daemon-reload`."""
    uuids = new.spec.gpu_uuids
    names = [f"nvidia.com/gpu={uuid}" for uuid in uuids]
    if names and cdi_devices >= set(names):
        return {"DeviceRequests": [{"Driver": "cdi", "DeviceIDs": names}], "Devices": []}
    return {
        "DeviceRequests": [{"DeviceIDs": uuids, "Capabilities": [["gpu"]]}] if uuids else [],
        "Devices": [
            {"PathOnHost": node, "PathInContainer": node, "CgroupPermissions": "rw"} for node in new.device_nodes
        ],
    }


def _earlier_share(new: NewContainer) -> list[str]:
    """The files of the container that it replaces come with that one's variables."""
    kept = new.spec.env.keys() | (sharing.share_variables(new.spec.share) if new.spec.share else ())
    return [name for name in sharing.NAMES if name not in kept] if new.volumes_from else []


def commit_request(spec: ContainerSpec, saved_from: str) -> dict[str, object]:
    # Docker copies back every variable and label that is left out, so each is named and blank.
    return {
        "Env": [f"{name}=" for name in spec.env],
        "Labels": {WORKLOAD_LABEL: "", OWNER_LABEL: "", SAVED_LABEL: saved_from},
    }


def _environment(spec: ContainerSpec) -> list[str]:
    given = given_variables(spec, len(spec.gpu_uuids), Members.of(spec.gang) if spec.gang else None)
    share = sharing.share_variables(spec.share) if spec.share else {}
    values = {name: value for name, value in (given | share | spec.env).items() if name not in RESERVED_ENV}
    values["NVIDIA_VISIBLE_DEVICES"] = ",".join(spec.gpu_uuids) or "void"
    # A name with no value removes the image's variable.
    return [f"{name}={value}" for name, value in values.items()] + sorted(RESERVED_ENV - values.keys())
