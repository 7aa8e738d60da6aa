"""`gpuyard power`."""

from collections.abc import Sequence

import click

from gpuyard.cli.flags import examples, together
from gpuyard.cli.fleet.power_setup import bmc, wake_on_lan
from gpuyard.cli.options import ListingGroup, confirm, hub, json_option, yes_option
from gpuyard.cli.output import age, counted, moment, note, print_json, print_table, say, state
from gpuyard.cli.terminal import counting
from gpuyard.client import PowerOperation, PowerPreview, ServerPower
from gpuyard.client.power import Action
from gpuyard.errors import GpuyardError

VERBS = {"on": "Power on", "off": "Power off", "reboot": "Reboot"}
THROUGH = {
    "ipmi": "through its BMC (IPMI)",
    "redfish": "through its BMC (Redfish)",
    "agent": "through its agent",
    "wake-on-lan": "by Wake-on-LAN",
}
RECENT_OPERATIONS = 50
UNSUCCESSFUL = ("failed", "cancelled")

_servers = click.argument("servers", nargs=-1, required=True, metavar="SERVER...")
_detach = click.option("--detach", "-d", is_flag=True, help="Return once it has begun, not once the state has settled.")
_going_down = together(
    _servers,
    click.option("--when-drained", is_flag=True, help="Take no new work, and let the running work end."),
    click.option("--stop-work", is_flag=True, help="With --yes: go ahead, gracefully, even while work runs."),
    click.option("--force", is_flag=True, help="Stop running work. A BMC gives the operating system no warning."),
    yes_option,
    _detach,
    json_option,
)


class NotSwitched(GpuyardError):
    """An operation was refused, failed or was cancelled."""


@examples(
    "gpuyard power",
    "gpuyard power reboot gpu-01",
    "gpuyard power bmc set gpu-01 --protocol redfish --host 192.0.2.21 --username operator",
    "gpuyard power off gpu-01 gpu-02 --when-drained",
    "gpuyard power on gpu-01 gpu-02",
)
@click.group(cls=ListingGroup, commands=[bmc, wake_on_lan])
def power() -> None:
    """Power servers on and off, and reboot them.

    SERVER is a name or an id.
    """


@examples("gpuyard power list --json")
@power.command("list")
@json_option
def list_states(as_json: bool) -> None:
    """Show each server's power state. This is the default."""
    servers = hub().power.states()
    if as_json:
        print_json(servers)
        return
    rows = [
        [
            each.name,
            "waking" if each.power.waking else "asleep" if each.power.asleep else each.power.state or "unknown",
            state(each.status),
            ", ".join(each.power.possible) or None,
            _news(each),
        ]
        for each in servers
    ]
    print_table(["SERVER", "POWER", "AGENT", "CAN", "NOTE"], rows, "There are no servers yet.")
    if any(each.status == "online" and not each.power.possible for each in servers):
        note("To switch a server, give its agent --allow-power, or set up its BMC: see `gpuyard power bmc set --help`.")


@examples("gpuyard power savings --days 7")
@power.command()
@click.option("--days", type=click.IntRange(1, 3660), default=30, show_default=True)
@json_option
def savings(days: int, as_json: bool) -> None:
    """Show which servers sleep, why the others stay on, and the energy saved."""
    client = hub()
    found = client.power.savings(days)
    if as_json:
        print_json(found)
        return
    rows = [
        [
            each.server_name,
            each.state,
            f"{each.hours_asleep:.1f}",
            "unknown" if each.saved_kwh is None else f"{each.saved_kwh:.2f}",
            f"sleeps at {moment(each.sleeps_at)}" if each.sleeps_at else each.stays_on,
        ]
        for each in found
    ]
    print_table(["SERVER", "STATE", ">HOURS ASLEEP", ">kWh SAVED", "NOTE"], rows, "There are no servers yet.")
    if found:
        note(f"{sum(each.saved_kwh or 0 for each in found):.2f} kWh saved in {counted(days, 'day')}, by GPUs alone.")


@examples("gpuyard power on gpu-01 gpu-02")
@power.command()
@_servers
@_detach
@json_option
def on(servers: Sequence[str], detach: bool, as_json: bool) -> None:
    """Power servers on, through their BMC or by Wake-on-LAN."""
    _switch("on", servers, yes=True, detach=detach, as_json=as_json)


@examples("gpuyard power off gpu-01", "gpuyard power off gpu-01 gpu-02 --when-drained --detach")
@power.command()
@_going_down
def off(servers: Sequence[str], **options: bool) -> None:
    """Shut servers down gracefully, after showing what would stop."""
    _switch("off", servers, **options)


@examples("gpuyard power reboot gpu-01", "gpuyard power reboot gpu-01 --force")
@power.command()
@_going_down
def reboot(servers: Sequence[str], **options: bool) -> None:
    """Reboot servers gracefully, after showing what would stop."""
    _switch("reboot", servers, **options)


@examples("gpuyard power operations", "gpuyard power operations gpu-01")
@power.command()
@click.argument("server", required=False)
@json_option
def operations(server: str | None, as_json: bool) -> None:
    """List the last 50 operations, of one server or of all."""
    recent = hub().power.operations(server, limit=RECENT_OPERATIONS)
    if as_json:
        print_json(recent)
        return
    rows = [
        [
            age(each.created_at),
            each.server_name,
            each.action + " (forced)" * each.force,
            each.actor,
            state(each.state),
            each.detail,
        ]
        for each in recent
    ]
    print_table(["WHEN", "SERVER", "ACTION", "BY", "STATE", "DETAIL"], rows, "There are no power operations yet.")


@examples("gpuyard power cancel gpu-01")
@power.command()
@click.argument("server")
def cancel(server: str) -> None:
    """Cancel the operation that is under way on a server."""
    client = hub()
    under_way = client.power.operations(server, under_way=True)
    if not under_way:
        raise NotSwitched(f"No power operation is under way on {server}.")
    say(_line(client.power.cancel(under_way[0])))


def _switch(
    action: Action,
    servers: Sequence[str],
    *,
    yes: bool,
    detach: bool,
    as_json: bool,
    force: bool = False,
    when_drained: bool = False,
    stop_work: bool = False,
) -> None:
    client = hub()
    failures: list[str] = []
    if not yes:
        previews = client.power.preview(servers, action, force=force)
        failures = [preview.refusal.detail for preview in previews if preview.refusal]
        going = [preview for preview in previews if not preview.refusal]
        if not going:
            raise NotSwitched(_summary(failures, len(previews)))
        for preview in previews:
            _describe(preview, when_drained, force)
        whom = going[0].server_name if len(going) == 1 else counted(len(going), "server")
        stops = not when_drained and any(preview.work for preview in going)
        question = f"{VERBS[action]} {whom}{', by force' * force}{', when drained' * when_drained}?"
        confirm(question, instead="--yes --stop-work" if stops and not (force or stop_work) else "--yes")
        servers = [preview.server_id for preview in going]
        # Where no work was shown, the hub refuses if some has begun since.
        stop_work = stop_work or stops
    started = client.power.switch_many(servers, action, force=force, when_drained=when_drained, stop_work=stop_work)
    flags = " The flags for that are --when-drained and --stop-work."
    failures += [refusal.detail + flags * (refusal.code == "server-has-work") for refusal in started.refused]
    total = len(failures) + len(started.operations)

    def show(operation: PowerOperation) -> None:
        if operation.state not in UNSUCCESSFUL:
            (note if as_json else say)(_line(operation))

    for operation in started.operations:
        show(operation)
    latest = list(started.operations)
    if not detach:
        with counting(VERBS[action], sum(not each.ended_at for each in latest)) as one_done:

            def show_and_count(operation: PowerOperation) -> None:
                show(operation)
                if operation.ended_at:
                    one_done()

            latest = client.power.wait(latest, on_change=show_and_count)
    failures += [_line(each) for each in latest if each.state in UNSUCCESSFUL]
    if as_json:
        print_json(latest)
    if failures:
        raise NotSwitched(_summary(failures, total))


def _describe(preview: PowerPreview, when_drained: bool, force: bool) -> None:
    if preview.refusal:
        note(f"Left out: {preview.refusal.detail}")
        return
    note(f"{preview.server_name}, {THROUGH.get(preview.method or '', preview.method)}:")
    for work in preview.work:
        whose = (f" of {work.owner}" if work.owner else "") + " (outside gpuyard)" * work.outside
        note(f"  {'waits for' if when_drained else 'stops'} {work.name}{whose}")
    if not preview.work:
        note("  no work runs on its GPUs")
    if preview.other_containers:
        note(f"  these containers stop too: {', '.join(preview.other_containers)}")
    if force and preview.method == "agent":
        note("  it has no BMC, so it goes down gracefully")
    if preview.no_way_back:
        note("  Warning: it has no BMC or Wake-on-LAN, so nothing could switch it on again from here.")
    if preview.runs_the_hub:
        note("  Warning: the hub runs on it. gpuyard goes down with it, and cannot switch it on again.")


def _summary(failures: Sequence[str], total: int) -> str:
    if total == 1:
        return failures[0]
    for failure in failures:
        note(failure)
    return f"It did not work on {len(failures)} of {total} servers."


def _line(operation: PowerOperation) -> str:
    return f"{operation.server_name}: {operation.detail}"


def _news(server: ServerPower) -> str | None:
    operation = server.power.operation
    return (
        f"{VERBS[operation.action]}, {operation.state}: {operation.detail}" if operation else server.power.bmc_problem
    )
