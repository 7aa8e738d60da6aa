"""`gpuyard hub` as a process."""

import re
import socket
import sqlite3
import ssl
from contextlib import closing

import httpx
import pytest

from gpuyard.hub.auth.certificates import OwnAuthority
from tests.lab import GPUYARD, free_port, gpuyard
from tests.lab.database import with_tables
from tests.lab.disk import Disk


def complaint(*args):
    result = gpuyard("hub", "--port", free_port(), *args)
    assert result.returncode != 0
    [line] = result.stderr.splitlines()
    return line


def test_the_generated_password_is_shown_once_and_the_hub_stops_cleanly(spawn, tmp_path):
    port, data = free_port(), tmp_path / "hub"
    first = spawn([*GPUYARD, "hub", "--data", data, "--port", port])
    first.wait_for("this once")
    password = re.search(r"password (\S+)", first.output())[1]
    signed_in = httpx.post(
        f"http://127.0.0.1:{port}/api/v1/tokens", json={"username": "admin", "password": password}, timeout=30
    )
    assert signed_in.status_code == 201
    assert "Another hub is running" in complaint("--data", data)
    assert "Another hub" in complaint("--data", tmp_path / "other", "--database", f"sqlite:///{data}/gpuyard.db")
    first.stop()
    assert first.wait() == 0
    assert "password" not in gpuyard("hub", "--data", data, "--init-only").stdout


def test_a_taken_port_is_named_and_no_folder_is_made(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is already in use" in complaint("--data", tmp_path / "hub", "--port", port)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("folder", ["/proc/gpuyard", __file__])
def test_an_unwritable_data_folder_is_named(folder):
    assert complaint("--data", folder).startswith(f"Cannot write to the data folder {folder}")


@pytest.mark.on_sqlite
def test_a_disk_too_full_to_open_the_database_is_named(cleanup, tmp_path):
    disk = Disk(cleanup, tmp_path / "disk", size_mib=8)
    data = with_tables(disk.path / "hub")
    with disk.full():
        assert "its disk is full" in complaint("--data", data)


def test_a_foreign_or_newer_database_is_refused_and_kept(tmp_path):
    file = tmp_path / "gpuyard.db"
    file.write_text("some notes " * 100)
    assert "not a database" in complaint("--data", tmp_path)
    assert file.read_text() == "some notes " * 100
    file.unlink()
    with closing(sqlite3.connect(file)) as db:
        db.executescript("CREATE TABLE alembic_version (version_num); INSERT INTO alembic_version VALUES ('9999')")
    assert "newer gpuyard" in complaint("--data", tmp_path)


def test_a_certificate_with_the_wrong_key_is_named(tmp_path):
    one, other = (OwnAuthority(tmp_path / name, ["localhost"]) for name in "ab")
    assert "its own key" in complaint(
        "--data", tmp_path, "--tls-cert", one.certificate_file, "--tls-key", other.key_file
    )


def test_it_serves_the_admins_own_certificate(spawn, tmp_path):
    issued, port = OwnAuthority(tmp_path / "tls", ["127.0.0.1"]), free_port()
    flags = ["--port", port, "--tls-cert", issued.certificate_file, "--tls-key", issued.key_file]
    spawn([*GPUYARD, "hub", "--data", with_tables(tmp_path / "hub"), *flags]).wait_for(f"https://127.0.0.1:{port}")
    trust = ssl.create_default_context(cafile=issued.ca_file)
    trust.verify_flags |= ssl.VERIFY_X509_STRICT
    assert httpx.get(f"https://127.0.0.1:{port}/healthz", verify=trust, timeout=30).json() == {"status": "ok"}


@pytest.mark.parametrize(("flags", "scheme"), [([], "https"), (["--plain-http"], "http")])
@pytest.mark.on_sqlite
def test_off_loopback_it_speaks_tls_unless_told_not_to(spawn, make_namespace, tmp_path, flags, scheme):
    namespace, port = make_namespace(), free_port()
    argv = [*GPUYARD, "hub", "--data", with_tables(tmp_path / "hub"), "--host", "0.0.0.0", "--port", port, *flags]
    spawn(namespace.wrap(argv), env={"GPUYARD_ADMIN_PASSWORD": "secret"}).wait_for("is running")
    namespace.publish(port)
    trust = ssl.create_default_context(cafile=tmp_path / "hub/tls/ca.pem") if scheme == "https" else False
    with httpx.Client(base_url=f"{scheme}://127.0.0.1:{port}/api/v1", verify=trust, timeout=30) as api:
        token = api.post("/tokens", json={"username": "admin", "password": "secret"}).json()["token"]
        join_token = api.post("/join-tokens", headers={"Authorization": f"Bearer {token}"}).json()["token"]
    assert ("." in join_token) == (scheme == "https")  # the CA's fingerprint follows the dot
