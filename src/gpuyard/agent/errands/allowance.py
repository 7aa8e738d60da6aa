"""A limit on what is open at once on a server, of which no owner can take all."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from gpuyard.agent.edges import EdgeError


class Allowance:
    def __init__(self, what: str, most: int, most_of_an_owner: int) -> None:
        self._what, self._most, self._most_of_an_owner = what, most, most_of_an_owner
        self._taken: Counter[int | None] = Counter()

    @property
    def count(self) -> int:
        return self._taken.total()

    @contextmanager
    def taken(self, uid: int | None) -> Iterator[None]:
        """With no `uid`, it counts only against the server's limit."""
        if uid is not None and self._taken[uid] >= self._most_of_an_owner:
            detail = f"One owner can have {self._most_of_an_owner} {self._what} open on a server; close some first."
            raise EdgeError("too-many-open", detail)
        if self._taken.total() >= self._most:
            raise EdgeError("server-busy", f"The server has {self._most:,} {self._what} open; try again later.")
        self._taken[uid] += 1
        try:
            yield
        finally:
            self._taken[uid] -= 1
