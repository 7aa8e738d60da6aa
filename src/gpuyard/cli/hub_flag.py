"""`--hub`, for the commands that run agents."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., None])


def hub_flag(remark: str = "", **options: Any) -> Callable[[Command], Command]:
    return click.option(
        "--hub",
        metavar="URL",
        multiple=True,
        callback=lambda _context, _option, given: ",".join(given) or None,
        help=f"The hub's address; repeat it for a standby's. {remark}".strip(),
        **options,
    )
