"""`gpuyard templates`."""

import shlex
from typing import Any

import click

from gpuyard.cli.containers.work_flags import variables
from gpuyard.cli.flags import examples, together
from gpuyard.cli.options import ListingGroup, confirm, hub, json_option, yes_option
from gpuyard.cli.output import Cell, print_fields, print_json, print_table, say

_with_fields = together(
    click.argument("command", nargs=-1, metavar="[-- COMMAND...]"),
    click.option("--description", metavar="TEXT"),
    click.option(
        "--skip-entrypoint/--use-entrypoint", default=None, help="Run the command past the image's ENTRYPOINT."
    ),
    click.option("--env", "-e", multiple=True, callback=variables, metavar="K=V", help="Every user can read these."),
    click.option("--gpus", type=click.IntRange(0), metavar="N", help="How many GPUs the form offers."),
    click.option("--gpu-share", type=float, metavar="PART", help="Or part of one, such as 0.25."),
    click.option("--port", type=click.IntRange(0, 65535), metavar="PORT", help="Of its web app; 0 for none."),
    click.option("--keep-prefix/--strip-prefix", default=None, help="Whether the app answers under {base_path}."),
    click.option("--kind", type=click.Choice(["jupyter", "none"]), help="How to tell that the app is busy."),
)


def _given(options: dict[str, Any]) -> dict[str, Any]:
    fields = {name: value for name, value in options.items() if value not in (None, (), {})}
    if "gpu_share" in fields or "gpus" in fields:
        fields = {"gpus": 1, "gpu_share": None} | fields
    return fields | {name: None for name, none in (("port", 0), ("kind", "none")) if fields.get(name) == none}


@examples("gpuyard templates", "gpuyard templates show jupyterlab")
@click.group(cls=ListingGroup)
def templates() -> None:
    """List, add and change templates. `gpuyard run --template NAME` starts one."""


@examples("gpuyard templates list --json")
@templates.command("list")
@json_option
def list_templates(as_json: bool) -> None:
    """List the templates. This is the default."""
    found = hub().templates.list()
    if as_json:
        return print_json(found)
    rows: list[list[Cell]] = [[t.name, t.image, str(t.gpu_share or t.gpus), t.port, t.description] for t in found]
    return print_table(["NAME", "IMAGE", ">GPUS", ">PORT", "DESCRIPTION"], rows, empty="There are no templates.")


@examples("gpuyard templates show jupyterlab")
@templates.command()
@click.argument("template")
@json_option
def show(template: str, as_json: bool) -> None:
    """Show a template."""
    found = hub().templates.get(template)
    if as_json:
        return print_json(found)
    return print_fields(
        {
            "Name": found.name,
            "Description": found.description or None,
            "Image": found.image,
            "Command": shlex.join(found.command) if found.command else None,
            "Entry point": "skipped" if found.skip_entrypoint else None,
            "Variables": shlex.join(f"{name}={value}" for name, value in found.env.items()) or None,
            "GPUs": str(found.gpu_share or found.gpus),
            "Port": found.port,
            "Prefix": found.port and ("kept" if found.keep_prefix else "stripped"),
            "Kind": found.kind,
        }
    )


@examples("gpuyard templates add docs python:3.12 --gpus 0 --port 8000 -- python -m http.server 8000")
@templates.command()
@click.argument("name")
@click.argument("image")
@_with_fields
def add(name: str, image: str, **options: Any) -> None:
    """Add a template. In the command and the variables, {base_path} and {port} stand for the app's."""
    say(f"Added {hub().templates.create(name, image, **_given(options)).name}.")


@examples("gpuyard templates change jupyterlab --gpu-share 0.25")
@templates.command()
@click.argument("template")
@click.option("--name", metavar="NAME")
@click.option("--image", metavar="IMAGE")
@_with_fields
def change(template: str, **options: Any) -> None:
    """Change a template. --env replaces all its variables. Its containers stay as they are."""
    if not (fields := _given(options)):
        raise click.UsageError("Say what to change, such as --image.")
    say(f"Changed {hub().templates.change(template, **fields).name}.")


@examples("gpuyard templates delete docs")
@templates.command()
@click.argument("template")
@yes_option
def delete(template: str, yes: bool) -> None:
    """Delete a template."""
    api = hub().templates
    found = api.get(template)
    if not yes:
        confirm(f"Delete the template {found.name}? The containers that were made from it stay.")
    api.delete(found)
    say(f"Deleted {found.name}.")
