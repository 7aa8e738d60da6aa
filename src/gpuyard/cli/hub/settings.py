"""`gpuyard settings`."""

import json
from contextlib import suppress
from typing import BinaryIO

import click

from gpuyard.cli.flags import examples
from gpuyard.cli.options import ListingGroup, confirm, hub, json_option, yes_option
from gpuyard.cli.output import counted, note, print_json, print_table, say
from gpuyard.client import HubError, SettingsApplied
from gpuyard.client.uploads import read_to_send


@examples(
    "gpuyard settings",
    "gpuyard settings set network.reachable 10.20.0.0/16 192.168.5.9",
    "gpuyard settings set backups.every_hours null",
    "gpuyard settings export > gpuyard.yaml",
    "gpuyard settings apply gpuyard.yaml --dry-run",
)
@click.group(cls=ListingGroup)
def settings() -> None:
    """List and change the hub's settings. A change needs no restart."""


@examples("gpuyard settings list --json")
@settings.command("list")
@json_option
def list_settings(as_json: bool) -> None:
    """List every setting, with what it does. This is the default."""
    found = hub().settings.list()
    if as_json:
        print_json(found)
        return
    rows = [[setting.key, json.dumps(setting.value), setting.description] for setting in found]
    print_table(["SETTING", "VALUE", "MEANING"], rows, empty="There are no settings.")


@examples(
    "gpuyard settings set backups.every_hours 24",
    "gpuyard settings set network.reachable 10.20.0.0/16 192.168.5.9",
    """gpuyard settings set ldap.groups '{"group": "gpu-admins", "role": "admin"}'""",
)
@settings.command("set")
@click.argument("key", metavar="SETTING")
@click.argument("words", nargs=-1, metavar="VALUE...")
def set_setting(key: str, words: tuple[str, ...]) -> None:
    """Change one. A list takes any number of values, and `null` unsets what can be unset."""
    api = hub().settings
    setting = api.get(key)
    is_list = isinstance(setting.value, list)
    if not is_list and len(words) != 1:
        raise click.UsageError(f"{key} takes one value.")
    value = [value_of(word) if word.startswith("{") else word for word in words] if is_list else value_of(words[0])
    try:
        say(f"{key} is now {json.dumps(api.set(key, value).value)}.")
    except HubError as error:
        if error.code != "invalid" or not setting.nullable or value is None:
            raise
        detail = f"{error.detail.removesuffix('.')}; to unset it, run `gpuyard settings set {key} null`."
        raise HubError(error.status, error.code, detail) from error


def value_of(word: str) -> object:
    """As JSON, or else as text."""
    with suppress(ValueError):
        return json.loads(word)
    return word


@examples("gpuyard settings export > gpuyard.yaml")
@settings.command()
def export() -> None:
    """Print the settings, users, projects and the other lists as YAML, without secrets."""
    click.echo(hub().settings.export().encode(), nl=False)


@examples("gpuyard settings apply gpuyard.yaml --dry-run")
@settings.command()
@click.argument("file", type=click.File("rb"))
@click.option("--dry-run", is_flag=True, help="Show what would change.")
@click.option("--prune", is_flag=True, help="Delete what a list in the file lacks. Never a user.")
@yes_option
@json_option
def apply(file: BinaryIO, dry_run: bool, prune: bool, yes: bool, as_json: bool) -> None:
    """Apply such a file, all or nothing; - is standard input."""
    api, content = hub().settings, read_to_send(file)
    if prune and not (dry_run or yes):
        changes = api.apply(content, dry_run=True, prune=True).changes
        if doomed := [f"{change.part}: {change.name}" for change in changes if change.action == "delete"]:
            confirm(f"Delete {'; '.join(doomed)}?")
    applied = api.apply(content, dry_run=dry_run, prune=prune)
    if as_json:
        print_json(applied)
    else:
        _print_applied(applied, dry_run)


def _print_applied(applied: SettingsApplied, dry_run: bool) -> None:
    for change in applied.changes:
        say(f"{change.action} {change.part}: {change.name}")
        for field in change.fields:
            old, new = (json.dumps(value, ensure_ascii=False) for value in (field.old, field.new))
            say(f"  {field.name}: {new}" if change.action == "add" else f"  {field.name}: {old} -> {new}")
    say(f"{counted(len(applied.changes), 'change')} {'would be made' if dry_run else 'made'}.")
    if applied.secrets:
        note("The file holds no secrets. These are still needed:")
        for secret in applied.secrets:
            note(f"  {secret}")
