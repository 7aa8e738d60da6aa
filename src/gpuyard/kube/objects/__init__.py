"""What gpuyard makes in a cluster, as plain JSON. Nothing here talks to one."""
