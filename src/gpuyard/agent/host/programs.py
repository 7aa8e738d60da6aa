"""Running one of the system's own programs."""

import asyncio
from contextlib import suppress


class ProgramFailed(Exception):
    """Its text is the cause, as a clause."""


async def run(*argv: str, timeout_s: float, stdin: str = "") -> str:
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(*argv, stdin=pipe, stdout=pipe, stderr=pipe)
        try:
            async with asyncio.timeout(timeout_s):
                output, complaint = await process.communicate(stdin.encode())
        finally:
            with suppress(ProcessLookupError):
                process.kill()
    except OSError as error:
        raise ProgramFailed(error.strerror or "it does not finish") from error
    if process.returncode:
        cause = " ".join(complaint.decode(errors="replace").split())[:200]
        raise ProgramFailed(cause or f"exit status {process.returncode}")
    return output.decode(errors="replace")
