"""How far a backup, a restore or a move has come."""

from collections.abc import Callable

OnProgress = Callable[[str, int, int], None]  # a stage's title, how much of it is done, and its total
Advance = Callable[[int], None]


def unwatched(*_: object) -> None:
    pass


def counter(on_progress: OnProgress, stage: str, total: int) -> Advance:
    done = 0

    def advance(more: int) -> None:
        nonlocal done
        done += more
        on_progress(stage, done, total)

    advance(0)
    return advance
