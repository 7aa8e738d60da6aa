"""Debian's OpenLDAP server, unpacked: installing it would start its daemon on this machine."""

import re
import tempfile
import warnings
from pathlib import Path

from filelock import FileLock

from gpuyard.hub.auth.certificates import OwnAuthority
from tests.lab.packages import CACHE, apt
from tests.lab.process import Process, free_port, run
from tests.lab.requirements import need_programs
from tests.lab.waiting import listening

with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    import ldap3

SUFFIX = "dc=example,dc=org"
PEOPLE, GROUPS, ROOT_DN = f"ou=people,{SUFFIX}", f"ou=groups,{SUFFIX}", f"cn=root,{SUFFIX}"
ROOT_PASSWORD, LDAP_PASSWORD = "the search account's secret", "ein Paßwort im Verzeichnis"
_CONFIG = """
include {root}/etc/ldap/schema/core.schema
include {root}/etc/ldap/schema/cosine.schema
include {root}/etc/ldap/schema/inetorgperson.schema
modulepath {root}/usr/lib/ldap
moduleload back_mdb
moduleload memberof
allow bind_anon_dn
sizelimit size.soft=200 size.hard=200 size.prtotal=unlimited
TLSCertificateFile {tls.certificate_file}
TLSCertificateKeyFile {tls.key_file}
database mdb
dbnosync
suffix {suffix}
rootdn {root_dn}
rootpw "{password}"
directory {folder}
overlay memberof
"""


def _unpacked():
    root = CACHE / "slapd"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / "slapd.lock"):
        if not root.exists():
            need_programs("apt-get", "apt-cache", "dpkg")
            libraries = re.findall(r"Depends: (lib(?:ldap|ltdl|sasl|wrap)\S+)", apt("apt-cache", "depends", "slapd"))
            libraries += re.findall(r"Depends: (libnsl\S+)", apt("apt-cache", "depends", "libwrap0"))
            libraries += re.findall(r"Depends: (libtirpc\d\S*)", apt("apt-cache", "depends", "libnsl2"))
            with tempfile.TemporaryDirectory(dir=CACHE) as work:
                apt("apt-get", "download", "slapd", *libraries, cwd=work)
                for package in Path(work).glob("*.deb"):
                    run("dpkg", "-x", package, f"{work}/root")
                Path(work, "root").rename(root)
    return root


class Directory:
    """Like many a real one, it takes a name with an empty password for an anonymous bind."""

    def __init__(self, stack, folder):
        root, tls, ports = _unpacked(), OwnAuthority(folder / "tls", ["127.0.0.1"]), (free_port(), free_port())
        self.url, self.tls_url, self.ca = (
            f"ldap://127.0.0.1:{ports[0]}",
            f"ldaps://127.0.0.1:{ports[1]}",
            tls.pem.decode(),
        )
        names = {"suffix": SUFFIX, "root_dn": ROOT_DN, "password": ROOT_PASSWORD}
        (folder / "slapd.conf").write_text(_CONFIG.format(root=root, tls=tls, folder=folder, **names))
        argv = [root / "usr/sbin/slapd", "-f", folder / "slapd.conf", "-h", f"{self.url} {self.tls_url}", "-d", "0"]
        env = {"LD_LIBRARY_PATH": ":".join(map(str, root.glob("**/lib/*-linux-gnu")))}
        stack.enter_context(Process(argv, folder / "slapd.log", env)).wait_until(lambda: all(map(listening, ports)))
        self.admin = stack.enter_context(ldap3.Connection(self.url, ROOT_DN, ROOT_PASSWORD, raise_exceptions=True))
        self.admin.add(SUFFIX, ["dcObject", "organization"], {"o": "example"})
        for unit in (PEOPLE, GROUPS):
            self.admin.add(unit, "organizationalUnit")

    def add(self, username, *groups):
        person = {"cn": f"Person {username}", "sn": username, "mail": f"{username}@example.org"}
        self.admin.add(f"uid={username},{PEOPLE}", "inetOrgPerson", person | {"userPassword": LDAP_PASSWORD})
        for group in groups:
            self.change(group, "MODIFY_ADD", username)

    def add_group(self, name, below=GROUPS):
        self.admin.add(f"cn={name},{below}", "groupOfNames", {"member": ROOT_DN})

    def change(self, group, how, username, below=GROUPS):
        self.admin.modify(f"cn={group},{below}", {"member": [(how, [f"uid={username},{PEOPLE}"])]})
