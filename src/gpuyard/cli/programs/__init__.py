"""The commands that run gpuyard itself, or work on a hub's own folder."""
