from gpuyard.gateway.pods.logs import PodLogs
from gpuyard.gateway.pods.messages import ReadPodLog, TakePodLog
from gpuyard.gateway.state import Gateway


async def add_to(gateway: Gateway) -> None:
    clusters = gateway.tunnels.pods.clusters
    logs = PodLogs(clusters, gateway.hub)
    gateway.answerers |= {ReadPodLog: logs.read, TakePodLog: logs.take}
    gateway.closing.push_async_callback(clusters.close)
