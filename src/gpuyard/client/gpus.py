"""A GPU's full reading, in the shape of `gpuyard smi --json`. Memory is in MiB; whatever is unknown is None."""

from datetime import datetime

from gpuyard.client.connection import Record


class Memory(Record, frozen=True, kw_only=True):
    total: int | None = None
    reserved: int | None = None
    used: int | None = None  # without the reserved part


class Utilization(Record, frozen=True, kw_only=True):
    memory: Memory
    gpu: float | None = None
    encoder: float | None = None
    decoder: float | None = None


class Temperature(Record, frozen=True, kw_only=True):
    current: float | None = None


class Power(Record, frozen=True, kw_only=True):
    draw: float | None = None
    limit: float | None = None


class Process(Record, frozen=True, kw_only=True):
    pid: int
    process_name: str | None = None
    type: str | None = None
    used_memory: int | None = None
    user: str | None = None  # on the server
    owner: str | None = None  # in gpuyard, where it runs in their container
    container_id: str | None = None
    container_name: str | None = None
    command: str | None = None  # shown to admins and its owner


class GpuStatistics(Record, frozen=True, kw_only=True):
    index: int
    health: str
    utilization: Utilization
    temperature: Temperature
    power: Power = Power()
    id: int | None = None  # the minor number
    uuid: str | None = None
    device_uuid: str | None = None  # the driver's, where `uuid` is a Kubernetes node's slot
    name: str | None = None
    driver: str | None = None
    cuda: str | None = None
    processes: tuple[Process, ...] | None = None  # None: they cannot be listed
    sampled_at: datetime | None = None
