"""What a node offers, and what a pod takes of it, counted as Kubernetes' scheduler counts."""

import math
import re
from collections import Counter
from decimal import Decimal
from functools import lru_cache

from msgspec import Struct

from gpuyard.kube.launch import MIG_PREFIX, WHOLE_GPU, Settings
from gpuyard.kube.seen import Amounts, Node, Pod, Quota, condition_of
from gpuyard.protocol.facts import HostFacts

MAX_SLOTS = 256  # of one kind on one node
MIB = 2**20

_QUANTITY = re.compile(r"\+?(\d{1,19}\.?\d{0,9}|\.\d{1,9})(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?\d{1,2}))?", re.ASCII)
_POWERS = dict(zip("numkMGTPE", (-9, -6, -3, 3, 6, 9, 12, 15, 18), strict=True))


class Offer(Struct, frozen=True, kw_only=True):
    """A node's whole GPUs, or its MIG instances of one profile."""

    resource: str
    capacity: int
    allocatable: int  # fewer while the device plugin holds some to be unhealthy
    product: str | None = None
    memory_mib: int | None = None

    @property
    def mig_profile(self) -> str | None:
        return None if self.resource == WHOLE_GPU else re.sub(r"gb\.", "gb+", self.resource.removeprefix(MIG_PREFIX))

    @property
    def model(self) -> str | None:
        """A label has dashes for spaces. The driver's own name has them only around a socket: NVIDIA A100-SXM4-40GB."""
        return self.product and re.sub(r"(-(?:SXM\d|PCIE)-)|-", lambda found: found[1] or " ", self.product)


class Machine(Struct, frozen=True, kw_only=True):
    name: str
    address: str | None
    host: HostFacts  # with the CPUs and memory that pods can have
    most_pods: int | None
    offers: tuple[Offer, ...]
    is_offered: bool  # it has GPUs, and the pool's selector takes it
    is_ready: bool
    closed: str | None  # worded to follow its name
    driver: str | None
    cuda: str | None


class Use(Struct, frozen=True, gc=False):
    node: str
    millicpus: int
    memory_mib: int
    gpus: tuple[tuple[str, int], ...]  # by resource
    namespace: str = ""


@lru_cache(4096)
def quantity(text: str) -> Decimal | None:
    if (found := _QUANTITY.fullmatch(text)) is None:
        return None
    digits, binary, decimal, exponent = found.groups()
    factor = 1024 ** ("KMGTPE".index(binary) + 1) if binary else 1
    return min(Decimal(digits).scaleb(_POWERS[decimal] if decimal else int(exponent or 0)) * factor, Decimal(2**53))


def is_gpu(resource: str) -> bool:
    return resource == WHOLE_GPU or resource.startswith(MIG_PREFIX)


def machine_of(node: Node, settings: Settings) -> Machine:
    labels, status, info = node.metadata.labels, node.status, node.status.node_info
    offers = tuple(
        Offer(
            resource=resource,
            capacity=min(_whole(status.capacity, resource) or 0, MAX_SLOTS),
            allocatable=min(_whole(status.allocatable, resource) or 0, MAX_SLOTS),
            product=labels.get(f"{resource}.product") or None,
            memory_mib=_whole(labels, f"{resource}.memory") or None,
        )
        for resource in sorted(filter(is_gpu, status.capacity))
    )
    is_selected = settings.node_selector.items() <= labels.items()
    return Machine(
        name=node.metadata.name,
        address=next((each.address[:64] for each in status.addresses if each.type == "InternalIP"), None),
        host=HostFacts(
            hostname=node.metadata.name,
            os=info.os_image[:200] or None,
            kernel=info.kernel_version[:200] or None,
            architecture=info.architecture[:200] or None,
            cpu_count=_whole(status.allocatable, "cpu"),
            memory_total_mib=_whole(status.allocatable, "memory", MIB),
        ),
        most_pods=_whole(status.allocatable, "pods"),
        offers=offers,
        is_offered=bool(offers) and is_selected,
        is_ready=condition_of(status.conditions, "Ready") is not None,
        closed=_closed(node, settings, bool(offers), is_selected),
        driver=labels.get("nvidia.com/cuda.driver-version.full"),
        cuda=labels.get("nvidia.com/cuda.runtime-version.full"),
    )


def _closed(node: Node, settings: Settings, has_gpus: bool, is_selected: bool) -> str | None:
    if not (has_gpus and is_selected):
        return "does not match its pool's node selector" if has_gpus else "has no GPUs"
    if node.spec.unschedulable:
        return "is cordoned in Kubernetes"
    for taint in node.spec.taints:
        if taint.effect in ("NoSchedule", "NoExecute") and taint.key not in (WHOLE_GPU, *settings.tolerations):
            return f"has the taint {taint.key}, which its pool does not tolerate"
    return None


def gpu_limit_of(quota: Quota) -> int | None:
    """One with a scope may not be for the pool's pods."""
    spec = quota.spec
    return None if spec.scopes or spec.scope_selector else _whole(spec.hard, f"requests.{WHOLE_GPU}")


def _whole(amounts: Amounts, name: str, unit: int = 1) -> int | None:
    amount = quantity(amounts.get(name, ""))
    return None if amount is None else int(amount / unit)


def use_of(pod: Pod) -> Use | None:
    """Init containers run one by one, each beside the sidecars before it. A pod that is being deleted still counts."""
    spec = pod.spec
    if not spec.node_name or pod.is_finished:
        return None
    sidecars: Counter[str] = Counter()
    at_start: Counter[str] = Counter()
    for container in spec.init_containers:
        together = sidecars + _thousandths(container.resources.requests)
        at_start |= together
        if container.restart_policy == "Always":
            sidecars = together
    total = sum((_thousandths(each.resources.requests) for each in spec.containers), sidecars) | at_start
    total = Counter({**total, **_thousandths(spec.resources.requests)}) + _thousandths(spec.overhead)
    gpus = tuple((name, amount // 1000) for name, amount in sorted(total.items()) if is_gpu(name))
    return Use(spec.node_name, total["cpu"], math.ceil(total["memory"] / 1000 / MIB), gpus, pod.metadata.namespace)


def _thousandths(amounts: Amounts) -> Counter[str]:
    return Counter({name: math.ceil((quantity(text) or 0) * 1000) for name, text in amounts.items()})
