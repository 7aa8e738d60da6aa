"""From the book's sums to a report's figures."""

from collections.abc import Iterable
from functools import cache

from gpuyard.hub.usage.book import Sum
from gpuyard.hub.usage.schemas import UsageFigures
from gpuyard.hub.usage.settings import Prices
from gpuyard.hub.usage.tally import ALLOCATED, FIGURES, OUTSIDE

HOUR_S = 3600
JOULES_PER_KWH = 3.6e6
DIGITS = 4


class Pricing:
    def __init__(self, prices: Prices) -> None:
        self._kwh = prices.kwh
        self._gpu_hour = cache(prices.of_gpu_hour)
        self._prices_gpus = prices.gpu_hour is not None or bool(prices.gpu_hour_by_model)
        self.currency = prices.currency if self._prices_gpus or prices.kwh is not None else None

    def unpriced(self, sums: Iterable[Sum]) -> list[str]:
        models = {each.account.model for each in sums if _taken_s(each)} if self._prices_gpus else ()
        return sorted(model for model in models if self._gpu_hour(model) is None)

    def figures(self, sums: list[Sum]) -> UsageFigures:
        totals = [sum(each.figures[place] for each in sums) for place in range(len(FIGURES))]
        allocated, outside, used, energy, use_unknown, power_unknown, offline = totals
        use_is_known = used > 0 or allocated + outside > use_unknown * 1.0001 or not (use_unknown or offline)
        kwh = energy / JOULES_PER_KWH if energy or not (power_unknown or offline) else None
        costs = [
            _taken_s(each) / HOUR_S * price
            for each in sums
            if _taken_s(each) and (price := self._gpu_hour(each.account.model)) is not None
        ]
        if kwh is not None and self._kwh is not None:
            costs.append(kwh * self._kwh)
        costs_nothing = self.currency and self._kwh is None and not allocated + outside
        return UsageFigures(
            allocated_gpu_hours=_hours(allocated),
            outside_gpu_hours=_hours(outside),
            used_gpu_hours=_hours(used) if use_is_known else None,
            kwh=None if kwh is None else round(kwh, DIGITS),
            cost=round(sum(costs), DIGITS) if costs or costs_nothing else None,
            use_unknown_gpu_hours=_hours(use_unknown),
            power_unknown_gpu_hours=_hours(power_unknown),
            offline_gpu_hours=_hours(offline),
        )


def _taken_s(each: Sum) -> float:
    return each.figures[ALLOCATED] + each.figures[OUTSIDE]


def _hours(seconds: float) -> float:
    return round(seconds / HOUR_S, DIGITS)
