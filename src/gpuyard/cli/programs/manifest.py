"""`gpuyard manifest`."""

import re
import sys
from base64 import b64decode

import click
import msgspec

from gpuyard.cli.flags import examples
from gpuyard.cli.options import hub
from gpuyard.errors import GpuyardError
from gpuyard.kube.objects import rights
from gpuyard.kube.objects.text import NAMESPACE, as_yaml

_MAX_SECRET_BYTES = 2**21


class _Data(msgspec.Struct):
    token: str
    ca: str = msgspec.field(name="ca.crt")


class _Secret(msgspec.Struct):
    data: _Data


@examples(
    "gpuyard manifest pool | kubectl apply -f -",
    "kubectl get secret gpuyard -n gpuyard -o json | gpuyard manifest kubeconfig https://k8s.example.org:6443",
    "gpuyard manifest watcher cluster --image registry.example.org/gpuyard | kubectl apply -f -",
)
@click.group()
def manifest() -> None:
    """Print what a Kubernetes pool needs in its cluster."""


@examples("gpuyard manifest pool --namespace gpuyard | kubectl apply -f -")
@manifest.command()
@click.option("--namespace", default=rights.DEFAULT_NAMESPACE, show_default=True, help="One for gpuyard's work alone.")
def pool(namespace: str) -> None:
    """Print the namespace, and the hub's account with its rights."""
    if not re.fullmatch(NAMESPACE, namespace):
        raise click.BadParameter("use up to 63 lower-case letters, digits and inner dashes.", param_hint="--namespace")
    click.echo(as_yaml(rights.manifest(namespace)), nl=False)


@examples("gpuyard manifest kubeconfig https://k8s.example.org < secret.json | gpuyard pools add lab --kubeconfig -")
@manifest.command()
@click.argument("server", metavar="URL")
def kubeconfig(server: str) -> None:
    """Make the hub's kubeconfig from its account's Secret, as JSON on standard input.

    URL is the API server's address, as the hub reaches it.
    """
    try:
        data = msgspec.json.decode(sys.stdin.buffer.read(_MAX_SECRET_BYTES), type=_Secret).data
        token = b64decode(data.token, validate=True).decode()
    except (msgspec.DecodeError, ValueError) as error:
        raise GpuyardError(
            "That is not the account's Secret, or it has no token yet; pipe in "
            "`kubectl get secret gpuyard -n NAMESPACE -o json`."
        ) from error
    name = rights.ACCOUNT
    parts = {
        "cluster": {"server": server, "certificate-authority-data": data.ca},
        "user": {"token": token},
        "context": {"cluster": name, "user": name},
    }
    lists = {f"{part}s": [{"name": name, part: value}] for part, value in parts.items()}
    click.echo(as_yaml([{"apiVersion": "v1", "kind": "Config", "current-context": name, **lists}]), nl=False)


@examples("gpuyard manifest watcher campus --image registry.example.org/gpuyard | kubectl apply -f -")
@manifest.command()
@click.argument("pool")
@click.option("--image", required=True, help="gpuyard's own image, where the cluster can pull it.")
def watcher(pool: str, image: str) -> None:
    """Print the DaemonSet that reports a pool's live GPU figures and processes."""
    click.echo(hub().pools.watcher_manifest(pool, image), nl=False)
