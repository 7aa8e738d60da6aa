"""The table of commands. A command's module is imported only when that command runs, which keeps start-up short."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING

import click

from gpuyard import __version__
from gpuyard.cli.flags import examples
from gpuyard.errors import GpuyardError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# Section of the help -> command -> (its module in gpuyard.cli, its summary).
COMMANDS: dict[str, dict[str, tuple[str, str]]] = {
    "Run gpuyard": {
        "up": ("up", "Start a hub and this machine's agent, or a demo."),
        "hub": ("hub", "Start the hub alone."),
        "agent": ("agent", "Join this server to a hub, and report to it."),
        "service": ("service", "Run the hub or the agent under systemd."),
        "recover-admin": ("recover", "On the hub's machine: set a new password for an admin."),
        "backup": ("backup", "On the hub's machine: back it up to a file."),
        "restore": ("backup", "On the hub's machine: put a backup into a stopped hub's folder."),
        "move-database": ("backup", "On the hub's machine: move a stopped hub from SQLite to PostgreSQL."),
        "manifest": ("manifest", "Print what a Kubernetes pool needs in its cluster."),
        "sim": ("sim", "Join simulated servers to a hub."),
    },
    "Look at this machine": {
        "smi": ("smi", "Show the GPUs, or a saved nvidia-smi report."),
        "doctor": ("doctor", "Check the driver, Docker, the toolkit and the disks."),
        "devices": ("devices", "List the allocatable devices: whole GPUs and MIG placements."),
        "completion": ("completion", "Print the script that makes Tab work in bash, zsh or fish."),
    },
    "Use a hub": {
        "login": ("login", "Sign in to a hub."),
        "logout": ("login", "Sign out, and revoke the saved token."),
        "whoami": ("login", "Show who you are signed in as, and where."),
        "top": ("top", "Show what is free, broken, held, idle and waiting, live."),
        "run": ("run", "Start a container on GPUs that gpuyard chooses."),
        "containers": ("containers", "List, stop, start and delete containers, and read their logs."),
        "submit": ("submit", "Queue a task, a sweep or a schedule."),
        "queue": ("queue", "Show who waits, why and until when, and the quotas."),
        "tasks": ("tasks", "List, cancel and repeat tasks, and get their logs and outputs."),
        "sweeps": ("sweeps", "List, cancel and retry sweeps, and get their outputs."),
        "schedules": ("schedules", "List, pause, resume and delete schedules."),
        "bookings": ("bookings", "Book GPUs, once or weekly, and see the calendar."),
        "notices": ("notices", "List and dismiss what the hub has told you about your work."),
        "shell": ("shell", "Open a shell in a container."),
        "exec": ("shell", "Run a command in a container."),
        "ssh-config": ("ssh", "Let ssh, scp, rsync and VS Code reach your containers."),
        "ssh-keys": ("ssh", "List, add and delete your public keys."),
        "open": ("ports", "Open a container's notebook, or any of its ports, in your browser."),
        "ports": ("ports", "List, set up and share the ports of containers."),
        "templates": ("templates", "List, add and change templates, such as JupyterLab."),
        "cp": ("files", "Copy files to or from a container or your home."),
        "files": ("files", "List, make, rename and delete files in a container or your home."),
        "images": ("images", "List, pull, pin and delete images across the fleet."),
        "registries": ("registries", "Store the passwords of private image registries."),
        "servers": ("servers", "List, add and look after servers: health, maintenance, MIG and images."),
        "pools": ("pools", "List, add and delete Kubernetes clusters as pools."),
        "hubs": ("hubs", "List the active hub and its standbys."),
        "power": ("power", "Power servers on and off, reboot them, and set up BMCs and Wake-on-LAN."),
        "users": ("users", "List, add and change users."),
        "homes": ("homes", "Show where homes are and how large, and move them."),
        "folders": ("folders", "List, add and delete shared folders and data sets."),
        "classes": ("classes", "Set up classes, watch their notebooks, hand files out and collect them."),
        "projects": ("projects", "List, add and change projects."),
        "settings": ("settings", "List and change the hub's settings."),
        "backups": ("backups", "List and make the hub's own backups, and go on after a restore."),
        "sign-in": ("sign_in", "Set up passwords, one-time codes, two-step sign-in, LDAP and OIDC."),
        "tokens": ("tokens", "List, make and revoke tokens, for scripts and scrapers."),
        "history": ("history", "Show use, memory, temperature and power over time."),
        "alerts": ("alerts", "List alerts, and choose where they are sent."),
        "log": ("log", "Show, search, follow and export who did what."),
        "usage": ("usage", "Show GPU-hours, kWh and cost by person, project, class or server."),
    },
}
MODULES = {name: module for section in COMMANDS.values() for name, (module, _) in section.items()}


@contextmanager
def importing() -> Iterator[None]:
    """What is imported stays, so searching it for cycles, now or at the exit, is wasted."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in MODULES:
            return None
        with importing():
            module = import_module(f"gpuyard.cli.{MODULES[cmd_name]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        if ctx.resilient_parsing:
            from gpuyard.cli.completion_names import offer_names

            offer_names(command)
        return command

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        """From the table, since Click's own way would import every command."""
        from click.shell_completion import CompletionItem

        summaries = {name: summary for section in COMMANDS.values() for name, (_, summary) in section.items()}
        names = [CompletionItem(name, help=text) for name, text in summaries.items() if name.startswith(incomplete)]
        return names + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(name, summary) for name, (_, summary) in section.items()])

    def invoke(self, ctx: click.Context) -> object:
        if os.environ.get("NO_COLOR"):  # Rich heeds it by itself, and Click does not
            ctx.color = False
        try:
            return super().invoke(ctx)
        except (GpuyardError, click.UsageError) as error:
            if isinstance(error, click.exceptions.NoArgsIsHelpError):
                raise
            from gpuyard.cli.text import printable

            misused = isinstance(error, click.UsageError)
            click.echo(
                printable(error.format_message() if isinstance(error, click.UsageError) else str(error)), err=True
            )
            ctx.exit(2 if misused else 1)


@examples(
    "gpuyard up --demo",
    "gpuyard login https://hub.example:8470",
    "gpuyard run --template jupyterlab",
    "gpuyard submit --gpus 2 -- python train.py",
)
@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="gpuyard %(version)s")
def main() -> None:
    """Share NVIDIA servers. To look around with no GPU, run `gpuyard up --demo`."""
