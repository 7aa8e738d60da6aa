"""What the hub says of classes."""

from datetime import datetime

from gpuyard.client.connection import Record
from gpuyard.client.load import Load


class Lesson(Record, frozen=True, kw_only=True):
    id: str
    weekly: bool
    state: str
    holds_from: datetime  # when the notebooks start
    starts_at: datetime
    ends_at: datetime
    gpus: int
    servers: tuple[str, ...]


class Notebook(Record, frozen=True, kw_only=True):
    container_id: str | None
    state: str
    reason: str | None
    server_name: str | None
    open_path: str | None  # at the hub's address
    runs_until: datetime | None


class Class(Record, frozen=True, kw_only=True):
    id: str
    name: str
    project_id: str
    teachers: tuple[str, ...]
    template_name: str | None
    students_per_gpu: int
    folder: str
    student_count: int
    gpus_needed: int
    lesson: Lesson | None  # the one under way, or else the next
    delay: str | None = None  # for a teacher: until when the lesson under way waits for others' work
    you_teach: bool
    notebook: Notebook | None


class Student(Record, frozen=True, kw_only=True):
    id: str
    username: str
    full_name: str | None
    notebook: Notebook
    opened_at: datetime | None
    load: Load | None
    handouts_owed: int
    handout_problem: str | None
    signs_in_with: str | None = None  # as a user's


class ClassFinding(Record, frozen=True, kw_only=True):
    code: str
    level: str
    detail: str
    usernames: tuple[str, ...]


class Readiness(Record, frozen=True, kw_only=True):
    ready: bool
    summary: str
    fit_count: int
    gpus_needed: int
    findings: tuple[ClassFinding, ...]


class Handout(Record, frozen=True, kw_only=True):
    id: str
    name: str
    file_count: int
    size_bytes: int
    created_at: datetime
    student_count: int
    waiting: tuple[str, ...]  # usernames
    under_way_count: int  # of those, how many it is being carried to now


class Submission(Record, frozen=True, kw_only=True):
    username: str
    outcome: str
    file_count: int
    size_bytes: int
    left_out_count: int
    late_count: int
    problem: str | None


class Collection(Record, frozen=True, kw_only=True):
    id: str
    name: str
    due_at: datetime
    state: str
    size_bytes: int
    submissions: tuple[Submission, ...]
