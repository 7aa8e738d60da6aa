"""Own images: those that people save from a container or build from a Dockerfile."""
