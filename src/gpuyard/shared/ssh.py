"""What the hub, its gateway and the client must agree on for SSH."""

import re

JUMP_USER = "gpuyard-jump"  # enters no container, and only leads on to NAME.yard
MAX_KEY_BYTES = 64 * 1024
PRIVATE_KEY_REFUSAL = "That is a private key, which must stay on your computer; give the public one, ending in .pub."

# The last is how the body of OpenSSH's own form begins, for one that was copied without its first line.
_PRIVATE = re.compile(r"PRIVATE\s+KEY\s*--|PuTTY-User-Key-File|Private-Lines:|b3BlbnNzaC1rZXktdjE", re.IGNORECASE)


def holds_private_key(text: str) -> bool:
    return _PRIVATE.search(text) is not None
