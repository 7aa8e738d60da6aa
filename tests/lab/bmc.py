"""Real BMC simulators on loopback: OpenIPMI's ipmi_sim, and sushy-tools for Redfish."""

import contextlib
import re
import socket
import sys

import bcrypt
import httpx

from gpuyard.hub.auth.certificates import OwnAuthority
from tests.lab.process import free_port
from tests.lab.requirements import need_programs

USERNAME, PASSWORD = "operator", "bmc-secret"
_CAPABILITIES = bytes.fromhex("0600ff07000000000000000000092018c88100388e04b5")  # IPMI's first question

_LAN_CONF = """name "bmc"
set_working_mc 0x20
startlan 1
  addr 127.0.0.1 {port}
  priv_limit admin
  guid 00112233445566778899aabbccddeeff
endlan
chassis_control "{folder}/chassis"
user 2 true "{username}" "{password}" admin 10 none md5
"""
_COMMANDS = "mc_setbmc 0x20\nmc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02\nmc_enable 0x20\n"
_CHASSIS = """#!/bin/sh
cd "$(dirname "$0")"
[ "$1" = get ] && exec echo "power:$(cat power)"
[ -e refusing ] && exit 1
echo "$2 $3" >>commands
case $2 in
  power) echo "$3" >power ;;
  shutdown) [ -e deaf ] || echo 0 >power ;;
esac
"""
# sushy-tools has no setting for how long a change takes, and draws up to 11 s.
_SUSHY_SETUP = "import logging, random\nlogging.basicConfig(level='INFO')\nrandom.randint = lambda *_: 2\n"


class IpmiSimulator:
    """`body` is what `PUT /servers/{id}/bmc` takes for it."""

    def __init__(self, spawn, folder, on=True):
        need_programs("ipmi_sim")
        self.folder, self.port, self._spawn = folder, free_port(), spawn
        self.body = _body("ipmi", self.port)
        (folder / "state").mkdir(parents=True)
        (folder / "lan.conf").write_text(_LAN_CONF.format(folder=folder, **self.body))
        (folder / "sim.emu").write_text(_COMMANDS)
        (folder / "chassis").write_text(_CHASSIS)
        (folder / "chassis").chmod(0o755)
        (folder / "commands").touch()
        self.press_button(on)
        self.start()

    def start(self):
        self.process = self._spawn(
            ["ipmi_sim", "-n", "-c", "lan.conf", "-f", "sim.emu", "-s", "state"], cwd=self.folder
        )
        self.process.wait_until(self._answers, "ipmi_sim to answer")

    def is_on(self):
        return (self.folder / "power").read_text().strip() == "1"

    def commands(self):
        """What the chassis was told, such as `shutdown 1`, `power 0` or `reset 1`."""
        return (self.folder / "commands").read_text().splitlines()

    def press_button(self, on):
        (new := self.folder / "power.new").write_text(f"{int(on)}\n")
        new.rename(self.folder / "power")  # the BMC may be reading it

    def ignore_shutdowns(self):
        """As a hung operating system does."""
        (self.folder / "deaf").touch()

    def refuse_commands(self):
        (self.folder / "refusing").touch()

    def _answers(self):
        with socket.socket(type=socket.SOCK_DGRAM) as probe, contextlib.suppress(OSError):
            probe.settimeout(0.2)
            probe.sendto(_CAPABILITIES, ("127.0.0.1", self.port))
            return probe.recv(100)
        return None


class RedfishSimulator:
    """A change of state follows its command by 1 to 2 s."""

    def __init__(self, spawn, folder, on=True, systems=("node-a",), refuses_power_off=False):
        self.folder, self.port, self._spawn, self._systems = folder, free_port(), spawn, systems
        self.body = _body("redfish", self.port)
        folder.mkdir(parents=True)
        (folder / "users").write_text(f"{USERNAME}:{bcrypt.hashpw(PASSWORD.encode(), bcrypt.gensalt(4)).decode()}\n")
        settings = {
            "AUTH_FILE": str(folder / "users"),
            "STATE_DIR": str(folder / "state"),
            "DISABLE_POWER_OFF": refuses_power_off,
            "FAKE_SYSTEMS": [
                {"uuid": name, "name": f"{name} (fake)", "power_state": "On" if on else "Off", "nics": []}
                for name in systems
            ],
        }
        lines = (f"SUSHY_EMULATOR_{name} = {value!r}\n" for name, value in settings.items())
        (folder / "sushy.conf").write_text("".join(lines) + _SUSHY_SETUP)
        self.start()

    def start(self, certificate="first"):
        """Each name gives another certificate."""
        tls = self.folder / certificate
        if not tls.exists():
            OwnAuthority(tls, ["bmc.example"])
        options = ["--config", self.folder / "sushy.conf", "-i", "127.0.0.1", "-p", self.port]
        keys = ["--ssl-certificate", tls / "hub.pem", "--ssl-key", tls / "hub.key"]
        self.process = self._spawn([sys.executable, "-m", "sushy_tools.emulator.main", "--fake", *options, *keys])
        self.process.wait_until(self._answers, "sushy-emulator to answer", timeout_s=60)

    def is_on(self, system=None):
        return self._get(f"Systems/{system or self._systems[0]}").json()["PowerState"] == "On"

    def commands(self):
        """The reset types that it took."""
        return re.findall(r'power state set to "(\w+)"', self.process.output())

    def _get(self, path):
        url = f"https://127.0.0.1:{self.port}/redfish/v1/{path}"
        return httpx.get(url, auth=(USERNAME, PASSWORD), verify=False, trust_env=False, timeout=30)

    def _answers(self):
        with contextlib.suppress(httpx.TransportError):
            return self._get("Systems").is_success
        return False


def _body(protocol, port):
    return {"protocol": protocol, "host": "127.0.0.1", "port": port, "username": USERNAME, "password": PASSWORD}
