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
    "Sign in": {
        "login": ("account.login", "Sign in to a hub."),
        "logout": ("account.login", "Sign out, and revoke the saved token."),
        "whoami": ("account.login", "Show who you are signed in as, and where."),
        "sign-in": ("account.sign_in", "Set up passwords, two-step sign-in, LDAP and OIDC."),
        "tokens": ("account.tokens", "List, make and revoke tokens, for scripts and scrapers."),
        "notices": ("account.notices", "List and dismiss what the hub has told you."),
    },
    "Work in a container": {
        "run": ("containers.run", "Start a container on GPUs that gpuyard chooses."),
        "containers": ("containers.containers", "List, stop, start and delete containers, and read their logs."),
        "open": ("containers.ports", "Open a container's notebook or port in your browser."),
        "shell": ("containers.shell", "Open a shell in a container."),
        "exec": ("containers.shell", "Run a command in a container."),
        "cp": ("containers.files", "Copy files to or from a container or your home."),
        "files": ("containers.files", "List and change files in a container or your home."),
        "ssh-config": ("containers.ssh", "Let ssh, scp, rsync and VS Code reach your containers."),
        "ssh-keys": ("containers.ssh", "List, add and delete your public keys."),
        "ports": ("containers.ports", "List, set up and share the ports of containers."),
        "templates": ("containers.templates", "List, add and change templates, such as JupyterLab."),
    },
    "Run tasks": {
        "submit": ("tasks.submit", "Queue a task, a sweep or a schedule."),
        "tasks": ("tasks.tasks", "List, cancel and repeat tasks, and get logs and outputs."),
        "sweeps": ("tasks.sweeps", "List, cancel and retry sweeps, and get their outputs."),
        "schedules": ("tasks.schedules", "List, pause, resume and delete schedules."),
        "queue": ("tasks.queue", "Show who waits, why and until when, and the quotas."),
        "bookings": ("tasks.bookings", "Book GPUs, once or weekly, and see the calendar."),
    },
    "Teach, and look after people": {
        "classes": ("people.classes", "Set up classes, hand files out and collect them."),
        "users": ("people.users", "List, add and change users."),
        "projects": ("people.projects", "List, add and change projects."),
        "homes": ("people.homes", "Show where homes are and how large, and move them."),
        "folders": ("people.folders", "List, add and delete shared folders and data sets."),
        "usage": ("people.usage", "Show GPU-hours, kWh and cost, and who used them."),
    },
    "Look after the fleet": {
        "top": ("fleet.top", "Show what is free, broken, held, idle and waiting, live."),
        "servers": ("fleet.servers", "List, add and look after servers, and set up MIG."),
        "power": ("fleet.power", "Switch and reboot servers, and set up their BMCs."),
        "images": ("fleet.images", "List, pull, pin and delete images across the fleet."),
        "registries": ("fleet.registries", "Store the passwords of private image registries."),
        "history": ("fleet.history", "Show use, memory, temperature and power over time."),
        "alerts": ("fleet.alerts", "List alerts, and choose where they are sent."),
        "pools": ("fleet.pools", "List, add and delete Kubernetes clusters as pools."),
    },
    "Look after the hub": {
        "settings": ("hub.settings", "List and change the hub's settings."),
        "log": ("hub.log", "Show, search, follow and export who did what."),
        "backups": ("hub.backups", "List and make backups, and go on after a restore."),
        "hubs": ("hub.hubs", "List the active hub and its standbys."),
    },
    "Run gpuyard": {
        "up": ("programs.up", "Start a hub and this machine's agent, or a demo."),
        "hub": ("programs.hub", "Start the hub alone."),
        "agent": ("programs.agent", "Join this server to a hub, and report to it."),
        "service": ("programs.service", "Run the hub or the agent under systemd."),
        "sim": ("programs.sim", "Join simulated servers to a hub."),
        "manifest": ("programs.manifest", "Print what a Kubernetes pool needs in its cluster."),
    },
    "On the hub's machine": {
        "backup": ("programs.backup", "Back the hub up to a file."),
        "restore": ("programs.backup", "Put a backup into a stopped hub's folder."),
        "recover-admin": ("programs.recover", "Set a new password for an admin."),
        "move-database": ("programs.backup", "Move a stopped hub from SQLite to PostgreSQL."),
    },
    "On this machine, with no hub": {
        "smi": ("machine.smi", "Show the GPUs, or a saved nvidia-smi report."),
        "doctor": ("machine.doctor", "Check the driver, Docker, the toolkit and the disks."),
        "devices": ("machine.devices", "List the allocatable GPUs and MIG placements."),
        "completion": ("completion", "Print the script that makes Tab work in bash, zsh or fish."),
    },
}
MODULES = {name: module for section in COMMANDS.values() for name, (module, _) in section.items()}
# What people type first, from their habits with Docker, Slurm or a shell -> the commands that have it.
_FOUND_UNDER = {
    "reboot": "power",
    "gpus": "servers",
    "logs": "tasks containers",
    "stop": "containers",
    "cancel": "tasks sweeps",
    "outputs": "tasks sweeps",
    "pull": "images",
    "collect": "classes",
}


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

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in MODULES and not (args[0].startswith("-") or ctx.resilient_parsing):
            from difflib import get_close_matches

            meant = [f"{group} {args[0]}" for group in _FOUND_UNDER.get(args[0], "").split()]
            lines = " or ".join(f"`gpuyard {each}`" for each in meant or get_close_matches(args[0], MODULES, 2, 0.7))
            advice = f"did you mean {lines}?" if lines else "`gpuyard --help` lists them."
            raise click.UsageError(f'There is no command "{args[0]}"; {advice}')
        return super().resolve_command(ctx, args)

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
