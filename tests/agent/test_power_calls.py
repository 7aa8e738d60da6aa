"""An agent in this process, with power commands that only write a file."""

import asyncio
import socket

import pytest

from gpuyard.agent.docker.engine import DockerEngine
from gpuyard.agent.edges import EdgeError, Edges
from gpuyard.agent.host.local import LocalHost, PowerCommands
from gpuyard.agent.power import wake
from gpuyard.agent.run import run_agent
from gpuyard.agent.settings import Settings
from gpuyard.protocol.calls import RunChecks, ShutDown, Wake
from gpuyard.protocol.facts import Interface
from gpuyard.protocol.link import Checkup, Hello
from tests.agent.scripted_hub import ScriptedHub
from tests.agent.test_crashes import NoGpus
from tests.lab import link, wait_until

MAC = "02:00:00:00:00:01"


class BuggyHost(LocalHost):
    is_buggy = False

    async def setup(self):
        assert not self.is_buggy
        return await super().setup()


async def test_a_reboot_runs_its_command_and_neither_a_failed_shutdown_nor_a_bug_ends_the_agent(cleanup, tmp_path):
    hub, rebooted = ScriptedHub(), tmp_path / "rebooted"
    cleanup.callback(hub.close)
    host = BuggyHost(power=PowerCommands(off=("sh", "-c", "echo Denied >&2; exit 1"), reboot=("touch", str(rebooted))))
    edges = Edges(NoGpus(), DockerEngine(f"unix://{tmp_path}/none.sock"), host)
    agent = asyncio.create_task(run_agent(Settings(data=tmp_path, hub=hub.url, token=hub.invite()), edges))

    def script():
        hub.wait_online()
        assert hub.latest(Hello).allows_power
        host.is_buggy = True
        assert hub.call(RunChecks(), Checkup).code == "agent-error"
        assert hub.call(ShutDown(reboot=False), None) is None
        failure = hub.latest(Checkup, lambda checkup: checkup.findings[-1].check == "power").findings[-1]
        assert (failure.detail, rebooted.exists()) == ("The server could not shut down: Denied.", False)
        assert hub.call(ShutDown(reboot=True), None) is None
        wait_until(rebooted.exists)

    try:
        await asyncio.to_thread(script)
    finally:
        agent.cancel()
        await asyncio.wait([agent])


def test_a_neighbour_on_the_agents_own_network_gets_the_packet(make_namespace):
    ours, theirs = make_namespace(), make_namespace()
    own_address, address = link(ours, theirs)
    [interface] = ours.call(LocalHost().interfaces)
    assert [each.partition("/")[0] for each in interface.addresses] == [own_address]
    with theirs.call(lambda: socket.socket(socket.AF_INET, socket.SOCK_DGRAM)) as card:
        card.bind(("0.0.0.0", 9))
        card.settimeout(10)
        ours.call(lambda: wake(Wake(mac_address=MAC, address=address, port=9), [interface]))
        assert card.recv(200) == b"\xff" * 6 + bytes.fromhex(MAC.replace(":", "")) * 16


@pytest.mark.parametrize(
    ("mac_address", "address", "port", "code"),
    [
        (MAC, "127.0.1.1", 9, "not-my-network"),
        (MAC, "localhost", 9, "invalid-wake"),
        ("02:00", "127.0.0.1", 9, "invalid-wake"),
        (MAC, "127.0.0.1", 70_000, "invalid-wake"),
    ],
)
def test_any_other_wake_is_refused(mac_address, address, port, code):
    with pytest.raises(EdgeError) as refusal:
        wake(
            Wake(mac_address=mac_address, address=address, port=port),
            [Interface(name="a", addresses=("127.0.0.1/24",))],
        )
    assert refusal.value.problem.code == code
