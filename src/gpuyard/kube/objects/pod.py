"""The one place where a user's pod is composed. It gets what a container gets under Docker, where Kubernetes can."""

from typing import Any

from gpuyard.kube.launch import LAUNCH_LABEL, MAIN, Launch
from gpuyard.kube.objects import helpers, homes, secrets
from gpuyard.kube.objects.confinement import CONTAINER_SECURITY, confined_to, placement, runtime_variables
from gpuyard.kube.objects.network import CIRCLE_LABEL
from gpuyard.protocol.results import CODE_INSIDE, OUTPUTS_INSIDE
from gpuyard.protocol.variables import Members, given_variables
from gpuyard.protocol.workloads import RESERVED_ENV, STOP_GRACE_S, ContainerSpec

_RANK = "\0"  # stands for what differs between members; no user's text holds it
_MEMBER = "JOB_COMPLETION_INDEX"
_RANK_FIELD = {"fieldRef": {"fieldPath": "metadata.annotations['batch.kubernetes.io/job-completion-index']"}}
_ACCOUNT_FILES = ("passwd", "group")
# Or Kubernetes would evict it after five minutes of a node's silence, in which it may have run well.
_PATIENCE = [
    {"key": f"node.kubernetes.io/{state}", "operator": "Exists", "effect": "NoExecute"}
    for state in ("not-ready", "unreachable")
]


def has_own_circle(launch: Launch) -> bool:
    """The members of a task reach only each other, and others open a class's notebook."""
    return launch.servers > 1 or launch.spec.class_folder is not None


def circle_of(launch: Launch) -> str:
    return launch.name if has_own_circle(launch) else f"owner-{homes.owner_name(launch.spec.owner)}"


def template(launch: Launch) -> dict[str, Any]:
    spec, settings = launch.spec, launch.settings
    volumes, mounts = _storage(launch)
    container = {
        "name": MAIN,
        "image": spec.image,
        "imagePullPolicy": "IfNotPresent",
        **_command(spec),
        "env": _environment(launch),
        "resources": _resources(launch),
        "securityContext": CONTAINER_SECURITY,
        "volumeMounts": mounts,
    }
    optional = {
        "activeDeadlineSeconds": launch.deadline_s,
        "affinity": _affinity(launch),
        "imagePullSecrets": launch.login and [{"name": secrets.login_name(launch)}],
        "initContainers": _has_code(spec) and [helpers.code_receiver(settings, {"name": "code"})],
        "priorityClassName": settings.priority_class,
        "subdomain": launch.servers > 1 and launch.name,
    }
    annotations = _account_files(spec) | {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
    labels = launch.labels | ({homes.CLAIM_LABEL: homes.claim_name(spec.owner)} if homes.uses_claim(launch) else {})
    keepers = [helpers.outputs_keeper(settings, {"name": "outputs"})] if homes.has_keeper(launch) else []
    placed = placement(settings)
    return {
        "metadata": {"labels": labels | {CIRCLE_LABEL: circle_of(launch)}, "annotations": annotations},
        "spec": {
            **confined_to(spec.owner),
            **placed,
            "tolerations": placed["tolerations"] + _PATIENCE,
            **{field: value for field, value in optional.items() if value},
            "terminationGracePeriodSeconds": STOP_GRACE_S,
            "containers": [container, *keepers],
            "volumes": volumes,
        },
    }


def as_text(text: str) -> str:
    """A kubelet reads $(NAME) as a variable, and $$ as one dollar."""
    return text.replace("$", "$$")


def _has_code(spec: ContainerSpec) -> bool:
    return bool(spec.task and spec.task.code_id)


def _command(spec: ContainerSpec) -> dict[str, Any]:
    folder = {"workingDir": CODE_INSIDE} if _has_code(spec) else {}
    if spec.command:
        words = {"command" if spec.skip_entrypoint else "args": list(map(as_text, spec.command))}
        return {"workingDir": spec.home_inside} | folder | words
    # An image's own command counts on the image's folder. It is often a shell, which exits at once with no terminal.
    return folder | ({} if spec.task else {"stdin": True, "tty": True})


def _environment(launch: Launch) -> list[dict[str, Any]]:
    hosts = [f"{launch.name}-{rank}.{launch.name}" for rank in range(launch.servers)]
    members = Members(hosts, hosts[0], _RANK) if launch.servers > 1 else None
    given = given_variables(launch.spec, launch.gpus, members)
    sources: dict[str, dict[str, Any]] = {
        name: {"valueFrom": _RANK_FIELD} if value == _RANK else {"value": as_text(value)}
        for name, value in given.items()
    }
    sources |= secrets.references(launch)
    sources = {name: source for name, source in sources.items() if name not in RESERVED_ENV}
    sources |= {name: {"value": value} for name, value in runtime_variables(has_gpus=launch.gpus > 0).items()}
    if members:  # it names a folder, so it cannot be the user's to set
        sources[_MEMBER] = {"valueFrom": _RANK_FIELD}
    return [{"name": name, **source} for name, source in sources.items()]


def _resources(launch: Launch) -> dict[str, Any]:
    def amounts(cpus: float, memory_mib: int) -> dict[str, str]:
        return {"cpu": f"{round(cpus * 1000)}m", "memory": f"{memory_mib}Mi"}

    cpus, memory_mib = launch.spec.cpus or 0, launch.spec.memory_mib or 0
    limits = amounts(cpus, memory_mib) | {launch.resource: str(launch.gpus)}
    return {
        "limits": {name: amount for name, amount in limits.items() if not amount.startswith("0")},
        "requests": amounts(launch.reserved_cpus, launch.reserved_memory_mib),  # left out, they equal the limits
    }


def _affinity(launch: Launch) -> dict[str, Any]:
    affinity = {"nodeAffinity": nodes} if (nodes := launch.affinity()) else {}
    if launch.servers > 1:
        apart = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {LAUNCH_LABEL: launch.name}}}
        affinity["podAntiAffinity"] = {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}
    return affinity


def _storage(launch: Launch) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The volumes, and the mounts."""
    spec = launch.spec
    files = [
        {"path": name, "fieldRef": {"fieldPath": f"metadata.annotations['gpuyard.io/{name}']"}}
        for name in _ACCOUNT_FILES
    ]
    volumes: dict[str, dict[str, Any]] = {
        "shm": {"emptyDir": {"medium": "Memory", "sizeLimit": str(spec.shm_bytes)}},
        "account": {"downwardAPI": {"items": files}},
    }
    mounts: dict[str, dict[str, Any]] = {"/dev/shm": {"name": "shm"}}
    mounts |= {f"/etc/{name}": {"name": "account", "subPath": name, "readOnly": True} for name in _ACCOUNT_FILES}

    def scratch(name: str) -> dict[str, Any]:
        volumes[name] = {"emptyDir": {}}
        return {"name": name}

    if homes.uses_claim(launch):
        volumes["claim"] = {"persistentVolumeClaim": {"claimName": homes.claim_name(spec.owner)}}
    part = "/".join(filter(None, [homes.HOME_PATH, spec.class_folder]))
    mounts[spec.home_inside] = {"name": "claim", "subPath": part} if spec.home else scratch("home")
    if homes.has_keeper(launch):
        mounts[OUTPUTS_INSIDE] = scratch("outputs")
    elif spec.task:
        first = launch.workload_ids[0]
        alone, member = homes.outputs_path(first), homes.outputs_path(first, f"$({_MEMBER})")
        place = {"subPathExpr": member} if launch.servers > 1 else {"subPath": alone}
        mounts[OUTPUTS_INSIDE] = {"name": "claim", **place}
    if _has_code(spec):
        mounts[CODE_INSIDE] = scratch("code")
        # Not a link, as under Docker: a folder that the task made in its place would go with the pod.
        mounts[f"{CODE_INSIDE}/outputs"] = mounts[OUTPUTS_INSIDE]
    return (
        [{"name": name, **volume} for name, volume in volumes.items()],
        [{"mountPath": path, **mount} for path, mount in mounts.items()],
    )


def _account_files(spec: ContainerSpec) -> dict[str, str]:
    """ssh, git and whoami fail for a UID that has no name."""
    owner = spec.owner
    name = "root-user" if owner.username == "root" else owner.username
    passwd = f"root:x:0:0::/root:/bin/sh\n{name}:x:{owner.uid}:{owner.gid}::{spec.home_inside}:/bin/sh\n"
    others = "".join(f"group{gid}:x:{gid}:{name}\n" for gid in owner.groups if gid != owner.gid)
    return {"gpuyard.io/passwd": passwd, "gpuyard.io/group": f"root:x:0:\n{name}:x:{owner.gid}:\n{others}"}
