"""What a ticket for a browser's download stands for."""

from msgspec import Struct

from gpuyard.gateway.messages import Job

DOWNLOADS_PATH = "/downloads"


class Download(Struct, frozen=True):
    job: Job
    path: bytes
