"""The reference pages name everything that they are the reference for."""

import re
import runpy
from pathlib import Path

import click

from gpuyard.cli.main import COMMANDS, LazyGroup
from gpuyard.client import Client

DOCS = Path(__file__).parents[2] / "docs"


def commands(group, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if name != "list":  # a group alone lists
            yield " ".join([*path, name])
        if isinstance(command, click.Group) and path != ("service",):
            yield from commands(command, (*path, name))


def test_the_cli_page_names_every_command():
    page, names = (DOCS / "reference/cli.md").read_text(), list(commands(LazyGroup()))
    assert {name for section in COMMANDS.values() for name in section} < set(names)
    assert [name for name in names if not re.search(rf"`(gpuyard )?{name}[ `]", page)] == []


def test_the_client_page_names_every_method():
    rows = (DOCS / "reference/client.md").read_text().splitlines()
    with Client("http://127.0.0.1:8470", "never sent") as hub:
        parts = {name: type(part) for name, part in vars(hub).items() if not name.startswith("_")}
    methods = [
        (name, method)
        for name, part in parts.items()
        if part.__module__.startswith("gpuyard.client")
        for method in vars(part)
        if not method.startswith("_")
    ]
    assert ("power", "switch") in methods
    assert [each for each in methods if not any(f"`hub.{each[0]}`" in r and f"`{each[1]}`" in r for r in rows)] == []


def test_the_table_of_roles_is_the_one_in_the_code():
    table = runpy.run_path(str(DOCS.parent / "scripts/roles"))["table"]()
    assert table in (DOCS / "reference/roles.md").read_text(), "Run scripts/roles."
