"""What a message says. It is plain text; Apprise escapes it for the services that read HTML or Markdown."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from gpuyard.hub.alerts.tables import Alert
from gpuyard.hub.health.troubles import Kind

MAX_LISTED = 10
_LABELS: dict[Kind, str] = {
    "offline": "Server offline",
    "gpu-fault": "GPU fault",
    "heat": "GPU too hot",
    "disk": "Disk full",
    "driver-mismatch": "Driver mismatch",
    "check": "Failed check",
    "backup": "Failed backup",
    "restore": "Held by a restore",
    "pool": "Pool offline",
    "standby": "No standby",
}


class Message(NamedTuple):
    title: str
    body: str
    tone: Literal["failure", "success", "info"]


def headline(alert: Alert) -> str:
    return f"{_LABELS[alert.kind]}: {_place(alert)}"


def trial_message(hub_url: str) -> Message:
    return Message("gpuyard: Test", f"Alerts will reach you here.\n\n{hub_url}", "info")


def message_about(alerts: Sequence[Alert], hub_url: str) -> Message:
    """A closed alert is told as ended, and any other as begun."""
    begun = [alert for alert in alerts if not alert.closed_at]
    ended = [alert for alert in alerts if alert.closed_at]
    if len(alerts) == 1:
        title = f"Ended: {headline(ended[0])}" if ended else headline(begun[0])
        parts = [_in_full(alerts[0])]
    else:
        groups = [(verb, group) for verb, group in (("began", begun), ("ended", ended)) if group]
        title = ", ".join(f"{len(group)} alert{'s' * (len(group) > 1)} {verb}" for verb, group in groups)
        parts = [_digest(verb, group) for verb, group in groups]
    return Message(f"gpuyard: {_one_line(title)}", "\n\n".join([*parts, hub_url]), "failure" if begun else "success")


def _in_full(alert: Alert) -> str:
    if alert.closed_at and alert.ended_at:
        lines = [f"It lasted from {_time(alert.started_at)} to {_time(alert.ended_at)}.", alert.ending]
        lines.append(f"The alert said: {alert.cause}")
    else:
        lines = [alert.cause, alert.cure, alert.command and f"Command: {alert.command}"]
        lines.append(f"Since {_time(alert.started_at)}.")
    lines.append(alert.gpu_uuid and f"UUID: {alert.gpu_uuid}")
    if alert.relapses and not alert.closed_at:
        lines.append("This has happened before within the hour, so its end is told only once it has stayed away.")
    return "\n".join(_one_line(line) for line in lines if line)


def _digest(verb: str, alerts: Sequence[Alert]) -> str:
    """Short enough for a chat message. The rarest kinds come first, so that a lost rack does not bury one bad GPU."""
    counts = Counter(alert.kind for alert in alerts)
    lines = [f"{verb.capitalize()}: " + ", ".join(f"{_LABELS[kind]} ({count})" for kind, count in counts.items())]
    for alert in sorted(alerts, key=lambda alert: (counts[alert.kind], headline(alert)))[:MAX_LISTED]:
        detail = alert.ending if alert.closed_at else alert.cause
        lines.append(f"- {headline(alert)}. {detail or ''}")
    if len(alerts) > MAX_LISTED:
        lines.append(f"and {len(alerts) - MAX_LISTED} more")
    return "\n".join(map(_one_line, lines))


def _place(alert: Alert) -> str:
    return alert.server_name if alert.gpu_ordinal is None else f"{alert.server_name}, GPU {alert.gpu_ordinal}"


def _time(at: datetime) -> str:
    return f"{at:%Y-%m-%d %H:%M:%S} UTC"


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text).strip()
