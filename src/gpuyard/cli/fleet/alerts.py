"""`gpuyard alerts`."""

import sys

import click

from gpuyard.cli.flags import examples
from gpuyard.cli.options import ListingGroup, confirm, hub, json_option, plain_http_option, read_password, yes_option
from gpuyard.cli.output import Cell, age, moment, print_json, print_table, say, styled
from gpuyard.cli.terminal import waiting
from gpuyard.client import Alert, AlertChannel
from gpuyard.client.alerts import KINDS

_kinds_option = click.option(
    "--kind", "kinds", type=click.Choice(KINDS, case_sensitive=False), multiple=True, help="Only this kind; repeat it."
)


@examples(
    "gpuyard alerts",
    "gpuyard alerts --all",
    "gpuyard alerts channels add ops-mail",
    "gpuyard alerts channels test ops-mail",
)
@click.group(cls=ListingGroup)
def alerts() -> None:
    """List alerts, and choose where they are sent."""


@examples("gpuyard alerts list --all -n 200")
@alerts.command("list")
@click.option("--all", "-a", "with_ended", is_flag=True, help="Also those that have ended.")
@click.option("--limit", "-n", type=click.IntRange(1, 1_000_000), default=50, metavar="N", help="With --all; 50.")
@json_option
def list_alerts(with_ended: bool, limit: int, as_json: bool) -> None:
    """List the open alerts, newest first. This is the default."""
    api = hub().alerts
    found = list(api.recent(limit)) if with_ended else api.open()
    if as_json:
        print_json(found)
        return
    print_table(
        ["STARTED", "ENDED", "KIND", "SERVER", ">GPU", "DETAIL"],
        [
            [
                moment(a.started_at),
                moment(a.ended_at) or styled("open", "red"),
                a.kind,
                a.server_name,
                a.gpu_ordinal,
                _detail(a),
            ]
            for a in found
        ],
        empty="There are no alerts." if with_ended else "No alert is open.",
    )


@examples("gpuyard alerts channels", "gpuyard alerts channels add ops-mail")
@alerts.group(cls=ListingGroup)
def channels() -> None:
    """Send alerts by mail, chat or webhook.

    A channel's Apprise URL is asked for, or read from a pipe, since others could read it in a command line.

    \b
    Such URLs are:
      mailtos://user:password@example.org?to=ops@example.org
      https://hooks.slack.com/services/T000/B000/XXXX
      jsons://example.org/alerts
    """


@examples("gpuyard alerts channels list --json")
@channels.command("list")
@json_option
def list_channels(as_json: bool) -> None:
    """List the channels. This is the default."""
    found = hub().alert_channels.list()
    if as_json:
        print_json(found)
        return
    print_table(
        ["NAME", "SERVICE", "KINDS", "LAST MESSAGE"],
        [[c.name, c.service, "all" if set(KINDS) <= set(c.kinds) else ", ".join(c.kinds), _last(c)] for c in found],
        empty="There are no channels; add one with `gpuyard alerts channels add NAME`.",
    )


@examples(
    "gpuyard alerts channels add ops-mail",
    "gpuyard alerts channels add pager --kind offline --kind gpu-fault < url.txt",
)
@channels.command()
@click.argument("name")
@_kinds_option
@plain_http_option
@json_option
def add(name: str, kinds: tuple[str, ...], plain_http: bool, as_json: bool) -> None:
    """Add a channel. Its Apprise URL is asked for, or read from a pipe."""
    channel = hub(plain_http).alert_channels.create(name, _read_url(), kinds=kinds or None)
    if as_json:
        print_json(channel)
    else:
        say(f"Added {channel.name} ({channel.service}). Try it with `gpuyard alerts channels test`.")


@examples("gpuyard alerts channels change ops-mail --url")
@channels.command()
@click.argument("channel")
@click.option("--name", metavar="NAME")
@click.option("--url", "new_url", is_flag=True, help="Ask for a new URL, or read it from a pipe.")
@_kinds_option
@plain_http_option
def change(channel: str, name: str | None, new_url: bool, kinds: tuple[str, ...], plain_http: bool) -> None:
    """Change a channel's name, URL or kinds."""
    if name is None and not new_url and not kinds:
        raise click.UsageError("Say what to change: --name, --url or --kind.")
    api = hub(plain_http).alert_channels
    changed = api.change(api.get(channel), name=name, url=_read_url() if new_url else None, kinds=kinds or None)
    say(f"Changed {changed.name}.")


@examples("gpuyard alerts channels test ops-mail")
@channels.command()
@click.argument("channel")
def test(channel: str) -> None:
    """Send a message now."""
    with waiting("Sending"):
        hub().alert_channels.test(channel)
    say(f"{channel} took the test message.")


@examples("gpuyard alerts channels delete ops-mail")
@channels.command()
@click.argument("channel")
@yes_option
def delete(channel: str, yes: bool) -> None:
    """Delete a channel."""
    api = hub().alert_channels
    found = api.get(channel)
    if not yes:
        confirm(f"Delete {found.name}? It gets no more alerts, and its URL is forgotten.")
    api.delete(found)
    say(f"Deleted {found.name}.")


def _read_url() -> str:
    if not sys.stdin.isatty():
        return read_password(from_stdin=True)
    url: str = click.prompt("Apprise URL", hide_input=True, err=True)
    return url


def _detail(alert: Alert) -> str:
    rest = [alert.ending] if alert.ended_at else [alert.cure, alert.command and f"Run: {alert.command}"]
    return " ".join(filter(None, [alert.cause, *rest]))


def _last(channel: AlertChannel) -> Cell:
    if channel.last_error:
        return styled(f"failed {age(channel.last_error_at)}: {channel.last_error}", "red")
    return styled(f"delivered {age(channel.last_sent_at)}", "green") if channel.last_sent_at else None
