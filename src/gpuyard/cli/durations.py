"""A length of time, as an option."""

import math

import click

from gpuyard.shared.quantities import span_s


def duration_s(ctx: click.Context, param: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    try:
        return 0 if text.strip() == "0" else span_s(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


def duration_min(ctx: click.Context, param: click.Parameter, text: str | None) -> int | None:
    return None if (seconds := duration_s(ctx, param, text)) is None else math.ceil(seconds / 60)
