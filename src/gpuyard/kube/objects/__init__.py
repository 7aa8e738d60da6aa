"""What gpuyard makes in a cluster, as plain JSON. Nothing here talks to one."""

from gpuyard.kube.objects.rights import RIGHTS
from gpuyard.kube.objects.work import lasting, main, owned

__all__ = ["RIGHTS", "lasting", "main", "owned"]
