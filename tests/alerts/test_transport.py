import logging

import pytest

from gpuyard.hub.alerts import transport
from gpuyard.hub.alerts.tables import Alert
from gpuyard.hub.alerts.wording import message_about, trial_message
from gpuyard.hub.errors import Invalid
from gpuyard.hub.store.base import now
from tests.alerts.receivers import SECRET
from tests.lab import free_port

TRIAL = trial_message("http://127.0.0.1:8470")


def about(name, cause="It does not answer."):
    return message_about(
        [Alert(kind="offline", server_name=name, cause=cause, started_at=now())], "http://127.0.0.1:8470"
    )


@pytest.mark.parametrize("name", ["<b>héllo</b> & 机房", "x\r\nBcc: other@example.org", "=?utf-8?q?=0ABcc:_x?="])
@pytest.mark.parametrize("option", ["", "&format=html"])
def test_a_name_stays_text_in_a_mail(mailbox, name, option):
    transport.send(mailbox.url + option, about(name, cause="<script>1</script>"))
    (mail,) = mailbox.mails
    assert mail["Subject"].replace("\N{ZERO WIDTH SPACE}", "") == f"gpuyard: Server offline: {name}".replace(
        "\r\n", " "
    )
    assert mail["Bcc"] is None
    if option:
        assert "&lt;script&gt;" in mail.get_body(["html"]).get_content()
    else:
        assert "<script>1</script>" in mail.get_body(["plain"]).get_content()
        assert mail.get_body(["html"]) is None


def test_a_name_mentions_nobody_and_links_nowhere_in_a_chat(webhook):
    transport.send(f"mmost://{webhook.address}/{SECRET}", about("@channel <!here> [rack](b)"))
    text = webhook.messages[0]["text"]
    assert not any(markup in text for markup in ("@channel", "<!here", "]("))
    assert "@channel <!here> [rack](b)" in text.replace("\N{ZERO WIDTH SPACE}", "").replace("\\", "")


def test_a_webhook_gets_the_name_as_it_is(webhook):
    transport.send(webhook.url, about("@lab <1>"))
    assert webhook.titles == ["Server offline: @lab <1>"]


@pytest.mark.parametrize("scheme", sorted(transport.LOCAL_SCHEMES))
def test_a_scheme_that_acts_on_the_hubs_machine_is_refused(scheme):
    for url in (f"{scheme}://", f"{scheme.upper()}://name"):
        with pytest.raises(Invalid):
            transport.service_of(url)


@pytest.mark.parametrize("option", ["template", "TEMPLATE", "pgppub", "keyfile"])
def test_an_option_that_reads_a_file_is_refused(webhook, tmp_path, option):
    with pytest.raises(Invalid, match="can name a file"):
        transport.service_of(f"{webhook.url}?{option}={tmp_path}/file")


@pytest.mark.parametrize("url", ["ops@example.org", "nothing://x", "json://", "json://[", "https://127.0.0.1/x"])
def test_a_url_that_apprise_cannot_use_gets_an_example(url):
    with pytest.raises(Invalid, match="jsons://"):
        transport.service_of(url)


@pytest.mark.parametrize("option", ["optional=no", "optional=yes"])
def test_a_failure_gives_its_reason_and_neither_it_nor_the_log_a_secret(webhook, caplog, option):
    caplog.set_level(logging.INFO)
    webhook.status, closed = 403, f"127.0.0.1:{free_port()}"
    reasons = {
        webhook.url: "403",
        f"json://user:{SECRET}@{closed}/": "Connection error",
        f"mmost://{closed}/{SECRET}": "Connection error",
        f"mailto://user:{SECRET}@{closed}?from=hub@example.org": "onnection",
    }
    for url, reason in reasons.items():
        with pytest.raises(transport.NotDelivered, match=reason) as failure:
            transport.send(url + ("&" if "?" in url else "?") + option, TRIAL)
        assert SECRET not in str(failure.value) + caplog.text


def test_a_url_that_lacks_a_part_is_told_which():
    with pytest.raises(Invalid, match="From") as failure:
        transport.service_of(f"mailto://user:{SECRET}@127.0.0.1")
    assert SECRET not in str(failure.value)
