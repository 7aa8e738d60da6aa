"""What `gpuyard top` says, as lines under headings. How many of them fit is the frame's business."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text

from gpuyard.cli.containers.sizes import part_asked
from gpuyard.cli.fleet.health_text import advice_for
from gpuyard.cli.output import age, state, styled
from gpuyard.cli.text import printable
from gpuyard.client import Container, Notice, Overview, Trouble
from gpuyard.client.overview import Checklist, Idle, Waiting
from gpuyard.shared.listing import first_names

_WIDEST_COLUMN = 28
_PLACES_NAMED = 3


@dataclass(frozen=True, kw_only=True)
class Glance:
    overview: Overview
    own: Sequence[Container] | None = None  # a member's containers that have not ended
    notices: Sequence[Notice] = ()
    of_admin: bool = False
    silent_s: int | None = None  # for how long the hub has not answered


@dataclass(frozen=True)
class Section:
    heading: Text
    entries: Sequence[Sequence[Text]]  # each is its lines, the one that matters most first
    unlisted: int = 0  # beyond what the hub lists


def _heading(title: str, remark: str = "", style: str = "") -> Text:
    return Text.assemble((title, "bold"), styled(remark and f"  {remark}", style))


def _columns(rows: Sequence[Sequence[str | Text]], cut: bool) -> list[list[Text]]:
    cells = [[cell if isinstance(cell, Text) else Text(printable(cell)) for cell in row] for row in rows]
    for column in list(zip(*cells, strict=True))[:-1]:
        width = max(cell.cell_len for cell in column)
        for cell in column:
            cell.truncate(min(width, _WIDEST_COLUMN) if cut else width, overflow="ellipsis", pad=True)
    return [[Text("  ").join(row)] for row in cells]


def _gpus(count: float) -> str:
    return f"{round(count, 2):g} GPU{'' if count == 1 else 's'}"


def notices(told: Sequence[Notice]) -> Section:
    lines = [
        [Text.assemble(styled(each.title or "Your files", "yellow"), ": ", printable(each.detail))] for each in told
    ]
    return Section(_heading("NOTICES", str(len(told)), "yellow"), lines)


def next_step(checklist: Checklist) -> Section:
    match checklist.step:
        case "add-server":
            number, words, command = 1, "Add a server.", "servers add"
        case "mend-server":
            number, words = 2, f"Get a server ready. {checklist.hindrance}"
            command = f"servers show {shlex.quote(checklist.server_name or '')}"
        case _:
            number, words, command = 3, "Start a container.", "run --template jupyterlab"
            if not checklist.gpus:
                words, command = "Start a container. No GPU is free, so it goes without.", f"{command} --gpus 0"
    return Section(_heading(f"FIRST STEPS, {number} OF 3", words), [[styled(f"$ gpuyard {command}", "cyan")]])


def own_work(own: Sequence[Container], cut: bool) -> Section:
    rows: list[list[str | Text]] = [
        [c.name, state(c.state), part_asked(c) or _gpus(c.gpus), c.reason or c.server_name or ""] for c in own
    ]
    return Section(_heading("YOUR WORK", str(len(own) or "nothing runs or waits")), _columns(rows, cut))


def free(overview: Overview, width: int) -> Section:
    items = [
        Text.assemble(
            (f"{model.free:,}", "bold green" if model.free else "dim"),
            (f"/{model.total:,} ", "dim"),
            printable((model.name or "unknown model").removeprefix("NVIDIA ").removeprefix("GeForce ")),
        )
        for model in sorted(overview.models, key=lambda model: not model.free)
    ]
    each = max((item.cell_len for item in items), default=0) + 2
    across = max(1, width // each)
    for item in items:
        item.pad_right(each - item.cell_len)
    lines = [[Text().join(items[first : first + across])] for first in range(0, len(items), across)]
    if overview.free_mig:
        instances = [
            Text.assemble((f"{s.count:,}", "bold green"), f" x {printable(s.profile)}") for s in overview.free_mig
        ]
        lines.append([Text("  ").join([Text("MIG:"), *instances])])
    return Section(_heading("FREE NOW", _gpus(overview.gpu_counts["free"]), "green"), lines)


def broken(overview: Overview) -> Section:
    # A lost rack is one entry that names its servers, so that it cannot bury a lone fault.
    alike: dict[tuple[str, str | None, str | None], list[Trouble]] = defaultdict(list)
    for trouble in overview.troubles:
        alike[trouble.cause, trouble.cure, trouble.command].append(trouble)
    entries = []
    for (cause, *_), troubles in alike.items():
        places = [t.server_name + (f" GPU {t.gpu_ordinal}" if t.gpu_ordinal else "") for t in troubles]
        style = "yellow" if troubles[0].kind == "heat" else "red"
        advice = [styled(line, "") for line in advice_for(troubles[0])]
        entries.append(
            [Text.assemble(styled(first_names(places, _PLACES_NAMED), style), ": ", printable(cause)), *advice]
        )
    count = overview.trouble_count
    heading = _heading("BROKEN", str(count or "nothing"), "bold red" if count else "green")
    return Section(heading, entries, count - len(overview.troubles))


def holders(overview: Overview, cut: bool) -> Section:
    rows = [
        [
            h.name or "unknown user",
            _gpus(h.gpus),
            ("outside gpuyard, on " if h.outside else "") + first_names(h.servers, _PLACES_NAMED),
        ]
        for h in overview.holders
    ]
    heading = _heading("WHO HOLDS WHAT", "" if rows else "nobody holds a GPU")
    return Section(heading, _columns(rows, cut), overview.holder_count - len(rows))


def _named(work: Idle | Waiting) -> str:
    return f"{work.owner}/{work.name}{' (task)' if work.kind == 'task' else ''}"


def idle(overview: Overview, cut: bool) -> Section:
    def spell(minutes: int) -> Text:
        return styled(f"{minutes} min" if minutes < 120 else f"{minutes // 60} h", "yellow")

    rows: list[list[str | Text]] = [
        [_named(w), _gpus(w.gpus), spell(w.idle_s // 60), w.server_name] for w in overview.idle
    ]
    heading = _heading("ALLOCATED BUT IDLE", str(overview.idle_count or "nothing"))
    return Section(heading, _columns(rows, cut), overview.idle_count - len(rows))


def waiting(overview: Overview, cut: bool) -> Section:
    rows = [[_named(w), part_asked(w) or _gpus(w.gpus), age(w.since) or "", w.reason or ""] for w in overview.waiting]
    heading = _heading("WAITING", str(overview.waiting_count or "nobody"))
    return Section(heading, _columns(rows, cut), overview.waiting_count - len(rows))
