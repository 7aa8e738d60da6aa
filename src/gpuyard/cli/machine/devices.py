"""`gpuyard devices`: the whole GPUs and MIG placements that can be allocated on this machine."""

import json

import click
from msgspec import to_builtins

from gpuyard.cli.flags import examples
from gpuyard.gpu.device import Device
from gpuyard.gpu.once import read_devices


@examples("gpuyard devices", "gpuyard devices --json 0 1")
@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON. With --watch, one line a second.")
@click.option("--watch", "-w", is_flag=True, help="Refresh each second, until Ctrl+C.")
@click.argument("indices", metavar="[INDEX]...", nargs=-1, type=click.IntRange(min=0))
def devices(as_json: bool, watch: bool, indices: tuple[int, ...]) -> None:
    """List the allocatable devices of all GPUs, or of those with the given indices."""
    if as_json and not watch:
        click.echo(_json(read_devices(indices or None), indent=2))
        return
    from gpuyard.cli.machine.gpu_tables import device_view, show

    if watch:
        from gpuyard.cli.machine.gpu_watch import watch_gpus

        watch_gpus(
            lambda sampler: sampler.devices(indices or None), _json if as_json else device_view, as_lines=as_json
        )
    else:
        show(device_view(read_devices(indices or None)))


def _json(listed: dict[int, list[Device]], indent: int | None = None) -> str:
    return json.dumps(to_builtins(listed), indent=indent)
