"""The flags that map a user to a site's own UIDs, groups and homes."""

from typing import Any

import click

from gpuyard.cli.flags import together

_DEFAULT = "default"


def _gids(ctx: click.Context, param: click.Parameter, text: str | None) -> list[int] | None:
    return None if text is None else [click.INT(word, param, ctx) for word in text.replace(",", " ").split()]


def _quota(ctx: click.Context, param: click.Parameter, text: str | None) -> float | str | None:
    return text if text in (None, _DEFAULT) else click.FLOAT(text, param, ctx)


account_flags = together(
    click.option("--uid", type=int, metavar="N", help="The user's existing UID."),
    click.option("--gid", type=int, metavar="N", help="Their group.  [default: the UID]"),
    click.option("--groups", callback=_gids, metavar="N,N", help="Their further groups; empty for none."),
    click.option("--home-path", metavar="PATH", help="Their existing home on the servers; empty for none."),
    click.option("--allow-root/--no-allow-root", "may_be_root", default=None, help="Root inside their containers."),
    click.option("--quota-gib", callback=_quota, metavar="N", help=f"Soft quota; 0 for no limit, or `{_DEFAULT}`."),
    click.option("--quota-gpus", callback=_quota, metavar="N", help=f"The most GPUs at once, or `{_DEFAULT}`."),
)


def given(flags: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None} | {
        name: None for name in ("quota_gib", "quota_gpus") if flags[name] == _DEFAULT
    }
