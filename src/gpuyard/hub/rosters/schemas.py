from typing import Literal

from pydantic import Field

from gpuyard.hub.api.fields import Answer, Body, Name
from gpuyard.hub.auth.rights import Role

MAX_PEOPLE = 5000
MAX_COLUMNS = 2000  # a gradebook has one for each assignment

Meaning = Literal["username", "email", "full_name", "first_name", "last_name", "student_id", "role", "ignore"]
Outcome = Literal["created", "updated", "unchanged"]
# Where they read a file equally well, the earlier one is the guess.
Encoding = Literal[
    "utf_8",
    "utf_16",
    "utf_16_le",
    "utf_16_be",
    "utf_32",
    "cp1252",
    "gb18030",
    "cp950",
    "cp932",
    "cp949",
    "cp1250",
    "cp1251",
    "cp1253",
    "cp1254",
    "cp1255",
    "cp1256",
    "cp1257",
    "mac_roman",
    "cp850",
]


class RosterChoices(Body):
    """What is left out is worked out from the file."""

    columns: list[Meaning] = Field(default=[], max_length=MAX_COLUMNS, description="What each holds, from the left.")
    header_row: int | None = Field(default=None, ge=0, le=1000, description="From 1. 0: there is no header.")
    encoding: Encoding | None = None
    sheet: Name | None = None


class RosterOptions(RosterChoices):
    dry_run: bool = False
    project_id: Name | None = Field(default=None, description="A project of yours, which they all join.")


class RosterColumn(Answer):
    heading: str | None
    meaning: Meaning
    examples: list[str]


class RosterProblem(Answer):
    row: int | None = Field(description="As a spreadsheet numbers it.")
    code: str
    detail: str
    left_out: bool = Field(description="Whether that row's person is not imported.")


class RosterUser(Answer):
    row: int
    username: str
    full_name: str | None
    email: str | None
    student_id: str | None
    role: Role
    outcome: Outcome
    user_id: str | None = Field(description="Null for a new person in a dry run.")


class RosterLayout(Answer):
    columns: list[RosterColumn]
    header_row: int
    encoding: Encoding | None = Field(description="Null for a workbook.")
    encoding_guessed: bool
    sheet: str | None
    sheets: list[str]


class RosterImported(RosterLayout):
    created: list[str]
    updated: list[str]
    unchanged: list[str]
    problems: list[RosterProblem]
    skipped: list[str] = Field(description="The rows that are not people, such as Points Possible.")
    users: list[RosterUser]
