"""One screen of `gpuyard top`: it shares the terminal's lines out among the sections."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from rich.console import Console
from rich.text import Text

from gpuyard.cli.fleet import top_sections as sections
from gpuyard.cli.fleet.top_map import gpu_map, legend
from gpuyard.cli.fleet.top_sections import Glance, Section
from gpuyard.client import Overview

_INDENT = " "
_SIDE_BY_SIDE_FROM = 120


@dataclass(frozen=True)
class Block:
    wanted: int  # lines, with the heading
    draw: Callable[[int], list[Text]]  # in at most this many
    weight: int = 1


def frame(glance: Glance, width: int, height: int | None) -> list[Text]:
    """With no height, nothing is left out or cut short."""
    overview, live = glance.overview, height is not None
    title = _title(glance, live)
    inner = max(1, width - len(_INDENT))
    wrap_at = inner if live else None
    blocks = [_listed(sections.notices(glance.notices), wrap_at)] if glance.notices else []
    if glance.of_admin and overview.checklist:
        blocks.append(_listed(sections.next_step(overview.checklist), wrap_at, weight=2))
    elif not overview.server_count:
        blocks.append(_listed(Section(Text("No servers yet. An admin adds one with `gpuyard servers add`."), [])))
    broken = _listed(sections.broken(overview), wrap_at, weight=2)
    if overview.server_count:
        if glance.own is not None:
            blocks.append(_listed(sections.own_work(glance.own, live)))
        blocks += [_listed(sections.free(overview, inner), weight=2), broken, _map(overview, inner, live)]
        held, idle, waits = (_listed(of(overview, live)) for of in (sections.holders, sections.idle, sections.waiting))
        blocks += [_beside(held, idle, width), waits] if live and width >= _SIDE_BY_SIDE_FROM else [held, idle, waits]
    elif overview.trouble_count:  # a pool can be broken before it has shown a node
        blocks.append(broken)

    shares = [block.wanted for block in blocks] if height is None else _share(blocks, height - 1)
    drawn = [block.draw(share) for block, share in zip(blocks, shares, strict=True)]
    airy = height is None or 1 + sum(map(len, drawn)) + len(drawn) <= height
    lines = [title, *(line for block in drawn for line in [Text()] * airy + block)]
    return lines if height is None else [_cut(line, width) for line in lines[:height]]


def _title(glance: Glance, live: bool) -> Text:
    if glance.silent_s is not None:
        return Text(f"The hub has not answered for {glance.silent_s} s, so these figures are old.", "yellow reverse")
    overview = glance.overview
    facts = [
        f"{overview.online_count:,}/{overview.server_count:,} servers online",
        f"GPUs: {sum(overview.gpu_counts.values()):,}",
        *[f"simulated: {overview.simulated_count:,}"] * bool(overview.simulated_count),
    ]
    return Text.assemble(("gpuyard  ", "bold"), "  ".join(facts), ("  q quits" * live, "dim"))


def _cut(line: Text, width: int, pad: bool = False) -> Text:
    line = line.copy()
    line.rstrip()
    line.truncate(width, overflow="ellipsis", pad=pad)
    return line


def _share(blocks: Sequence[Block], room: int) -> list[int]:
    """Each gets its heading, and then lines by turns for as long as it wants more."""
    shares = [1] * len(blocks)
    while sum(shares) < room and (hungry := [n for n, block in enumerate(blocks) if shares[n] < block.wanted]):
        shares[min(hungry, key=lambda n: shares[n] / blocks[n].weight)] += 1
    return shares


def _listed(section: Section, wrap_at: int | None = None, weight: int = 1) -> Block:
    entries, console = section.entries, Console()
    whole = [
        [part for line in entry for part in line.wrap(console, wrap_at)] if wrap_at else entry for entry in entries
    ]

    def draw(share: int) -> list[Text]:
        # Every entry gets its first line before any gets its cure.
        shown = [entry[:1] for entry in entries[: share - 1]]
        for index in range(len(shown)):
            if sum(map(len, shown)) + len(whole[index]) <= share:
                shown[index] = whole[index]
        cut_short = section.unlisted or sum(map(len, shown)) < sum(map(len, whole))
        heading = Text.assemble(section.heading, ("  (more with --once)" if share < wanted else "  (and more)", "dim"))
        return [heading if cut_short else section.heading, *(Text(_INDENT) + line for e in shown for line in e)]

    wanted = 1 + sum(map(len, whole))
    return Block(wanted, draw, weight)


def _map(overview: Overview, width: int, live: bool) -> Block:
    key = legend(overview.gpu_counts, width)
    whole, _ = gpu_map(overview.map, width, None, cut=live)

    def draw(share: int) -> list[Text]:
        room = share - 1 - len(key)
        lines, each = gpu_map(overview.map, width, room if live else None, cut=live) if room > 0 else ([], 1)
        heading = Text.assemble(("GPU MAP", "bold"), (f"  one mark for {each} GPUs" * (each > 1), "dim"))
        return [heading, *(Text(_INDENT) + line for line in [*lines, *key][: share - 1])]

    return Block(1 + len(whole) + len(key), draw, weight=2)


def _beside(left: Block, right: Block, width: int) -> Block:
    def draw(share: int) -> list[Text]:
        pairs = zip_longest(left.draw(share), right.draw(share), fillvalue=Text())
        return [Text.assemble(_cut(one, width // 2 - 2, pad=True), "  ", other) for one, other in pairs]

    return Block(max(left.wanted, right.wanted), draw)
