"""What `gpuyard submit` asks for: a task file, with the options laid over it."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from gpuyard.cli.containers.sizes import flag_of
from gpuyard.cli.output import note
from gpuyard.client import Client, Container, HubError, Task, TaskFile, TaskFileError, read_task_file
from gpuyard.client.task_file import kind_of, read_task_stream
from gpuyard.protocol.sweeps import PLACEHOLDER, variable_of
from gpuyard.protocol.workloads import GPU_FIELDS
from gpuyard.shared.commands import command_of
from gpuyard.shared.listing import first_names

_OPTIONS_BY_CODE = {
    "server-not-found": "server",
    "pool-not-found": "pool",
    "project-not-found": "project",
    "task-not-found": "after",
    "image-not-allowed": "image",
    "root-refused": "root",
    "urgent-refused": "urgent",
}
_IMAGES_SHOWN = 5
_EXCLUSIVE = [("cron", other) for other in ("grid", "tasks", "after", "start_at")]


@dataclass
class Request:
    options: dict[str, Any]  # by the client's names, without the folder
    typed: set[str]  # those that came from the command line
    file: TaskFile | None
    folder: Path | bool | None  # False: none is wanted. None: nobody said

    @property
    def kind(self) -> str:
        return kind_of(self.options)

    def source_of(self, field: str) -> str:
        """The option, or the file and its line. `field` can be a part, such as env.SEED."""
        option = field.partition(".")[0]
        lines = self.file.lines if self.file else {}
        from_file = option not in self.typed or (option in ("env", "grid") and field in lines)
        if self.file and from_file and option in lines:
            while field not in lines:
                field = field.rpartition(".")[0]
            return f"{self.file.name}, line {lines[field]}"
        return "The command" if option == "command" else flag_of(option)

    @contextmanager
    def pointing_at_the_cause(self) -> Iterator[None]:
        """The hub's sentence begins with the field at fault, or names those that clash."""
        try:
            yield
        except HubError as error:
            named = re.findall(r"[a-z_]+(?:\.[^\s;,]*[^\s;,.])?", error.detail) if error.code == "invalid" else []
            fields = [_OPTIONS_BY_CODE.get(error.code, ""), *named]
            if field := next((field for field in fields if field.partition(".")[0] in self.options), None):
                raise HubError(error.status, error.code, f"{self.source_of(field)}: {error.detail}") from error
            raise


def gather(path: str | None, flags: dict[str, Any]) -> Request:
    no_folder = flags.pop("no_folder")
    typed = {name: value for name, value in flags.items() if value not in (None, (), {})}
    if no_folder and "folder" in typed:
        raise click.UsageError("Give --folder or --no-folder, not both.")
    if len(command := typed.get("command", ())) == 1:
        if path is None and command[0].lower().endswith((".yaml", ".yml")):
            path = typed.pop("command")[0]
        elif " " in command[0] and not os.path.lexists(command[0]):
            typed["command"] = _line_of_shell(command[0])
    file = None if path is None else _read(path)
    options = dict(file.options) if file else {}
    if typed.keys() & GPU_FIELDS:
        options = {name: value for name, value in options.items() if name not in GPU_FIELDS}
    options |= typed | {name: options.get(name, {}) | typed[name] for name in typed.keys() & {"env", "grid"}}
    folder = False if no_folder else (options["folder"] or False) if "folder" in options else None
    options.pop("folder", None)
    request = Request(options, set(typed), file, folder)
    _require_sense(request)
    return request


def _line_of_shell(text: str) -> list[str]:
    try:
        return command_of(text)
    except ValueError as error:
        raise click.UsageError(f"The command cannot be read: {error}") from error


def _read(path: str) -> TaskFile:
    if path.startswith("--"):
        raise click.UsageError("-f takes a task file; to follow the log, write --follow.")
    return read_task_stream(sys.stdin.buffer, "standard input", Path()) if path == "-" else read_task_file(path)


def _require_sense(request: Request) -> None:
    options = request.options

    def refuse(option: str, cause: str) -> None:
        sentence = f"{request.source_of(option)}: {cause}"
        raise click.UsageError(sentence) if option in request.typed else TaskFileError(sentence)

    if not (options.get("command") or "image" in options):
        raise click.UsageError("Give a command, as in `gpuyard submit -- python train.py`, or -f and a task file.")
    for one, other in _EXCLUSIVE:
        if one in options and other in options:
            refuse(
                one, f"a schedule submits one task by its cron line, so it cannot go with {request.source_of(other)}."
            )
    if "time_zone" in options and "cron" not in options:
        refuse("time_zone", "it is for a cron line; give a start time its offset, as in 2027-01-05 09:00+01:00.")
    if "max_running" in options and request.kind != "sweep":
        refuse("max_running", "it is for a sweep, and there is no grid and no list of tasks.")


def unused_parameters(options: dict[str, Any]) -> list[str]:
    """A slip in a name would otherwise give many tasks that are all alike."""
    text = "\n".join([*options.get("command", ()), *options.get("env", {}).values()])
    used = set(PLACEHOLDER.findall(text))
    names = [*options.get("grid", {}), *next(iter(options.get("tasks", ())), {})]
    return [name for name in names if name.isidentifier() and name not in used and variable_of(name) not in text]


def latest_image(client: Client) -> str:
    me = client.me().user.username
    own: list[Task | Container] = [*client.tasks.list(owner=me, limit=1)]
    own += [container for container in client.containers.list() if container.owner == me]
    if not own:
        at_hand = [image.name for image in client.images.list() if image.allowed and image.server_count]
        such = f"; the servers have {first_names(at_hand, _IMAGES_SHOWN)}" if at_hand else ", such as pytorch/pytorch"
        raise click.UsageError(f"Name the Docker image to run in with --image{such}. Later tasks take the same.")
    latest = max(own, key=lambda work: work.created_at.timestamp() if work.created_at else 0)
    kind = "task" if isinstance(latest, Task) else "container"
    note(f"The image is {latest.image}, as in your latest {kind}, {latest.name}; --image gives another.")
    return latest.image
