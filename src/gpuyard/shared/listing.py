"""Names in a sentence."""

from collections.abc import Sequence


def first_names(names: Sequence[str], most: int) -> str:
    """As in `a, b and 3 more`."""
    more = len(names) - most
    return ", ".join(names[:most]) + f" and {more:,} more" * (more > 0)
