"""What the hub made of a roster."""

from gpuyard.client.connection import Record


class RosterColumn(Record, frozen=True, kw_only=True):
    heading: str | None
    meaning: str  # username, email, full_name, first_name, last_name, student_id, role or ignore
    examples: tuple[str, ...] = ()


class RosterProblem(Record, frozen=True, kw_only=True):
    row: int | None
    code: str
    detail: str
    left_out: bool  # that row's person is not imported


class RosterUser(Record, frozen=True, kw_only=True):
    row: int
    username: str
    full_name: str | None
    email: str | None
    student_id: str | None
    role: str
    outcome: str  # created, updated or unchanged
    user_id: str | None  # None for a new person in a dry run


class RosterImported(Record, frozen=True, kw_only=True):
    created: tuple[str, ...]  # usernames
    updated: tuple[str, ...]
    unchanged: tuple[str, ...]
    problems: tuple[RosterProblem, ...]
    skipped: tuple[str, ...]  # the rows that are not people
    users: tuple[RosterUser, ...]
    columns: tuple[RosterColumn, ...]
    header_row: int  # 0: it has none
    encoding: str | None
    encoding_guessed: bool
    sheet: str | None
    sheets: tuple[str, ...]
