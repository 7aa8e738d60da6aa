"""`--hub`, for the commands that run agents."""

from collections.abc import Callable
from typing import Any

import click

from gpuyard.cli.flags import Function


def hub_flag(remark: str = "", **options: Any) -> Callable[[Function], Function]:
    return click.option(
        "--hub",
        metavar="URL",
        multiple=True,
        callback=lambda _context, _option, given: ",".join(given) or None,
        help=f"The hub's address; repeat it for a standby's. {remark}".strip(),
        **options,
    )
