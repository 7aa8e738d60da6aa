"""What an errand has to work with."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from gpuyard.agent.builds.workshop import Workshop
from gpuyard.agent.edges import EdgeError, Edges
from gpuyard.agent.errands.allowance import Allowance
from gpuyard.agent.homes.homes import Homes
from gpuyard.agent.homes.moves import Moves
from gpuyard.agent.results.runs import Runs
from gpuyard.agent.workloads.journal import Entry
from gpuyard.protocol.workloads import ContainerSpec

MAX_FILE_WORKERS = 128
MAX_FILE_WORKERS_OF_AN_OWNER = 16


@dataclass(frozen=True)
class Running:
    container_id: str
    spec: ContainerSpec


@dataclass(frozen=True)
class Desk:
    edges: Edges
    data: Path
    entry: Callable[[str], Entry | None]  # by workload id
    homes: Homes
    moves: Moves
    workshop: Workshop
    runs: Runs
    note_use: Callable[[str], None]  # a person has just typed in this workload, or copied a file
    file_workers: Allowance = field(
        default_factory=lambda: Allowance("copies and file browsers", MAX_FILE_WORKERS, MAX_FILE_WORKERS_OF_AN_OWNER)
    )

    def running(self, workload_id: str) -> Running:
        """Only the journal names a container, so a hub cannot send an errand into one that gpuyard did not make."""
        entry = self.entry(workload_id)
        if entry is None or entry.container is None or entry.status.phase != "running":
            raise EdgeError("not-running", "The container is not running; start it first.")
        return Running(entry.container.id, entry.container.request.spec)
