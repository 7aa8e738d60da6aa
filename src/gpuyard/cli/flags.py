"""For declaring commands. It imports only Click, so a command that needs no hub can use it too."""

from collections.abc import Callable
from inspect import cleandoc
from typing import Any, TypeVar

import click

Function = TypeVar("Function", bound=Callable[..., Any])
Command = TypeVar("Command", bound=click.Command)

DAY = click.DateTime(["%Y-%m-%d"])


def together(*flags: Callable[[Any], Any]) -> Callable[[Function], Function]:
    """Several options as one decorator. The help lists them in this order."""

    def decorate(function: Function) -> Function:
        for flag in reversed(flags):
            function = flag(function)
        return function

    return decorate


def examples(*lines: str) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        text = cleandoc(command.help or "")
        # In its group's list, Click would cut this sentence short; a summary that is given, it wraps.
        command.short_help = command.get_short_help_str(limit=len(text))
        command.help = "\n  ".join([f"{text}\n\n\b\nExamples:", *lines])  # \b keeps the lines as they are
        return command

    return decorate
