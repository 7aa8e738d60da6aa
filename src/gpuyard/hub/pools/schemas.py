from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from gpuyard.hub.api.fields import DAY_S, Answer, Body, Name, satisfying
from gpuyard.hub.workloads.schemas import ImageName
from gpuyard.kube.config import MAX_KUBECONFIG_LENGTH
from gpuyard.kube.launch import Settings
from gpuyard.kube.objects.text import NAMESPACE

MAX_SELECTORS = 32

_PART = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_WORD = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_DEFAULT = Settings()

Namespace = Annotated[
    str, StringConstraints(max_length=63), satisfying(NAMESPACE, "may have only lower-case letters, digits and inner -")
]
ClassName = Annotated[
    str,
    StringConstraints(max_length=253),
    satisfying(rf"{_PART}(\.{_PART})*", "must be a Kubernetes name: lower-case letters, digits, - and ."),
]
Key = Annotated[
    str,
    StringConstraints(max_length=317),
    satisfying(rf"({_PART}(\.{_PART})*/)?{_WORD}", "must be the key of a label or a taint, such as example.org/team"),
]
Value = Annotated[str, StringConstraints(max_length=63), satisfying(f"({_WORD})?", "must be a label's value")]
Kubeconfig = Annotated[
    str, StringConstraints(min_length=1, max_length=MAX_KUBECONFIG_LENGTH), Field(description="The file's text.")
]
Status = Literal["online", "connecting", "offline"]


class PoolSettingsChange(Body):
    """Only those that are named change."""

    runtime_class: ClassName | None = Field(default=None, examples=["nvidia"])
    storage_class: ClassName | None = Field(default=None, description="For homes. Null is the cluster's default.")
    priority_class: ClassName | None = None
    home_gib: int = Field(default=_DEFAULT.home_gib, ge=1, le=2**20, description="Of each new home.")
    home_access: Literal["ReadWriteOnce", "ReadWriteMany"] = _DEFAULT.home_access
    node_selector: dict[Key, Value] = Field(default={}, max_length=MAX_SELECTORS)
    tolerations: list[Key] = Field(default=[], max_length=MAX_SELECTORS, description="Keys of taints.")
    helper_image: ImageName = _DEFAULT.helper_image
    schedule_limit_s: int = Field(default=_DEFAULT.schedule_limit_s, ge=1, le=DAY_S, description="To get a node.")
    start_limit_s: int = Field(default=_DEFAULT.start_limit_s, ge=1, le=DAY_S, description="To start, with its pull.")


class PoolSettings(Answer):
    runtime_class: str | None
    storage_class: str | None
    priority_class: str | None
    home_gib: int
    home_access: Literal["ReadWriteOnce", "ReadWriteMany"]
    node_selector: dict[str, str]
    tolerations: list[str]
    helper_image: str
    schedule_limit_s: int
    start_limit_s: int


class NewPool(Body):
    name: Name
    kind: Literal["kubernetes"]
    kubeconfig: Kubeconfig
    namespace: Namespace
    settings: PoolSettingsChange | None = None


class PoolChange(Body):
    name: Name | None = None
    kubeconfig: Kubeconfig | None = None
    settings: PoolSettingsChange | None = None


class Pool(Answer):
    """The servers with agents are a pool too, whose id is `agents`."""

    id: str
    name: str
    kind: Literal["agents", "kubernetes"]
    status: Status
    problem: str | None = None
    warning: str | None = Field(default=None, description="Of its kubeconfig; only for admins.")
    server_count: int
    gpu_count: int
    free_gpu_count: int
    namespace: str | None = None
    address: str | None = Field(default=None, description="Of the API server; only for admins.")
    version: str | None = Field(default=None, description="Of Kubernetes, when the kubeconfig was given.")
    settings: PoolSettings | None = None
    created_at: datetime | None = None
