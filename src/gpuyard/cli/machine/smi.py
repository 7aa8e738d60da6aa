"""`gpuyard smi`: this machine's GPUs, or a saved report."""

import sys

import click

from gpuyard.cli.flags import examples
from gpuyard.cli.machine.smi_json import statistics_json
from gpuyard.gpu.errors import BadReport
from gpuyard.gpu.reading import GpuReading


@examples("gpuyard smi --watch", "gpuyard smi --json", "nvidia-smi -q -x | gpuyard smi --xml -")
@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON. With --watch, one line a second.")
@click.option("--watch", "-w", is_flag=True, help="Refresh each second, until Ctrl+C.")
@click.option("--xml", metavar="FILE", help="Read a saved `nvidia-smi -q -x` report; - is standard input.")
def smi(as_json: bool, watch: bool, xml: str | None) -> None:
    """Show this machine's GPUs, or a saved nvidia-smi report."""
    if watch and xml is not None:
        raise click.UsageError("A saved report does not change, so --watch cannot go with --xml.")
    if watch:
        from gpuyard.cli.machine.gpu_tables import gpu_view
        from gpuyard.cli.machine.gpu_watch import watch_gpus

        watch_gpus(lambda sampler: sampler.read(), statistics_json if as_json else gpu_view, as_lines=as_json)
        return
    if xml is None:
        from gpuyard.gpu.once import read_gpus

        gpus = read_gpus()
    else:
        gpus = _saved(xml)
    if as_json:
        click.echo(statistics_json(gpus, indent=2))
    else:
        from gpuyard.cli.machine.gpu_tables import gpu_view, show

        show(gpu_view(gpus))


def _saved(path: str) -> list[GpuReading]:
    from pathlib import Path

    from gpuyard.gpu.report import MAX_REPORT_MIB, read_report

    try:
        with sys.stdin.buffer if path == "-" else Path(path).open("rb") as file:
            content = file.read(MAX_REPORT_MIB * 2**20 + 1)
    except OSError as error:
        raise BadReport(f"Cannot read {path[:300]}: {error.strerror}.") from error
    return read_report(content, "The input" if path == "-" else path)
