"""Answers a question from the book. It blocks, so call it on a thread."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date

from gpuyard.hub.power.savings import Saving
from gpuyard.hub.usage.book import Pages, Scope, Sum
from gpuyard.hub.usage.meter import Meter
from gpuyard.hub.usage.pricing import DIGITS, Pricing
from gpuyard.hub.usage.question import Question
from gpuyard.hub.usage.schemas import RowKind, UsageDay, UsageReport, UsageRow
from gpuyard.hub.usage.tally import UNKNOWN_USER

_Key = tuple[RowKind, str | None]


class Reporter:
    def __init__(self, meter: Meter, question: Question) -> None:
        meter.save()
        self._meter, self._question, self._pricing = meter, question, Pricing(question.prices)
        with meter.book.opened() as pages:
            covered = [number for number, account in pages.accounts().items() if question.covers(account)]
        self._scope = Scope(None if question.is_about_everyone else covered, question.asked.server_id)

    def report(self, savings: Sequence[Saving] | None) -> UsageReport:
        question, pricing = self._question, self._pricing
        with self._meter.book.opened() as pages:  # once, or the days might not add up to the total
            sums = self._sums(pages, question.since, question.until)
            daily = {day: pages.sums(*question.span_s(day, day), self._scope, "model") for day in question.days()}
        saved = [saving.kwh for saving in savings or () if saving.kwh is not None]
        return UsageReport(
            by=question.asked.by,
            since=question.since,
            until=question.until,
            time_zone=question.asked.time_zone,
            currency=pricing.currency,
            total=pricing.figures(sums),
            rows=self._rows(sums, savings or ()),
            days=[UsageDay(day=day, figures=pricing.figures(own) if own else None) for day, own in daily.items()],
            unpriced_models=pricing.unpriced(sums),
            asleep_server_hours=None if savings is None else round(sum(s.hours_asleep for s in savings), DIGITS),
            saved_kwh=round(sum(saved), DIGITS) if saved or savings == [] else None,
            problem=self._meter.problem,
        )

    def rows(self, first: date, last: date, savings: Sequence[Saving] | None) -> list[UsageRow]:
        with self._meter.book.opened() as pages:
            sums = self._sums(pages, first, last)
        return self._rows(sums, savings or ())

    @property
    def currency(self) -> str | None:
        return self._pricing.currency

    def _sums(self, pages: Pages, first: date, last: date) -> list[Sum]:
        by = "server" if self._question.asked.by == "server" else "account"
        return pages.sums(*self._question.span_s(first, last), self._scope, by)

    def _rows(self, sums: list[Sum], savings: Sequence[Saving]) -> list[UsageRow]:
        saved = {saving.server_id: saving.kwh for saving in savings} if self._question.asked.by == "server" else {}
        groups: defaultdict[_Key, list[Sum]] = defaultdict(list, {("server", id): [] for id in saved})
        for each in sums:
            groups[self._key(each)].append(each)
        rows = [
            UsageRow(
                kind=kind,
                id=None if kind == "outside" else key,
                name=key if kind == "outside" or key is None else self._question.names.get(key, key),
                saved_kwh=saved.get(key or ""),
                **self._pricing.figures(own).model_dump(),
            )
            for (kind, key), own in groups.items()
        ]
        return sorted(rows, key=lambda row: (-row.allocated_gpu_hours - row.outside_gpu_hours, row.name or ""))

    def _key(self, each: Sum) -> _Key:
        by, account = self._question.asked.by, each.account
        if by == "server":
            return "server", each.server_id
        if account.linux_user:
            return "outside", None if account.linux_user == UNKNOWN_USER else account.linux_user
        if not account.user_id:
            return "idle", None
        if by == "user":
            return "user", account.user_id
        if not account.project_id:
            return "no-project", None
        return "class" if account.project_id in self._question.classes else "project", account.project_id
