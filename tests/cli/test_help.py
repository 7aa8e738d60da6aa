"""What holds for every command, with no hub."""

import io
import re
import shlex
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import click
import pytest
import time_machine
from click.testing import CliRunner

from gpuyard.cli.main import _FOUND_UNDER, main

ROOT = Path(__file__).parents[2]


def walk(command=main, path=("gpuyard",)):
    yield path, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from walk(command.get_command(context, name), (*path, name))


@pytest.fixture(scope="module")
def commands():
    return dict(walk())


def invocations(line):
    """Those of gpuyard in a line of shell, without their redirections."""
    for part in re.split(r" (?:\||&&) ", line):
        words = shlex.split(re.sub(r" [<>]+ [^\s']+|\$\(.*?\)", "", part).removeprefix("sudo "))
        if words[0] == "gpuyard":
            yield words


def parsed(words):
    """The path of the command that would run. Raises what Click would."""
    command, context, name, args = main, None, words[0], words[1:]
    while True:
        context = command.make_context(name, args, context)
        if not isinstance(command, click.Group):
            return tuple(context.command_path.split())
        name, command, args = command.resolve_command(context, [*context._protected_args, *context.args])


@time_machine.travel("2026-01-01")
def test_every_command_has_an_example_of_itself_and_each_example_parses(commands, monkeypatch):
    monkeypatch.setattr(click.File, "convert", lambda *_: io.BytesIO())
    monkeypatch.setattr(click.Path, "convert", lambda _, value, *__: Path(value))
    faults = []
    for path, command in commands.items():
        lines, reached = command.help.partition("\b\nExamples:\n")[2].splitlines(), []
        for words in (words for line in lines for words in invocations(line.strip())):
            try:
                reached.append(parsed(words))
            except click.UsageError as error:
                faults.append(f"{shlex.join(words)}: {error.format_message()}")
        if not any(each[: len(path)] == path for each in reached):
            faults.append(f"{' '.join(path)} has no example of itself")
    assert faults == []


def test_whatever_lists_or_shows_has_json(commands):
    listings = {
        path: command
        for path, command in commands.items()
        if not isinstance(command, click.Group) and re.match(r"(List|Show) |.*(: show|, or list) ", command.help)
    }
    assert {("gpuyard", "servers", "list"), ("gpuyard", "servers", "inject")} < listings.keys()
    assert [path for path, command in listings.items() if "as_json" not in [p.name for p in command.params]] == []


def test_one_word_is_used_for_one_thing(commands):
    assert [path for path in commands if path[-1] in ("update", "edit", "set-up", "new", "get")] == []
    words = {"--server": "SERVER", "--project": "PROJECT", "--pool": "POOL", "--owner": "USER", "--user": "USER"}
    options = {(*path, flag): p for path, each in commands.items() for p in each.params for flag in p.opts}
    odd = [key for key, option in options.items() if words.get(key[-1], option.metavar) != option.metavar]
    assert [" ".join(key) for key in odd] == [
        "gpuyard queue --server",  # it takes a part of a name
        "gpuyard service install hub --user",  # an account of the machine's
    ]


def test_what_work_gets_of_a_mig_gpu_is_called_an_instance():
    files = [*ROOT.glob("src/gpuyard/**/*.py"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("web/src/*/*.json")]
    assert len(files) > 100
    assert [file.name for file in files if re.search("MIG (slice|切片)", file.read_text())] == []


def test_each_command_that_a_message_or_a_page_names_exists(commands):
    files = [*ROOT.glob("src/gpuyard/**/*.py"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("web/src/*/en.json")]
    named = {text for file in files for text in re.findall(r"`(gpuyard(?: [a-z][a-z-]*)+)", file.read_text())}
    assert len(named) > 50

    def is_lost(words):
        paths = [tuple(words[:count]) for count in range(1, len(words) + 1)]
        return any(isinstance(commands.get(a), click.Group) and b not in commands for a, b in pairwise(paths))

    assert [text for text in named if is_lost(text.split())] == []


def test_the_help_imports_only_click_and_the_table_of_commands():
    code = (
        "import atexit, sys; before = set(sys.modules)\n"
        "atexit.register(lambda: print(*set(sys.modules) - before, file=sys.stderr))\n"
        "from gpuyard.__main__ import main; main()"
    )
    done = subprocess.run([sys.executable, "-c", code, "--help"], capture_output=True, text=True, check=True)
    assert "Run tasks:" in done.stdout
    loaded = {name for name in done.stderr.split() if name.split(".")[0] not in {*sys.stdlib_module_names, "click"}}
    ours = "__main__", "errors", "cli", "cli.main", "cli.flags"
    assert loaded == {"gpuyard", *(f"gpuyard.{name}" for name in ours)}
    assert not {"asyncio", "ssl", "json", "logging"} & {*done.stderr.split()}


def test_a_wrong_word_is_answered_with_the_right_one(commands):
    for line, advice in {
        "reboot gpu-01": "did you mean `gpuyard power reboot`?",
        "sweep": "did you mean `gpuyard sweeps`",
        "xyzzy": "`gpuyard --help` lists them.",
        "users add lee --role teacher": "A teacher is a manager",
    }.items():
        result = CliRunner().invoke(main, line)
        assert (result.exit_code, advice in result.stderr) == (2, True), result.stderr
    assert {("gpuyard", group, verb) for verb, under in _FOUND_UNDER.items() for group in under.split()} <= {*commands}
