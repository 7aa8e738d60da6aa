"""Which folder goes with a task, and sending it."""

import os
import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path

import click
from rich.filesize import decimal

from gpuyard.cli.output import counted, note
from gpuyard.cli.tasks.submit_request import Request
from gpuyard.cli.terminal import transfer_bar
from gpuyard.client import Client, TaskFileError

# Programs that read a file of the folder without being told its name.
_READS = {
    "make": "Makefile",
    "uv": "pyproject.toml",
    "poetry": "pyproject.toml",
    "pytest": "tests",
    "pixi": "pixi.toml",
}
_OF_A_PROJECT = (".git", "pyproject.toml", "setup.py", "requirements.txt")


def choose(request: Request) -> Path | None:
    if request.folder is False:
        return None
    if isinstance(request.folder, Path):
        folder = request.folder.resolve()
        if "folder" not in request.typed:
            if not folder.is_dir():
                raise TaskFileError(f"{request.source_of('folder')}: there is no folder {folder}.")
            _require_narrow(folder)
        return folder
    command = request.options.get("command") or ()
    for folder in [Path.cwd(), *([Path(request.file.name).parent.resolve()] if request.file else [])]:
        if any(name and os.path.lexists(folder / name) for name in _names_in(command)):
            if request.options.get("home") and _is_wide(folder):
                return None  # the file is meant to be found in the mounted home
            _require_narrow(folder)
            return folder
    if not _is_wide(Path.cwd()):
        _require_spelling(command)
    if any(map(os.path.lexists, _OF_A_PROJECT)) and not _is_wide(Path.cwd()):
        note("The command names no file in this folder, so it is not sent; `--folder .` sends it.")
    return None


def _require_spelling(command: Sequence[str]) -> None:
    """Or the slip would show only after the wait in the queue, in every task of a sweep."""
    for name in _names_in(command):
        if not name.endswith((".py", ".sh")):
            continue
        if near := get_close_matches(name, map(str, Path().glob(f"*{name[-3:]}")), 1, 0.8):
            raise click.UsageError(
                f"This folder has no {name}; did you mean {near[0]}? If the image has it, add --no-folder."
            )


def _names_in(command: Sequence[str]) -> Iterator[str]:
    """What each word would be, were it a path or a Python module. Words of a line of shell count too."""
    words = [word for part in command for word in re.split(r"""[\s=;&|<>()"']+""", part) if word]
    for before, word in zip(["", *words], words, strict=False):
        if before == "-m":
            yield from (top := word.partition(".")[0], f"{top}.py")
        elif word in _READS:
            yield _READS[word]
        elif not Path(word).is_absolute() and ".." not in Path(word).parts:
            yield word


def _is_wide(folder: Path) -> bool:
    return folder == folder.parent or Path.home().resolve().is_relative_to(folder)


def _require_narrow(folder: Path) -> None:
    if _is_wide(folder):
        raise click.UsageError(
            f"{folder} holds your whole home directory, so it is not sent unasked; move the code to a folder of its "
            f"own, or add --no-folder, or --folder {folder} to send it all."
        )


def send(client: Client, folder: Path) -> str:
    with transfer_bar(f"Sending {folder.name}") as draw:
        code = client.code.send(folder, on_progress=draw)
    but = ", without outputs/" * (folder / "outputs").exists()
    note(f"Sent {folder}{but}: {counted(code.file_count, 'file')}, {decimal(code.size_bytes)}.")
    return code.id
