"""A kubeconfig can name a cluster and a credential, and nothing on the hub."""

import base64
import os

import pytest
import yaml

from gpuyard.hub.auth.certificates import OwnAuthority
from gpuyard.kube.config import KubeconfigRefused, credentials_of

SECRET = "t0p-secret"


def kubeconfig(cluster=(), user=(), **rest):
    parts = {
        "clusters": [{"name": "c", "cluster": {"server": "https://k8s.invalid:6443/", **dict(cluster)}}],
        "users": [{"name": "u", "user": {"token": SECRET, **dict(user)}}],
        "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
    }
    return yaml.safe_dump(parts | rest)


def test_a_token_or_an_inline_certificate_is_taken(tmp_path):
    credentials = credentials_of(kubeconfig({"extensions": [], "tls-server-name": "k8s"}))
    assert (credentials.server, credentials.token, credentials.insecure) == ("https://k8s.invalid:6443", SECRET, False)
    assert SECRET not in repr(credentials)
    authority = OwnAuthority(tmp_path, ["localhost"])
    cert, key = (
        base64.b64encode(file.read_bytes()).decode() for file in (authority.certificate_file, authority.key_file)
    )
    user = {"token": None, "client-certificate-data": cert, "client-key-data": key}
    assert "PRIVATE KEY" in credentials_of(kubeconfig({"certificate-authority-data": cert}, user)).key_pem


def test_the_hubs_environment_has_no_say(monkeypatch, tmp_path):
    for name in ("KUBECONFIG", "SSLKEYLOGFILE", "NETRC"):
        monkeypatch.setenv(name, str(tmp_path / name))
    assert credentials_of(kubeconfig(user={"token": "$HOME"})).headers == {"Authorization": "Bearer $HOME"}
    assert os.listdir(tmp_path) == []  # noqa: PTH208


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (kubeconfig(user={"exec": {"command": "true"}}), "`exec` would run a program"),
        (kubeconfig(user={"auth-provider": {"name": "gcp"}}), "`auth-provider` would run a program"),
        (kubeconfig(user={"tokenFile": "token"}), "`tokenFile` would read a file"),
        (kubeconfig(user={"client-certificate": "a.pem"}), "`client-certificate` would read a file"),
        (kubeconfig(user={"client-key": "a.key"}), "`client-key` would read a file"),
        (kubeconfig({"certificate-authority": "ca.pem"}), "`certificate-authority` would read a file"),
        (kubeconfig(users=[{"name": "u", "user": {"token": "t"}}, {"name": "v", "user": {"exec": {}}}]), "`exec`"),
        (kubeconfig({"proxy-url": "http://proxy.invalid"}), "`proxy-url` is not accepted"),
        (kubeconfig(user={"Exec": {}}), "`Exec` is not accepted"),
        (kubeconfig(user={"as": "root"}), "`as` is not accepted"),
        (kubeconfig({"server": "http://k8s.invalid"}), "https://"),
        (kubeconfig({"server": "file:///kubeconfig"}), "https://"),
        (kubeconfig({"server": f"https://u:{SECRET}@k8s.invalid"}), "no password"),
        (kubeconfig({"server": "https://k8s.invalid:99999"}), "https://"),
        (kubeconfig(user={"token": f"{SECRET}\r\nHost: x"}), "one word"),
        (kubeconfig(user={"token": None}), "needs a token"),
        (kubeconfig({"certificate-authority-data": "eA=="}), "cannot be read as PEM"),
        (kubeconfig({"certificate-authority-data": 5}), "base64"),
        (kubeconfig(**{"current-context": "other"}), "lacks the context"),
        (kubeconfig(user={"token": "REDACTED"}), "add --raw"),
        (kubeconfig({"certificate-authority-data": "DATA+OMITTED"}), "add --raw"),
        (kubeconfig(contexts=[{"name": "x"}, {"name": "y"}]), "several contexts"),
        (f"kind: Secret\ndata: {{token: {SECRET}}}", "no `contexts`"),
        ("kind: Namespace\n---\nkind: Role", "several YAML documents"),
        ("~/.kube/config", "not its path"),
        (f"users:\n- token: {SECRET}: [", "not valid YAML in line 2"),
        ("a: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("a: !!timestamp x", "not valid YAML"),
        ("a: &a [1]\nb: *a", "alias"),
        ("[" * 99, "nested more than 20 deep"),
        ("a: " + "1:" * 500 + "1.5", "not valid YAML"),
    ],
    ids=lambda value: value if len(value) < 45 else "",
)
def test_all_else_is_refused_by_name_and_quotes_no_secret(text, words):
    with pytest.raises(KubeconfigRefused) as refusal:
        credentials_of(text)
    assert words in str(refusal.value)
    assert SECRET not in str(refusal.value)
