"""`gpuyard history`."""

from collections.abc import Sequence
from datetime import datetime
from statistics import fmean

import click

from gpuyard.cli.flags import examples
from gpuyard.cli.options import hub, json_option
from gpuyard.cli.output import Cell, moment, note, print_json, print_table
from gpuyard.client.history import RANGES

_BARS = "▁▂▃▄▅▆▇█"
_WIDTH = 36


@examples("gpuyard history --range 7d", 'gpuyard history gpu-01 3 --until "2026-01-05 09:00"')
@click.command()
@click.argument("server", required=False)
@click.argument("gpu", required=False)
@click.option("--range", "span", type=click.Choice(RANGES, case_sensitive=False), default="1h", show_default=True)
@click.option(
    "--until",
    type=click.DateTime(["%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S%z"]),
    metavar="TIME",
    help="End at this local time, not now.",
)
@json_option
def history(server: str | None, gpu: str | None, span: str, until: datetime | None, as_json: bool) -> None:
    """Show use, memory, temperature and power over time: of the fleet, a SERVER, or its GPU by number or UUID."""
    api = hub().history
    if server is None:
        chart = api.of_fleet(span, until=until)
    else:
        chart = api.of_server(server, span, until=until) if gpu is None else api.of_gpu(server, gpu, span, until=until)
    if chart.problem:
        note(chart.problem)
    if as_json:
        print_json(chart)
        return
    rows = [
        _row("Use %", chart.gpu_percent, 100),
        _row("Memory %", chart.memory_percent, 100),
        _row("Temperature °C" if gpu else "Hottest °C", chart.temperature_c, 100),
        _row("Power W", chart.power_w, 1),
    ]
    print_table(["FIGURE", ">LEAST", ">MEAN", ">MOST", f"FROM {moment(chart.start)}"], rows, empty="")


def _row(label: str, values: Sequence[float | None], least_top: float) -> list[Cell]:
    known = [value for value in values if value is not None]
    if not known:
        return [label, None, None, None, "unknown"]
    top, width = max(least_top, *known), min(_WIDTH, len(values))
    line = "".join(_bar(values[n * len(values) // width : (n + 1) * len(values) // width], top) for n in range(width))
    return [label, *(f"{figure:.0f}" for figure in (min(known), fmean(known), max(known))), line]


def _bar(values: Sequence[float | None], top: float) -> str:
    known = [value for value in values if value is not None]
    return _BARS[round(max(0, fmean(known)) / top * (len(_BARS) - 1))] if known else "·"
