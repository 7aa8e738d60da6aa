"""What users, projects and sweeps may hold at once, and which work runs on borrowed quota."""

import math
from collections import defaultdict
from typing import Literal, NamedTuple

from gpuyard.scheduler.fairness import size_of
from gpuyard.scheduler.model import WHOLE, Booking, Context, Request, Running, Wait

Account = tuple[Literal["user", "project", "sweep"], str]


class Limit(NamedTuple):
    account: Account
    most: int  # thousandths; for a sweep, tasks

    def amount(self, thousandths: int) -> int:
        return 1 if self.account[0] == "sweep" else thousandths

    def counts(self, preemptible: bool) -> bool:
        """Preemptible work can always be taken as the borrowed part, so it keeps no other work out of a quota."""
        return self.account[0] == "sweep" or not preemptible


def accounts_of(work: Request | Running) -> list[Account]:
    accounts: list[Account] = [("user", work.owner)]
    if work.project is not None:
        accounts.append(("project", work.project))
    if work.sweep_id is not None:
        accounts.append(("sweep", work.sweep_id))
    return accounts


def limits_in(bookings: list[Booking], limits: list[Limit]) -> list[Limit]:
    """A project's booking was made within the project's quota. What a student holds elsewhere must not bar a lesson."""
    of_project = all(booking.project for booking in bookings)
    return [limit for limit in limits if not (of_project and limit.account[0] == "user")]


class Quotas:
    def __init__(self, context: Context) -> None:
        self._quotas: dict[Account, int] = {("user", who): most for who, most in context.policy.user_quotas.items()}
        self._quotas |= {("project", which): most for which, most in context.policy.project_quotas.items()}
        self._limits: dict[tuple[str, str | None], list[Limit]] = {}
        self._counted: defaultdict[Account, int] = defaultdict(int)
        self._with_preemptible: defaultdict[Account, int] = defaultdict(int)
        self._by_containers: defaultdict[Account, int] = defaultdict(int)
        self._kept: set[Account] = set()
        for work in context.running:
            self.add(work, size_of(work), stays=not work.stopping)
        self.borrowed = self._borrowed(context)

    def add(self, work: Request | Running, thousandths: int, stays: bool = True) -> None:
        for account in accounts_of(work):
            if account[0] == "sweep":
                self._counted[account] += 1
            elif account in self._quotas:
                self._counted[account] += 0 if work.preemptible else thousandths
                self._by_containers[account] += thousandths if work.container and not work.preemptible else 0
                self._with_preemptible[account] += thousandths if stays else 0

    def _borrowed(self, context: Context) -> set[str]:
        """The newest preemptible work of whoever is over quota, until the rest is within it."""
        over = {account: self._with_preemptible[account] - most for account, most in self._quotas.items()}
        preemptible = [work for work in context.running if work.preemptible and not work.stopping]
        borrowed = set()
        for work in sorted(preemptible, key=lambda work: (work.started_at, work.id), reverse=True):
            accounts = [account for account in accounts_of(work) if account in over]
            if (size := size_of(work)) and any(over[account] > 0 for account in accounts):
                borrowed.add(work.id)
                over |= {account: over[account] - size for account in accounts}
        return borrowed

    def limits(self, request: Request) -> list[Limit]:
        """Those that it cannot pass."""
        limits = []
        if self._quotas and not request.preemptible:
            if (key := (request.owner, request.project)) not in self._limits:
                accounts = filter(self._quotas.__contains__, accounts_of(request))
                self._limits[key] = [Limit(account, self._quotas[account]) for account in accounts]
            limits = self._limits[key]
        if request.sweep_id is not None and request.max_running is not None:
            return [*limits, Limit(("sweep", request.sweep_id), request.max_running)]
        return limits

    def would_borrow(self, request: Request, thousandths: int) -> bool:
        return bool(request.preemptible and thousandths) and any(
            self._with_preemptible[account] + thousandths > self._quotas.get(account, math.inf)
            for account in accounts_of(request)
        )

    def left(self, limits: list[Limit]) -> float:
        """Thousandths."""
        left = math.inf
        for account, most in limits:
            if account[0] != "sweep":
                left = min(left, most - self._counted[account])
        return left

    def refusal(self, limits: list[Limit], thousandths: int, overdue: bool) -> Wait | None:
        """Asked in the order of turns. What is left of a quota is kept for an overdue request, or it would starve."""
        for (kind, _), most in limits:
            if kind != "sweep" and thousandths > most:
                reason = f"{_WHOSE[kind]} quota is {_gpus(most)}, and this needs {_gpus(thousandths)}"
                return Wait("over-quota", f"{reason}; ask for less, or mark it preemptible.", never=True)
        for limit in limits:
            kind, held, amount = limit.account[0], self._counted[limit.account], limit.amount(thousandths)
            if amount and held + amount <= limit.most and limit.account in self._kept:
                return Wait(f"{kind}-quota", f"{_WHOSE[kind]} quota is kept for a larger request that has waited long.")
            if not amount or held + amount <= limit.most:
                continue
            if kind == "sweep":
                return Wait("sweep-cap", f"Its sweep runs at most {limit.most} at once.")
            if overdue and self._by_containers[limit.account] + amount <= limit.most:
                self._kept.add(limit.account)
            reason = f"{_WHOSE[kind]} quota is {_gpus(limit.most)}, with {held / WHOLE:g} in use"
            return Wait(f"{kind}-quota", f"{reason}; only preemptible work may go beyond it.")
        return None


_WHOSE = {"user": "The owner's", "project": "The project's"}


def _gpus(thousandths: int) -> str:
    return "1 GPU" if thousandths == WHOLE else f"{thousandths / WHOLE:g} GPUs"
