"""What the hub and the gateway say about a class's files. Each path on the hub is the hub's choice."""

from datetime import datetime

from msgspec import Struct

from gpuyard.gateway.messages import Job

HANDOUTS_PATH = "/handouts"
COLLECTIONS_PATH = "/collections"


class HandoutUpload(Struct, frozen=True, kw_only=True):
    """The purpose of a ticket."""

    class_id: str
    handout_id: str
    name: str
    bundle: str


class HandoutArrived(Struct, frozen=True, kw_only=True):
    upload: HandoutUpload
    file_count: int
    size_bytes: int


class StoredHandout(Struct, frozen=True):
    bundle: str
    label: str  # fit for a file's name


class HandOut(Struct, frozen=True, kw_only=True):
    """The answer is the paths of the copies that were put beside the student's own files."""

    folder: Job  # it reaches nothing but the class's folder, and begins there
    earlier: tuple[StoredHandout, ...]
    owed: tuple[StoredHandout, ...]


class Collect(Struct, frozen=True, kw_only=True):
    folder: Job  # it reaches nothing but the class's folder, and begins there
    bundle: str
    most_files: int
    most_bytes: int
    due_at: datetime


class Collected(Struct, frozen=True, kw_only=True):
    file_count: int = 0
    size_bytes: int = 0
    left_out_count: int = 0
    late_count: int = 0
    missing: str | None = None  # why there is nothing, and will be nothing


class Part(Struct, frozen=True):
    username: str
    bundle: str


class CollectionDownload(Struct, frozen=True, kw_only=True):
    """The purpose of a ticket."""

    name: str
    parts: tuple[Part, ...]
    report: tuple[tuple[str, ...], ...]  # the rows of report.csv
    about_bytes: int
