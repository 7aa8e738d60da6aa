"""How much one server is believed after a restore. It outlasts a link, or an agent would get more by dialling again."""

from collections import Counter
from typing import Literal

from gpuyard.hub.errors import Conflict

MAX_PAGES = 5000
MAX_ACCOUNTS = 5000
MAX_NEW_WORK = 10_000  # containers and tasks that the backup lacks
MAX_RUNS = 100_000
MAX_LEFT_ALONE = 1000  # entries in the log

Kind = Literal["pages", "new accounts", "new containers and tasks", "runs"]


class Credit:
    def __init__(self) -> None:
        self.spent: Counter[Kind] = Counter()
        self.left_alone = 0

    def spend(self, kind: Kind) -> None:
        """Raises Conflict."""
        most = {"pages": MAX_PAGES, "new accounts": MAX_ACCOUNTS, "runs": MAX_RUNS}.get(kind, MAX_NEW_WORK)
        if self.spent[kind] >= most:
            raise Conflict("bad-reply", f"It tells of more than {most:,} {kind}, and the rest is not believed.")
        self.spent[kind] += 1
