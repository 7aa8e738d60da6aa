"""What `gpuyard run` and `gpuyard submit` have in common: options, and a help that sorts them."""

import os

import click

from gpuyard.cli.flags import together

# An option that is not named here is among the first, which are all that a newcomer needs.
_SECTIONS = {
    "Size": "gpus gpu_share gpu_memory_mib mig_profile gpu_models cpus memory_mib time_limit_s servers",
    "Sweep": "grid max_running",
    "Where and as whom": "server pool project home root",
    "When": "wait priority urgent preemptible retries after start_at cron time_zone",
}


class WorkCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            near = f" Did you mean {error.possibilities[0]}?" if error.possibilities else ""
            raise click.UsageError(
                f"`gpuyard {self.name}` has no option {error.option_name}; if it is the command's, put -- before the "
                f"command.{near}"
            ) from error

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        title_of = {name: title for title, names in _SECTIONS.items() for name in names.split()}
        options = [param for param in self.get_params(ctx) if isinstance(param, click.Option)]
        for title in ("Options", *_SECTIONS):
            params = [param for param in options if title_of.get(str(param.name), "Options") == title]
            if rows := [row for param in params if (row := param.get_help_record(ctx))]:
                with formatter.section(title):
                    formatter.write_dl(rows, col_max=22)


def variables(ctx: click.Context, param: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    values = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals and name not in os.environ:
            raise click.BadParameter(f"{name[:80]} has no value, and is not set in this shell; write NAME=VALUE.")
        values[name] = value if equals else os.environ[name]
    return values


work_flags = together(
    click.option("--name", help="By default the hub makes one up."),
    click.option(
        "--env", "-e", multiple=True, callback=variables, metavar="K=V", help="K alone takes this shell's value."
    ),
    click.option("--server", metavar="SERVER", help="Only this server."),
    click.option("--pool", metavar="POOL", help="Only this pool; by default the first that has room."),
    click.option("--project", metavar="PROJECT", help="For its shared folders, images and quota."),
    click.option("--priority", type=int, metavar="N", help="Higher goes first among your own work."),
    click.option("--urgent/--no-urgent", default=None, help="For admins: it goes before everyone's work."),
    click.option(
        "--preemptible/--no-preemptible", default=None, help="It may borrow idle quota, and be stopped to give it back."
    ),
    click.option("--dry-run", is_flag=True, help="Only say when it would start, and what would start sooner."),
)
