"""Who is logged in, by logind. utmp would miss an editor's SSH connection, which has no terminal."""

from gpuyard.agent.host.programs import ProgramFailed, run

_TIMEOUT_S = 4
# A sign-in screen, and a user's own systemd. Any other class counts, also a cron job's and one that is yet to come.
_NOBODY = frozenset({"greeter", "lock-screen", "manager", "manager-early"})


async def count_logins(loginctl: str = "loginctl") -> int | None:
    """A session that was left with tmux or nohup running in it counts too."""
    try:
        listing = await run(loginctl, "list-sessions", "--no-legend", timeout_s=_TIMEOUT_S)
        ids = [line.split()[0] for line in listing.splitlines() if line.strip()]
        if not ids:
            return 0
        classes = await run(loginctl, "show-session", "--property=Class", "--value", *ids, timeout_s=_TIMEOUT_S)
    except ProgramFailed:
        return None
    return len(ids) - sum(each in _NOBODY for each in classes.split())
