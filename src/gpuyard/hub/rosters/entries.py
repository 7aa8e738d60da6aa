"""From a row's cells to a person."""

import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError

from gpuyard.hub.api.fields import Line
from gpuyard.hub.auth.rights import ROLES, Role
from gpuyard.hub.rosters.columns import EMAIL
from gpuyard.hub.rosters.schemas import Meaning, RosterProblem
from gpuyard.hub.users.schemas import Username

Cells = Mapping[Meaning, str]

_USERNAME: TypeAdapter[Any] = TypeAdapter(Username)
_LINE: TypeAdapter[Any] = TypeAdapter(Line)
_GRADEBOOK_ROWS = {"points possible", "points", "date", "class average", "manual posting", "muted"}
_NO_VALUE = {"", "-", "--", "\u2013", "\u2014", "n/a", "N/A", "#N/A", "NaN", "NULL"}
_SUFFIX = re.compile(r"(?i)(jr|sr|ph\.?d)\.?|ii|iii|iv")
_FAMILY_NAME_FIRST = re.compile("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]+")
_ROUNDED = re.compile(r"[0-9]([.,][0-9]+)?[Ee]\+[0-9]+")


@dataclass(frozen=True)
class Entry:
    row: int
    username: str
    named_by_email: bool
    full_name: str | None
    email: str | None
    student_id: str | None
    role: Role | None


def problem(row: int, code: str, cause: str, *, left_out: bool) -> RosterProblem:
    return RosterProblem(row=row, code=code, detail=f"Row {row}: {cause}", left_out=left_out)


def why_no_person(cells: Cells) -> str | None:
    """For the rows that a platform adds to its gradebook."""
    name, username = _full_name(cells), cells.get("username", "")
    if not (username or cells.get("email")):
        if not (name or cells.get("student_id")):
            return "it names nobody"
        if label := next((text for text in cells.values() if text.casefold() in _GRADEBOOK_ROWS), None):
            return label
    if not (cells.get("email") or cells.get("student_id")) and re.fullmatch("[0-9a-f]{32,}", username):
        return "the test student"  # in whatever language
    if name.casefold() == "test student" and re.fullmatch("[0-9a-f]{8,}|", username) and not cells.get("email"):
        return "the test student"
    return "the preview user" if username.endswith("_previewuser") else None


def read_entry(row: int, cells: Cells, problems: list[RosterProblem]) -> Entry | None:
    def complain(code: str, cause: str, *, left_out: bool = False) -> None:
        problems.append(problem(row, code, cause, left_out=left_out))

    cells = {meaning: _value(meaning, text) for meaning, text in cells.items() if text not in _NO_VALUE}
    name, typed_email = _full_name(cells), cells.get("email", "")
    address = EMAIL.fullmatch(typed_email) if _is_line(typed_email) else None
    typed = cells.get("username") or (address[1].partition("@")[0] if address else "")
    if typed_email and not address:
        complain("bad-email", f"{_quoted(typed_email)} is not an email address.", left_out=not typed)
    elif not typed:
        complain("no-username", f"{_quoted(name) if name else 'it'} has no username and no email.", left_out=True)
    if not typed:
        return None
    if _ROUNDED.fullmatch(typed):
        complain("rounded", _lost_digits("username", typed), left_out=True)
        return None
    try:
        username = _USERNAME.validate_python(typed)
    except ValidationError:
        rule = "up to 64 of a-z, 0-9 and . _ @ -, and starts with a letter or digit"
        complain("bad-username", f"{_quoted(typed)} cannot be a username, which has {rule}.", left_out=True)
        return None
    if re.fullmatch(r"[0-9]{1,3}(\.[0-9]{3})+", username):
        complain("grouped-digits", f"the username {username} keeps its dots, which a spreadsheet may have added.")
    if name and (_is_garbled(name) or not _is_line(name)):
        cause = "was garbled when the file was saved" if _is_garbled(name) else "is too long or has control characters"
        complain("bad-name", f"the name {_quoted(name)} {cause}, so it is not used.")
        name = ""
    student_id = cells.get("student_id", "")
    if _ROUNDED.fullmatch(student_id) or not _is_line(student_id):
        complain("rounded", _lost_digits("ID", student_id) if _is_line(student_id) else "the ID is not one short line.")
        student_id = ""
    typed_role = cells.get("role", "").casefold()
    role = next((each for each in ROLES if each == typed_role), None)
    if role is None and typed_role not in ("", "student"):
        complain("bad-role", f"{_quoted(cells['role'])} is none of {', '.join(ROLES)}, so it is not used.")
    email = address[1] if address else None
    return Entry(row, username, "username" not in cells, name or None, email, student_id or None, role)


def _value(meaning: Meaning, text: str) -> str:
    """A Chinese keyboard types full-width digits, and pandas writes a whole number as 2024001.0."""
    if meaning not in ("username", "email", "student_id"):
        return text
    return re.sub(r"^([0-9]+)\.0$", r"\1", unicodedata.normalize("NFKC", text))


def _full_name(cells: Cells) -> str:
    first, last, suffixes = cells.get("first_name", ""), cells.get("last_name", ""), []
    if whole := cells.get("full_name"):
        parts = [part.strip() for part in re.split("[,\uff0c]", whole)]
        suffixes = [part for part in parts[1:] if _SUFFIX.fullmatch(part)]
        parts = [part for part in parts if part not in suffixes]
        if len(parts) != 2:
            return whole
        last, first = parts
    if _FAMILY_NAME_FIRST.fullmatch(last + first):
        return last + first
    return " ".join(filter(None, [first, last, *suffixes]))


def _is_garbled(name: str) -> bool:
    """Excel writes ? for what its encoding lacks, and reads UTF-8 as if it were Western."""
    with suppress(UnicodeError):
        if name.encode("cp1252").decode() != name:
            return True
    return "?" in name or "\ufffd" in name


def _is_line(text: str) -> bool:
    try:
        _LINE.validate_python(text)
    except ValidationError:
        return False
    return True


def _lost_digits(what: str, text: str) -> str:
    return f"a spreadsheet has rounded the {what} to {text}; export it again, or format that column as text."


def _quoted(text: str) -> str:
    return f'"{text[:80]}"'
