from gpuyard.protocol.exec import Exec, Size
from gpuyard.sim.shell import PretendShell


async def test_the_simulated_shell_says_what_it_is_and_ends_on_exit():
    shell = PretendShell(Exec(workload_id="1", terminal=Size(24, 80)))
    await shell.write(b"echo hellp\x7fo\rnvidia-smi\rexit\rignored")
    shown = b"".join([stdout async for stdout, _ in shell.output()])
    assert shown.startswith(b"This container is simulated")
    assert b"\r\nhello\r\n" in shown
    assert shown.endswith(b"nvidia-smi\r\nThis pretend shell knows only echo and exit.\r\nsimulated$ exit\r\n")


async def test_a_simulated_command_never_claims_success():
    shell = PretendShell(Exec(workload_id="1", command=("true",)))
    assert [b"simulated" in stderr async for _, stderr in shell.output()] == [True]
    assert await shell.exit_code() == 127
