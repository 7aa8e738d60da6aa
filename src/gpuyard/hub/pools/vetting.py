"""Whether a kubeconfig is safe, reaches its cluster, and has each right that a pool needs."""

import asyncio
import re
from collections import defaultdict
from typing import NamedTuple

from msgspec import Struct, field

from gpuyard.hub.errors import Conflict, Invalid, Unavailable
from gpuyard.kube.api import Api, ApiError, path_of
from gpuyard.kube.config import KubeconfigRefused, credentials_of
from gpuyard.kube.credentials import Credentials
from gpuyard.kube.objects.homes import claim_name
from gpuyard.kube.objects.rights import RIGHTS
from gpuyard.protocol.workloads import Owner
from gpuyard.shared.listing import first_names

OLDEST_VERSION = (1, 30)
TIMEOUT_S = 20


class Vetted(NamedTuple):
    credentials: Credentials
    version: str
    reads_all_secrets: bool  # as a cluster's admin does


class _Version(Struct):
    text: str = field(name="gitVersion")


class _Verdict(Struct):
    allowed: bool


class _Review(Struct):
    status: _Verdict


class _Modes(Struct, rename="camel"):
    access_modes: list[str]


class _Claim(Struct):
    spec: _Modes


async def vet(kubeconfig: str, namespace: str) -> Vetted:
    try:
        credentials = await asyncio.to_thread(credentials_of, kubeconfig)
    except KubeconfigRefused as error:
        raise Invalid("kubeconfig-refused", str(error)) from error
    api = Api(credentials)
    try:
        async with asyncio.timeout(TIMEOUT_S):
            version = await _version(api)
            await _require_rights(api, namespace)
            await _require_namespace(api, namespace)
            reads_all_secrets = await _may(api, "list", "", "secrets", None)
    except ApiError as error:
        if error.status == 401:
            raise Invalid("kubeconfig-refused", error.reason) from error
        raise Unavailable("cluster-unreachable", f"{credentials.server}: {error.reason}") from error
    except TimeoutError as error:
        raise Unavailable("cluster-unreachable", f"{credentials.server} does not answer in time.") from error
    finally:
        await api.close()
    return Vetted(credentials, version, reads_all_secrets)


async def require_shareable(api: Api, namespace: str, owners: list[Owner]) -> None:
    """A claim's mode cannot change, and a pod on a second node would wait for it with no end."""
    names = []
    try:
        for name in map(claim_name, owners):
            claim = await api.call_unless(404, "GET", path_of("persistentvolumeclaims", namespace, name), None, _Claim)
            names += [name] if claim and "ReadWriteMany" not in claim.spec.access_modes else []
    except ApiError as error:
        raise Unavailable("cluster-unreachable", error.reason) from error
    if names:
        detail = f"Only one node at a time can mount {first_names(names, 3)}"
        raise Conflict("homes-exist", f"{detail}; first replace each with a ReadWriteMany claim of the same name.")


async def _version(api: Api) -> str:
    found = re.match(r"v(\d{1,4})\.(\d{1,4})\.\d{1,4}", (await api.call("GET", "/version", None, _Version)).text)
    if not found or (int(found[1]), int(found[2])) < OLDEST_VERSION:
        oldest = ".".join(map(str, OLDEST_VERSION))
        raise Invalid("cluster-too-old", f"A pool needs Kubernetes {oldest} or newer; upgrade the cluster.")
    return found[0]


async def _may(api: Api, verb: str, group: str, name: str, namespace: str | None) -> bool:
    resource, _, part = name.partition("/")
    asked = {"group": group, "resource": resource, "subresource": part, "verb": verb, "namespace": namespace or ""}
    body = {"spec": {"resourceAttributes": asked}}
    review: _Review = await api.call("POST", path_of("selfsubjectaccessreviews"), body, _Review)
    return review.status.allowed


async def _require_rights(api: Api, namespace: str) -> None:
    missing: defaultdict[str, list[str]] = defaultdict(list)
    has_one_here = False
    for group, name, verb, is_cluster_wide in RIGHTS:
        if not await _may(api, verb, group, name, None if is_cluster_wide else namespace):
            missing[f"{name} in {'the whole cluster' if is_cluster_wide else namespace}"].append(verb)
        elif not is_cluster_wide:
            has_one_here = True
    if not has_one_here:
        cure = f"check that name, or apply `gpuyard manifest pool --namespace {namespace}` and use its account"
        raise Invalid("rights-missing", f"The kubeconfig's user has no rights in the namespace {namespace}; {cure}.")
    if missing:
        lacks = "; ".join(f"{', '.join(verbs)} {what}" for what, verbs in missing.items())
        raise Invalid("rights-missing", f"The kubeconfig's user may not: {lacks}. Apply the pool's manifest.")


async def _require_namespace(api: Api, namespace: str) -> None:
    """By a dry run, since reading a namespace would take one more right."""
    try:
        await api.call("POST", path_of("configmaps", namespace), {"metadata": {"generateName": "a"}}, dryRun="All")
    except ApiError as error:
        if error.status == 404:
            raise Invalid("no-such-namespace", f"The cluster has no namespace {namespace}.") from error
        if error.status == 403:
            raise Invalid("rights-missing", error.reason) from error
        raise
