"""`gpuyard pools`."""

from collections.abc import Callable
from typing import Any, BinaryIO

import click

from gpuyard.cli.durations import duration_s
from gpuyard.cli.flags import examples, together
from gpuyard.cli.options import ListingGroup, confirm, hub, json_option, plain_http_option, yes_option
from gpuyard.cli.output import counted, moment, note, print_fields, print_json, print_table, say, state
from gpuyard.cli.terminal import waiting
from gpuyard.client.pools import Pool
from gpuyard.shared.decoding import as_text
from gpuyard.shared.quantities import span_text

_LONGEST_FILE_BYTES = 512 * 1024  # more than the hub takes, so it refuses one that was cut


def _text_of(context: click.Context, _option: click.Parameter, file: BinaryIO | None) -> str | None:
    return (as_text(file.read(_LONGEST_FILE_BYTES)) or "") if file and not context.resilient_parsing else None


def _labels(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str] | None:
    if any(pair and "=" not in pair for pair in pairs):
        raise click.BadParameter("it must look like nvidia.com/gpu.present=true.")
    return dict(pair.split("=", 1) for pair in pairs if pair) if pairs else None


def _keys(_context: click.Context, _option: click.Parameter, keys: tuple[str, ...]) -> list[str] | None:
    return [key for key in keys if key] if keys else None


def _kubeconfig_option(required: bool) -> Callable[[Any], Any]:
    words = "With its credentials written out; - is standard input."
    return click.option("--kubeconfig", type=click.File("rb"), required=required, callback=_text_of, help=words)


_settings_flags = together(
    click.option("--runtime-class", metavar="NAME", help="Where pods need one to see GPUs, often nvidia."),
    click.option("--priority-class", metavar="NAME"),
    click.option("--storage-class", metavar="NAME", help="For homes; by default the cluster's."),
    click.option("--home-gib", type=int, metavar="N", help="The size of each new home."),
    click.option("--home-access", type=click.Choice(["ReadWriteOnce", "ReadWriteMany"])),
    click.option("--node-selector", multiple=True, callback=_labels, metavar="K=V", help="Only nodes with this label."),
    click.option(
        "--toleration", "tolerations", multiple=True, callback=_keys, metavar="TAINT", help="A taint to bear."
    ),
    click.option("--helper-image", metavar="IMAGE", help="A busybox, for files and code."),
    click.option(
        "--schedule-limit", "schedule_limit_s", callback=duration_s, metavar="TIME", help="For a pod to get a node."
    ),
    click.option("--start-limit", "start_limit_s", callback=duration_s, metavar="TIME", help="For it to start there."),
)


def _note_troubles(pool: Pool) -> None:
    for sentence in filter(None, (pool.problem, pool.warning)):
        note(f"{pool.name}: {sentence}")


def _given(flags: dict[str, object]) -> dict[str, object]:
    return {name: None if value == "" else value for name, value in flags.items() if value is not None}


@examples(
    "gpuyard pools add campus --kubeconfig gpuyard.kubeconfig --namespace gpuyard",
    "gpuyard pools change campus --runtime-class nvidia",
    "gpuyard submit --pool campus -- python train.py",
)
@click.group(cls=ListingGroup)
def pools() -> None:
    """Add Kubernetes clusters as pools, beside that of the agents' servers."""


@examples("gpuyard pools list --json")
@pools.command("list")
@json_option
def list_pools(as_json: bool) -> None:
    """List the pools. This is the default."""
    found = hub().pools.list()
    if as_json:
        print_json(found)
        return
    print_table(
        ["NAME", "KIND", "STATUS", ">SERVERS", ">FREE", "NAMESPACE"],
        [
            [p.name, p.kind, state(p.status), p.server_count, f"{p.free_gpu_count}/{p.gpu_count}", p.namespace]
            for p in found
        ],
        empty="",
    )
    for pool in found:
        _note_troubles(pool)


@examples("gpuyard pools show campus")
@pools.command()
@click.argument("pool")
@json_option
def show(pool: str, as_json: bool) -> None:
    """Show a pool's health and its settings."""
    found = hub().pools.get(pool)
    if as_json:
        print_json(found)
        return
    own = found.settings
    settings = own and {
        "Runtime class": own.runtime_class,
        "Priority class": own.priority_class,
        "Homes": f"{own.home_gib} GiB, {own.home_access}, on {own.storage_class or 'the default storage class'}",
        "Node selector": ", ".join(map("=".join, own.node_selector.items())) or None,
        "Tolerations": ", ".join(own.tolerations) or None,
        "Helper image": own.helper_image,
        "Schedule limit": span_text(own.schedule_limit_s),
        "Start limit": span_text(own.start_limit_s),
    }
    print_fields(
        {
            "Name": found.name,
            "Id": found.id,
            "Kind": found.kind,
            "Status": state(found.status),
            "Problem": found.problem,
            "Warning": found.warning,
            "Servers": found.server_count,
            "Free GPUs": f"{found.free_gpu_count}/{found.gpu_count}",
            "Address": found.address,
            "Version": found.version,
            "Namespace": found.namespace,
            **(settings or {}),
            "Added": moment(found.created_at),
        }
    )


@examples("gpuyard pools add campus --kubeconfig gpuyard.kubeconfig --runtime-class nvidia")
@pools.command()
@click.argument("name")
@_kubeconfig_option(required=True)
@click.option("--namespace", "-n", default="gpuyard", show_default=True, help="Where its work runs.")
@_settings_flags
@plain_http_option
def add(name: str, kubeconfig: str, namespace: str, plain_http: bool, **flags: object) -> None:
    """Add a Kubernetes pool. `gpuyard manifest pool` makes its namespace and its rights first."""
    with waiting("Checking the cluster"):
        added = hub(plain_http).pools.create(name, kubeconfig, namespace, settings=_given(flags))
    say(f"Added {added.name}. Its GPU nodes appear in `gpuyard servers`.")
    _note_troubles(added)
    note("For their live figures, install the watcher; see `gpuyard manifest watcher --help`.")


@examples("gpuyard pools change campus --home-gib 50", 'gpuyard pools change campus --runtime-class ""')
@pools.command()
@click.argument("pool")
@click.option("--name")
@_kubeconfig_option(required=False)
@_settings_flags
@plain_http_option
def change(pool: str, name: str | None, kubeconfig: str | None, plain_http: bool, **flags: object) -> None:
    """Change a pool's name, kubeconfig or settings. "" unsets a class, the selector or the tolerations."""
    if not (settings := _given(flags)) and name is None and kubeconfig is None:
        raise click.UsageError("Say what to change, such as --name or --kubeconfig; --help lists all.")
    with waiting("Checking the cluster"):
        changed = hub(plain_http).pools.change(pool, name=name, kubeconfig=kubeconfig, settings=settings)
    say(f"Changed {changed.name}.")
    _note_troubles(changed)


@examples("gpuyard pools delete campus")
@pools.command()
@click.argument("pool")
@click.option("--force", is_flag=True, help="Give up its work, where the cluster is gone for good.")
@yes_option
def delete(pool: str, force: bool, yes: bool) -> None:
    """Delete a pool, and forget its kubeconfig. The homes stay in the cluster."""
    api = hub().pools
    found = api.get(pool)
    if not yes:
        cost = " Its work is given up, and whatever still runs there is not stopped." * force
        confirm(f"Delete {found.name} and its {counted(found.server_count, 'server')}?{cost}")
    api.delete(found, force=force)
    say(f"Deleted {found.name}.")
