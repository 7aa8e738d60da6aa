"""`gpuyard run`."""

from typing import Any

import click

from gpuyard.cli.containers.previews import prospects, require_possible
from gpuyard.cli.containers.sizes import size_flags
from gpuyard.cli.containers.starting import await_start, outcome, print_log
from gpuyard.cli.containers.work_flags import WorkCommand, work_flags
from gpuyard.cli.flags import examples
from gpuyard.cli.options import hub, json_option
from gpuyard.cli.output import note, print_json, say
from gpuyard.client import Container, ContainerFailed


class _RunCommand(WorkCommand):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        after_dashes = args[args.index("--") + 1 :] if "--" in args else []
        rest = super().parse_args(ctx, args)
        if ctx.params.get("template") and [ctx.params["image"], *ctx.params["command"]] == after_dashes:
            ctx.params |= {"image": None, "command": tuple(after_dashes)}  # Click took its first word for the image
        return rest


@examples(
    "gpuyard run --template jupyterlab",
    "gpuyard run nvidia/cuda:12.8.1-base-ubuntu24.04 --follow -- nvidia-smi",
    "gpuyard run pytorch/pytorch --name train --gpus 2 -e SEED=1 -- python train.py --epochs 10",
    "gpuyard run vllm/vllm-openai --gpu-model H100 --memory 64G --wait",
)
@click.command(cls=_RunCommand)
@click.argument("image", required=False)
@click.argument("command", nargs=-1, metavar="[-- COMMAND...]")
@size_flags
@work_flags
@click.option(
    "--template", "-t", metavar="TEMPLATE", help="Take the image, the command and the GPUs from this template."
)
@click.option("--home/--no-home", default=True, help="Without your lasting home, it can run on any server.")
@click.option("--root", is_flag=True, help="Run as root, as for apt, where an admin allows it.")
@click.option("--wait", is_flag=True, help="Queue where nothing fits now, in place of failing.")
@click.option("--detach", "-d", is_flag=True, help="Return once the hub has accepted it.")
@click.option("--follow", "-f", is_flag=True, help="Print its log until it ends, and exit with its code.")
@json_option
def run(
    image: str | None, command: tuple[str, ...], dry_run: bool, detach: bool, follow: bool, as_json: bool, **flags: Any
) -> None:
    """Start a container on GPUs that gpuyard chooses, and return once it runs. By default it gets one."""
    if not (image or flags["template"]):
        raise click.UsageError("Give an IMAGE, or a --template from `gpuyard templates`.")
    if follow and (as_json or detach or dry_run):
        other = "--json" if as_json else "--detach" if detach else "--dry-run"
        raise click.UsageError(f"--follow prints the log, so it cannot go with {other}.")
    client, options = hub(), {name: value for name, value in flags.items() if value not in (None, ())}
    if dry_run:
        preview = require_possible(client.containers.preview(image, command, **options))
        if as_json:
            print_json(preview)
        for line in prospects(preview, "It", will=False):
            (note if as_json else say)(line)
        return
    container = client.containers.run(image, command, unique_name=True, **options)
    if not detach:
        container = await_start(client, container)
    if follow:
        note(outcome(container))
        try:
            print_log(client.containers.follow_logs(container))
        except KeyboardInterrupt:
            note(f"{container.name} goes on running; `gpuyard containers stop {container.id}` stops it.")
            raise click.exceptions.Exit(130) from None
        _exit_like(client.containers.get(container))
    elif as_json:
        print_json(container)
    else:
        say(f"{container.name} is {container.state}." if detach else outcome(container))
        if container.app and not container.ended:
            note(f"{container.template_name} opens at {client.ports.link(container)}")
    if container.state == "failed" and not follow:
        raise ContainerFailed(container.reason or outcome(container))


def _exit_like(container: Container) -> None:
    if container.exit_code != 0:
        note(container.reason or outcome(container))
        raise click.exceptions.Exit(container.exit_code or 1)
