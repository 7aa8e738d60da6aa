"""The agent's flags for homes and shared folders. The commands that start an agent pass them on as variables."""

import os
from pathlib import Path
from typing import Any

import click

from gpuyard.cli.flags import together

_FLAGS = {
    "homes": ("--homes", "An empty folder for homes on this server's own disk.  [default: in the data folder]"),
    "shared_homes": ("--shared-homes", "A folder for homes that several servers mount, such as from NFS."),
    "allowed_paths": ("--allow-path", "A folder that holds shared folders or existing homes. Repeat it for more."),
}


class _Folder(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = Path(value).absolute()
        if os.pathsep in str(path):
            self.fail(f"it must not hold a {os.pathsep}", param, ctx)
        return path


def _variable(flag: str) -> str:
    return f"GPUYARD{flag[1:].replace('-', '_').upper()}"


storage_flags = together(
    *(
        click.option(
            flag,
            name,
            metavar="DIR",
            type=_Folder(),
            multiple=name == "allowed_paths",
            envvar=_variable(flag),
            help=words,
        )
        for name, (flag, words) in _FLAGS.items()
    )
)


def pop_as_variables(options: dict[str, Any]) -> dict[str, str]:
    values = {_variable(flag): options.pop(name) for name, (flag, _) in _FLAGS.items()}
    return {
        name: os.pathsep.join(map(str, value)) if isinstance(value, tuple) else str(value)
        for name, value in values.items()
        if value
    }
