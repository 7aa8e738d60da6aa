"""A class's notebook only borrows its port, since every term brings new notebooks and the ports would run out."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path

import msgspec

from gpuyard.shared.files import write_whole

UNOPENED = timedelta(days=14)  # a tab that is still open on the old page could script the new one


class Loans:
    def __init__(self, folder: Path) -> None:
        self._file = file = folder / "loans.json"
        self._opened_on = msgspec.json.decode(file.read_bytes(), type=dict[str, date]) if file.exists() else {}

    def renew(self, owner_id: str, today: date) -> None:
        if self._opened_on.get(owner_id) != today:
            self._opened_on[owner_id] = today
            self._save()

    def end(self, owner_id: str) -> None:
        del self._opened_on[owner_id]
        self._save()

    def longest_overdue(self, among: Iterable[str], today: date) -> str | None:
        overdue = (each for each in among if today - self._opened_on.get(each, today) > UNOPENED)
        return min(overdue, key=self._opened_on.__getitem__, default=None)

    def _save(self) -> None:
        with suppress(OSError):  # a full disk must not close a lesson's notebooks
            write_whole(self._file, msgspec.json.encode(self._opened_on))
