"""Unpacks a task's code for the init container that waits for it."""

import hashlib
from contextlib import suppress

from gpuyard.gateway.pods.programs import Container
from gpuyard.kube.objects.helpers import RECEIVER, VERDICT_FILE
from gpuyard.protocol.results import CODE_INSIDE, ReceiveCode
from gpuyard.protocol.tunnel import Done, Ready, Tunnel, TunnelError
from gpuyard.shared.race import race

# It begins by clearing what a cut has left, and reads on after a failure, which would otherwise look like a cut.
# Whatever the code has by the name `outputs` gives way to a folder, on which the task's outputs are mounted.
_UNPACK = f"""
[ -e {VERDICT_FILE} ] && exec cat >/dev/null
cd {CODE_INSIDE} && find . -mindepth 1 -maxdepth 1 -exec rm -rf {{}} + && tar -xof - &&
  rm -rf outputs && mkdir outputs; code=$?
cat >/dev/null
exit $code
"""
_TELL = f'printf %s "$1" >{VERDICT_FILE}.new && mv {VERDICT_FILE}.new {VERDICT_FILE}'


async def receive_code(errand: ReceiveCode, tunnel: Tunnel, container: Container) -> None:
    """The verdict is a step of its own, since to tar a cut can look like the end."""
    receiver, digest, complaint = container._replace(name=RECEIVER), hashlib.sha256(), ""

    async def feed() -> None:
        async for chunk in tunnel.chunks():
            digest.update(chunk)
            await program.write(chunk)
        await program.end_input()
        await tunnel.next_frame()  # only the close can follow

    async def listen() -> None:
        nonlocal complaint
        _, complaint = await program.outcome()

    async with receiver.start(["/bin/sh", "-c", _UNPACK]) as program:
        await tunnel.tell(Ready())
        await race(feed(), listen())
    if digest.hexdigest() != errand.code_id:
        problem = "The hub's copy of its code is lost or damaged; submit it again."
    else:
        problem = f"Its code cannot be unpacked in the pod: {complaint}" if program.exit_code else ""
    with suppress(TunnelError):  # the container ends at once; if it still waits, the hub sends the code again
        await receiver.run(_TELL, problem)
    await tunnel.tell(Done())
