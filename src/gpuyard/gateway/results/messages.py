"""What the hub and the gateway say about tasks' files. Each path is the hub's choice."""

from msgspec import Struct

from gpuyard.protocol.results import OutputFile, OutputsEnd

UPLOADS_PATH = "/code"
OUTPUTS_PATH = "/outputs"
# In a run's folder. The outputs are stored end to end, so no name that a task chose is ever a path on the hub.
LOG, CONTENTS, INDEX = "log", "outputs", "outputs.json"
LOG_PLACE = "log-place"  # how far a pod's log has been read
Index = list[OutputFile]


class TakeLog(Struct, frozen=True, kw_only=True):
    """The answer comes once the whole log is on the disk, and is its size."""

    server_id: str
    link_id: int  # a tunnel from the time of an earlier link may be dead without a sign
    workload_id: str
    folder: str
    cap_bytes: int


class TakeOutputs(Struct, frozen=True, kw_only=True):
    server_id: str
    workload_id: str
    folder: str
    limit_bytes: int
    expected_bytes: int


class TakenOutputs(Struct, frozen=True):
    total_bytes: int
    end: OutputsEnd


class GiveCode(Struct, frozen=True, kw_only=True):
    server_id: str
    workload_id: str
    code_id: str
    file: str


class CodeUpload(Struct, frozen=True, kw_only=True):
    """The purpose of a ticket, and what the gateway tells the hub once the code is on the disk."""

    owner_id: str
    code_id: str
    size_bytes: int
    file: str


class OutputsDownload(Struct, frozen=True, kw_only=True):
    """The purpose of a ticket."""

    name: str
    folders: tuple[tuple[str, str], ...]  # each run's, and what its paths begin with in the download
    about_bytes: int
    path: str | None = None  # of one file; otherwise it is a tar of all
    table: str | None = None  # of a sweep's tasks, which goes first, as NAME.csv
