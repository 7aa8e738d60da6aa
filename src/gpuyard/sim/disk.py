"""What a simulated server keeps on disk, so that its containers outlive the simulator as real ones outlive an agent."""

from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from gpuyard.agent.edges import Container, Mount
from gpuyard.errors import GpuyardError
from gpuyard.protocol.drills import Drill
from gpuyard.protocol.facts import ImageFacts
from gpuyard.sim.hardware import Board
from gpuyard.sim.mig import MigState
from gpuyard.sim.programs import Program

TERMINATED = 143  # 128 + SIGTERM
_OUTLAST_A_REBOOT = ("full-disk", "heat")


class DamagedSimulation(GpuyardError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is damaged; start the simulator with a new data folder.")


class Run(Struct):
    started_s: float
    finished_s: float | None = None
    exit_code: int | None = None


class StoredContainer(Struct, kw_only=True):
    id: str
    name: str
    image: str
    image_id: str
    user: str
    program: Program
    gpu_uuids: tuple[str, ...]
    share: float = 1
    runs: list[Run] = []
    workload_id: str | None = None
    home: str = "/"  # its $HOME
    mounts: tuple[Mount, ...] = ()

    @property
    def running(self) -> bool:
        return bool(self.runs) and self.runs[-1].finished_s is None

    def inspect(self) -> Container:
        run = self.runs[-1] if self.runs else None
        return Container(
            id=self.id,
            name=self.name,
            image=self.image,
            image_id=self.image_id,
            state="created" if run is None else "running" if self.running else "exited",
            started_at=datetime.fromtimestamp(run.started_s, UTC) if run else None,
            ended_at=datetime.fromtimestamp(run.finished_s, UTC) if run and run.finished_s else None,
            exit_code=run.exit_code if run else None,
            gpus=self.gpu_uuids,
        )


class Disk(Struct, kw_only=True):
    booted_s: float
    containers: dict[str, StoredContainer] = {}
    images: dict[str, ImageFacts] = {}
    networks: dict[str, str] = {}  # name -> subnet
    mig: dict[str, MigState] = {}  # by GPU UUID, of those whose mode was ever set
    drills: list[Drill] = []
    drill_bytes: int | None = None  # what the full-disk drill wrote
    is_off: bool = False
    has_rebooted: bool = False  # which ended the jobs that were started by hand

    def switch_off(self, now_s: float) -> None:
        self.is_off = True
        for container in self.containers.values():
            if container.running:
                container.runs[-1].finished_s, container.runs[-1].exit_code = now_s, TERMINATED

    def boot(self, board: Board, now_s: float) -> None:
        self.is_off, self.has_rebooted, self.booted_s = False, True, now_s
        self.drills = [drill for drill in self.drills if drill.fault in _OUTLAST_A_REBOOT]
        for state in self.mig.values():
            state.reboot(board)

    @classmethod
    def load(cls, path: Path) -> "Disk":
        try:
            return msgspec.json.decode(path.read_bytes(), type=cls)
        except msgspec.DecodeError as error:
            raise DamagedSimulation(path) from error

    def save(self, path: Path) -> None:
        draft = path.with_suffix(".new")
        draft.write_bytes(msgspec.json.encode(self))
        draft.replace(path)
