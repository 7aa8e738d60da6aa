"""Apprise. Call these off the event loop: they block, and the first call loads all of its plugins."""

import logging
import re
from typing import TYPE_CHECKING
from urllib.parse import unquote

from gpuyard.hub.alerts.wording import Message
from gpuyard.hub.errors import Conflict, Invalid

if TYPE_CHECKING:
    from apprise import NotifyBase

TIMEOUT_S = 20
# These talk to the hub's own desktop, log, printers or USB ports, or need a key file from its disk.
LOCAL_SCHEMES = frozenset(
    {
        "blink1",
        "cups",
        "cupss",
        "dbus",
        "fcm",
        "gio",
        "glib",
        "gnome",
        "kde",
        "macosx",
        "qt",
        "syslog",
        "vapid",
        "windows",
    }
)
_FILE_OPTION = re.compile(r"template|pgp.*|keyfile|subfile")
# Chat services read mentions, links and tags even in what Apprise sends as plain text.
_MARKUP = re.compile(r"(?<=@)(?=\w)|(?<=\])(?=\()|(?<=<)(?=\S)")
_VERBATIM_SCHEMES = frozenset({"mailto", "json", "form", "xml"})
_SHORTEST_SECRET = 4

# Apprise's log can quote a URL. What it says of a failure is taken from its result instead.
logging.getLogger("apprise").propagate = False
logging.getLogger("apprise").setLevel(logging.WARNING)


class NotDelivered(Conflict):
    def __init__(self, why: str) -> None:
        super().__init__("not-delivered", f"The message was not delivered: {why.rstrip('.')}.")


def service_of(url: str) -> str:
    """The name of the service, if the hub would send to this URL."""
    return str(_plugin(url).service_name)


def send(url: str, message: Message, to: str | None = None) -> None:
    """`to` is an address in place of all those in the URL, which must then be for mail."""
    from apprise import Apprise, NotifyFormat

    plugin, (title, body, tone) = _plugin(url), message
    if to:
        _readdress(plugin, to)
    title = title.replace("=?", "=\N{ZERO WIDTH SPACE}?")  # in a subject, a mail program would decode what follows
    if plugin.protocol not in _VERBATIM_SCHEMES:
        title, body = (_MARKUP.sub("\N{ZERO WIDTH SPACE}", text) for text in (title, body))
    with Apprise(plugin).notify(body, title, tone, NotifyFormat.TEXT, timeout=TIMEOUT_S) as result:
        # `optional=yes` in a URL would make the result itself true.
        if any(attempt for service in result.results for attempt in service.attempts):
            return
        said = " ".join(dict.fromkeys(entry.message for entry in result.logs()))
        raise NotDelivered(_without_secrets(said, url, plugin.host)[:500] or "the service gave no reason")


def _readdress(plugin: "NotifyBase", to: str) -> None:
    from apprise.plugins.email import NotifyEmail

    if not isinstance(plugin, NotifyEmail):
        raise NotDelivered("the channel is not for mail")
    plugin.targets, plugin.cc, plugin.bcc = [(False, to)], set(), set()


def _plugin(url: str) -> "NotifyBase":
    from apprise import Apprise, AppriseAsset
    from apprise.exception import AppriseException
    from apprise.plugins import url_to_dict

    parts = url_to_dict(url)  # type: ignore[no-untyped-call]
    if parts and parts["schema"] in LOCAL_SCHEMES:
        raise Invalid(
            "local-url", f"{parts['schema']}:// works on the hub's own machine; choose mail, chat or a webhook."
        )
    if option := next(filter(_FILE_OPTION.fullmatch, (parts or {}).get("qsd", ())), None):
        raise Invalid(
            "local-url", f"The URL's option {option[:20]} can name a file on the hub's machine; leave it out."
        )
    asset = AppriseAsset(app_id="gpuyard", app_desc="gpuyard", app_url="", image_url_mask="", image_url_logo="")
    try:
        plugin = Apprise.instantiate(url, asset=asset, suppress_exceptions=False) if parts else None
    except (AppriseException, TypeError, ValueError) as error:
        why = _without_secrets(str(error), url, parts.get("host")).rstrip(".")
        raise Invalid("bad-url", f"Apprise cannot use this URL: {why[:500]}.") from None  # the cause may quote it
    if plugin is None:
        raise Invalid(
            "bad-url",
            "Apprise cannot use this URL; it looks like mailtos://user:password@example.org for mail, "
            "or jsons://example.org/path for a webhook.",
        )
    return plugin


def _without_secrets(text: str, url: str, host: str | None) -> str:
    """Any part of the URL may be a secret. Even its host may, unless that looks like one."""
    rest = re.sub(r"[?&][^=&]*=", "/", url.partition("://")[2])
    parts = {form for part in re.split(r"[/:@,#]", rest) for form in (part, unquote(part))}
    parts -= {host} if "." in (host or "") else set()
    for part in sorted(parts, key=len, reverse=True):
        if len(part) >= _SHORTEST_SECRET:
            text = re.sub(re.escape(part), "…", text, flags=re.IGNORECASE)
    return text
