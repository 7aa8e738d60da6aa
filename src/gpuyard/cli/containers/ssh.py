"""`gpuyard ssh-config` and `gpuyard ssh-keys`."""

import re
from pathlib import Path
from typing import BinaryIO

import click

from gpuyard.cli.containers.ssh_files import write_entries
from gpuyard.cli.flags import examples
from gpuyard.cli.options import ListingGroup, hub, json_option
from gpuyard.cli.output import age, print_json, print_table, say
from gpuyard.client import Client, SshKey
from gpuyard.errors import GpuyardError
from gpuyard.shared.decoding import as_text
from gpuyard.shared.ssh import MAX_KEY_BYTES

_DEFAULT_KEYS = ("id_ed25519.pub", "id_ecdsa.pub", "id_rsa.pub", "id_ed25519_sk.pub", "id_ecdsa_sk.pub")
_everyone = click.option("--everyone", is_flag=True, help="Among everyone's keys; for admins.")


@examples("gpuyard ssh-config", "gpuyard ssh-config --suffix campus")
@click.command("ssh-config")
@click.option("--suffix", default="yard", show_default=True, help="The aliases' ending. Give each hub its own.")
@click.option("--ssh-dir", type=click.Path(file_okay=False, path_type=Path), default="~/.ssh", show_default=True)
def ssh_config(suffix: str, ssh_dir: Path) -> None:
    """Let ssh, scp, sftp, rsync and VS Code reach your containers as NAME.yard.

    It writes a file of its own, and one Include line at the top of your SSH config. If the hub has no key of yours,
    it uploads your default public key.
    """
    if not re.fullmatch(r"[a-z][a-z0-9-]{0,30}", suffix):
        raise click.UsageError("--suffix must be one short word in lower case, such as yard.")
    client, folder = hub(), ssh_dir.expanduser().absolute()
    address = client.ssh.address()
    say(f"Wrote {write_entries(folder, suffix, address)}.")
    if not client.ssh.keys():
        path = next((folder / name for name in _DEFAULT_KEYS if (folder / name).is_file()), None)
        if path is None:
            raise GpuyardError(f"{folder} has no public key; make one with `ssh-keygen`, then run this again.")
        with path.open("rb") as file:
            say(f"Added your key {_add(client, file, None).name}, from {path}.")
    say(f"Connect with: ssh {next(iter(address.logins.values()), 'NAME')}.{suffix}")


@examples("gpuyard ssh-keys add ~/.ssh/id_ed25519.pub --name laptop", "gpuyard ssh-keys delete laptop")
@click.group("ssh-keys", cls=ListingGroup)
def ssh_keys() -> None:
    """List, add and delete your public keys for SSH."""


@examples("gpuyard ssh-keys list --everyone")
@ssh_keys.command("list")
@_everyone
@json_option
def list_keys(everyone: bool, as_json: bool) -> None:
    """List your keys. This is the default."""
    found = hub().ssh.keys(everyone=everyone)
    if as_json:
        print_json(found)
    else:
        rows = [[key.name, key.owner, key.fingerprint, age(key.created_at), age(key.used_at)] for key in found]
        empty = "There are no keys; add one with `gpuyard ssh-keys add FILE`."
        print_table(["NAME", "OWNER", "FINGERPRINT", "ADDED", "LAST USED"], rows, empty=empty)


@examples("gpuyard ssh-keys add ~/.ssh/id_ed25519.pub --name laptop")
@ssh_keys.command()
@click.argument("file", type=click.File("rb"))
@click.option("--name", help="By default the key's comment.")
@json_option
def add(file: BinaryIO, name: str | None, as_json: bool) -> None:
    """Add the public key in FILE; - is standard input."""
    key = _add(hub(), file, name)
    if as_json:
        print_json(key)
    else:
        say(f"Added the key {key.name}, {key.fingerprint}.")


@examples("gpuyard ssh-keys delete laptop")
@ssh_keys.command()
@click.argument("key")
@_everyone
def delete(key: str, everyone: bool) -> None:
    """Delete a key, by its name or fingerprint."""
    hub().ssh.delete_key(key, everyone=everyone)
    say("The key is deleted, and its connections are closed.")


def _add(client: Client, file: BinaryIO, name: str | None) -> SshKey:
    content = file.read(MAX_KEY_BYTES + 1)
    if len(content) > MAX_KEY_BYTES:
        raise GpuyardError(f"That file is over {MAX_KEY_BYTES // 1024} KiB, so it is no public key.")
    return client.ssh.add_key(as_text(content) or "", name=name)
