"""`gpuyard settings`."""

import json
from contextlib import suppress

import click

from gpuyard.cli.options import ListingGroup, hub, json_option
from gpuyard.cli.output import print_json, print_table, say


@click.group(cls=ListingGroup)
def settings() -> None:
    """List and change the hub's settings. A change needs no restart.

    \b
    Examples:
      gpuyard settings
      gpuyard settings set network.reachable 10.20.0.0/16 192.168.5.9
    """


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


@settings.command("set")
@click.argument("key", metavar="SETTING")
@click.argument("words", nargs=-1, metavar="VALUE...")
def set_setting(key: str, words: tuple[str, ...]) -> None:
    """Change one. A list takes any number of values, and `null` unsets what can be unset."""
    api = hub().settings
    value: object = list(words)
    if not isinstance(api.get(key).value, list):
        if len(words) != 1:
            raise click.UsageError(f"{key} takes one value.")
        value = words[0]
        with suppress(ValueError):
            value = json.loads(words[0])
    say(f"{key} is now {json.dumps(api.set(key, value).value)}.")
