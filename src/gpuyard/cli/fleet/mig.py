"""`gpuyard servers mig`."""

import click

from gpuyard.cli.flags import examples
from gpuyard.cli.options import hub, json_option
from gpuyard.cli.output import Cell, note, print_json, print_table, say
from gpuyard.cli.terminal import waiting
from gpuyard.client import GpuMig

_MODES = {True: "on", False: "off"}


@examples("gpuyard servers mig gpu-01", "gpuyard servers mig gpu-01 on --gpu 2")
@click.command()
@click.argument("server")
@click.argument("mode", required=False, type=click.Choice(["on", "off"]))
@click.option("--gpu", metavar="GPU", help="Only this GPU: its number, from 1, or its UUID.")
@json_option
def mig(server: str, mode: str | None, gpu: str | None, as_json: bool) -> None:
    """Show each GPU's MIG instances, or turn MIG on or off for an idle GPU."""
    if mode and gpu is None:
        raise click.UsageError(f"Say which GPU to turn MIG {mode} for, such as --gpu 1.")
    client = hub()
    details = client.servers.get(server)
    if mode and gpu is not None:
        with waiting(f"Turning MIG {mode}"):
            outcome = client.mig.set_mode(details, gpu, enabled=mode == "on")
        if as_json:
            print_json(outcome)
        else:
            say(outcome.detail)
            if outcome.command:
                say(f"  $ {outcome.command}")
        return
    uuid = None if gpu is None else details.gpu(gpu).uuid
    (print_json if as_json else _print)([each for each in client.mig.list(details) if uuid in (None, each.gpu_uuid)])


def _print(gpus: list[GpuMig]) -> None:
    print_table(
        [">GPU", "MIG", "SLICES", "COULD STILL BE CUT"],
        [[gpu.ordinal, _mode(gpu), _picture(gpu), _offers(gpu)] for gpu in gpus],
        empty="No GPU here can do MIG.",
    )
    instances: list[list[Cell]] = [
        [
            gpu.ordinal,
            _letter(at),
            each.profile,
            f"{each.work.owner}/{each.work.name}" if each.work else "outside",
            each.uuid,
        ]
        for gpu in gpus
        for at, each in enumerate(gpu.instances)
    ]
    if instances:
        say("")
        print_table([">GPU", "INSTANCE", "PROFILE", "HELD BY", "UUID"], instances, empty="")
    for gpu in gpus:
        if gpu.reset_command:
            note(f"Reset GPU {gpu.ordinal}, or reboot the server where that is refused:")
            note(f"  $ {gpu.reset_command}")


def _mode(gpu: GpuMig) -> str:
    return _MODES[gpu.enabled] + (f" ({_MODES[not gpu.enabled]} after a reset)" if gpu.reset_command else "")


def _letter(index: int) -> str:
    return chr(ord("A") + index)


def _picture(gpu: GpuMig) -> str | None:
    """One character for each memory slice: its instance's letter, or a dot."""
    if not (gpu.enabled and gpu.slice_count):
        return None
    letters = {
        each.slice_start + offset: _letter(at)
        for at, each in enumerate(gpu.instances)
        if each.slice_start is not None
        for offset in range(each.slice_count or 0)
    }
    return f"[{''.join(letters.get(at, '.') for at in range(gpu.slice_count))}]"


def _offers(gpu: GpuMig) -> str | None:
    fitting = [f"{offer.count} x {offer.profile}" for offer in gpu.offers if offer.count]
    return (" or ".join(fitting) or "nothing") if gpu.enabled else None
