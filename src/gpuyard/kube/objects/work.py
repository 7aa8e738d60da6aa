"""The objects of one start, in the order in which they are made."""

from typing import Any

from gpuyard.kube.launch import GATE, LAUNCH_LABEL, POOL_LABEL, Launch
from gpuyard.kube.objects import homes, network, pod, secrets


def lasting(launch: Launch) -> list[dict[str, Any]]:
    """They may be there already, and outlast the work."""
    made = [network.common_policy(launch.rules)]
    if not pod.has_own_circle(launch):
        made.append(network.circle_policy(pod.circle_of(launch)))
    if homes.uses_claim(launch):
        made.append(homes.claim(launch.spec.owner, launch.settings))
    return [_with_metadata(each, labels={POOL_LABEL: launch.pool_id}) for each in made]


def main(launch: Launch) -> dict[str, Any]:
    """Nothing of it runs until it is released."""
    template = pod.template(launch)
    if launch.spec.task is None:
        own = template["metadata"]
        metadata = own | {"name": launch.name, "annotations": own["annotations"] | launch.annotations}
        return _kind(launch) | {"metadata": metadata, "spec": template["spec"] | {"schedulingGates": [{"name": GATE}]}}
    job = {
        "suspend": True,
        "backoffLimit": 0,
        "podReplacementPolicy": "Failed",  # or a pod that is deleted by hand would be replaced while it still runs
        "template": template,
    }
    if launch.servers > 1:
        job |= {"completionMode": "Indexed", "completions": launch.servers, "parallelism": launch.servers}
        if homes.has_keeper(launch):  # or one member's end would delete the others' pods, with their outputs
            job["backoffLimitPerIndex"] = job.pop("backoffLimit")
    metadata = {"name": launch.name, "labels": launch.labels, "annotations": launch.annotations}
    return _kind(launch) | {"metadata": metadata, "spec": job}


def owned(launch: Launch, uid: str) -> list[dict[str, Any]]:
    """The cluster deletes these with the Job or Pod that has that UID."""
    made = secrets.secrets(launch)
    if pod.has_own_circle(launch):
        made.append(network.circle_policy(pod.circle_of(launch)))
    if launch.servers > 1:
        names = {"clusterIP": "None", "selector": {LAUNCH_LABEL: launch.name}, "publishNotReadyAddresses": True}
        made.append({"apiVersion": "v1", "kind": "Service", "metadata": {"name": launch.name}, "spec": names})
    owner = _kind(launch) | {"name": launch.name, "uid": uid}
    return [_with_metadata(each, labels=launch.labels, ownerReferences=[owner]) for each in made]


def _kind(launch: Launch) -> dict[str, Any]:
    return {"apiVersion": "batch/v1", "kind": "Job"} if launch.spec.task else {"apiVersion": "v1", "kind": "Pod"}


def _with_metadata(body: dict[str, Any], **fields: object) -> dict[str, Any]:
    return body | {"metadata": body["metadata"] | fields}
