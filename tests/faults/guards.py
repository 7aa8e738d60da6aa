"""gpuyard's guards, and how to take each one out of a run's own copy of the code, to show that the harness notices.

The comment on each says what happens without it. `python bench/faults.py --guards` gives the first seed that notices.
"""

import inspect
import pkgutil
import textwrap
from types import CodeType
from typing import NamedTuple


class Guard(NamedTuple):
    caught_as: tuple[str, ...]
    edits: tuple[tuple[str, str, str], ...]  # a function, a piece of its source, and what takes its place
    kinds: tuple[str, ...]  # the faults and the work that try it most
    work: tuple[str, ...]
    faults: int = 30

    def remove(self):
        for function, code in list(self.edited()):
            function.__code__ = code

    def edited(self):
        sources = {}
        for name, old, new in self.edits:
            function = pkgutil.resolve_name(f"gpuyard.{name}")
            source = sources.get(name) or textwrap.dedent(inspect.getsource(function))
            assert old in source, f"{name} no longer has {old!r}; bring tests/faults/guards.py up to date."
            sources[name] = source.replace(old, new)
            module = compile(sources[name], function.__code__.co_filename, "exec")
            yield function, next(each for each in module.co_consts if isinstance(each, CodeType))


_VIEW = (
    ("hub.live.server:LiveServer.is_held", "return ", "return False and "),
    ("hub.live.server:LiveServer.held_thousandths", "return ", "return 0 * "),
    ("hub.ledger.rules:has_room", "return ", "return True or "),
)
_CHECK = ("hub.store.engines:_prepare_sqlite", '"foreign_keys=ON"', '"foreign_keys=ON", "ignore_check_constraints=ON"')
_WRITE = "await self._journal.write(entry)"
_REMOVE_THE_UNORDERED = """from msgspec.structs import replace
    for id_, each in self._workloads.items():
        if id_ not in self._ordered:
            each.hear(replace(each.record.entry.order, want="removed"))
    self._on_change()"""
_REMOVE_BY_NAME = """for each in containers:
        if each.name.startswith("gpuyard-") and each.id not in self.reconciler.by_container():
            await self.edges.engine.remove(each.id)
    await self.networks.tidy()"""

GUARDS = {
    # Held GPUs are taken for free. The scheduler's view, the ledger's rule and the database's CHECK back each other up.
    "ledger-rule": Guard(("crashed",), _VIEW, ("delay",), ("container",)),
    "ledger-rule-and-check": Guard(("double-booked",), (*_VIEW, _CHECK), ("delay",), ("container",)),
    # A GPU with outside work gets ours.
    "outside-work-is-not-free": Guard(
        ("double-booked",),
        (("hub.live.outside:has_outside_work", "explained_mib = 0", "return False"),),
        ("delay",),
        ("container",),
    ),
    # A server gets work before it has reported. Two checks back each other up.
    "inventory-before-placing": Guard(
        ("double-booked",),
        (
            ("hub.live.server:LiveServer.closed.fget", "if not self.online:", "if False:"),
            (
                "hub.live.server:LiveServer.closed.fget",
                "if not (self.inventory and",
                "if False and not (self.inventory and",
            ),
        ),
        ("kill-hub", "delay"),
        ("container",),
    ),
    # A GPU is freed when its container begins to stop.
    "freeing-on-a-confirmed-exit": Guard(
        ("freed-early",),
        (("hub.workloads.reports:_take", "status.phase in ENDED", 'status.phase in {*ENDED, "stopping"}'),),
        ("delay",),
        ("container",),
    ),
    # A start is journalled only after Docker has made it.
    "journal-before-start": Guard(
        ("started-twice",),
        (("agent.workloads.record:Record.promise", _WRITE, f'changes.keys() == {{"launch"}} or {_WRITE}'),),
        ("kill-agent",),
        ("task",),
    ),
    # So is a new container's name.
    "journal-before-create": Guard(
        ("leaked",),
        (("agent.workloads.record:Record.promise", _WRITE, f'changes.keys() == {{"creating"}} or {_WRITE}'),),
        ("kill-agent",),
        ("task",),
    ),
    # An old order is obeyed. Three checks turn one away: where it is heard, where it is adopted, and by its attempt's
    # id. The first two are taken out.
    "generations": Guard(
        ("stopped-unasked",),
        (
            ("agent.workloads.workload:Workload.hear", "or order.generation <", "or False and order.generation <"),
            ("agent.workloads.record:Record.adopt", "or order.generation <", "or False and order.generation <"),
        ),
        ("repeat",),
        ("container",),
    ),
    # A run is removed as soon as it ends.
    "result-kept-until-fetched": Guard(
        ("result-lost",), (("hub.results.rules:note_end", "if left == Left():", "if True:"),), ("cut",), ("task",), 8
    ),
    # After a break, a log is copied from its start again.
    "log-resumes-at-its-place": Guard(
        ("result-lost",),
        (("agent.results.spool:Spool._resume", "end, cursor = int(offset), text", "end = int(offset)"),),
        ("kill-agent", "restart-docker"),
        ("task",),
    ),
    # The agent removes what the orders leave out.
    "removal-only-on-an-order": Guard(
        ("files-lost",),
        (("agent.workloads.reconciler:Reconciler.hear", "self._on_change()", _REMOVE_THE_UNORDERED),),
        ("delay",),
        ("container",),
    ),
    # The agent takes a container for its own by its name.
    "ownership-by-journal": Guard(
        ("outside-touched",),
        (("agent.parts:Parts._repair", "await self.networks.tidy()", _REMOVE_BY_NAME),),
        ("delay",),
        ("outsider",),
    ),
    # The hub ignores the keys.
    "idempotency-keys": Guard(
        ("request-doubled",), (("hub.api.call:Call.create", "if not key or", "if True or"),), ("kill-hub",), ("task",)
    ),
    # A change that a full disk refused is answered as made.
    "answer-after-the-commit": Guard(
        ("request-lost",),
        (("hub.store.store:Store._write", "raise DiskFull from error", "return result"),),
        ("fill-disk",),
        ("container",),
        faults=60,
    ),
    # The hub takes back an ended attempt that a full disk made its agent forget.
    "a-confirmed-end-stands": Guard(
        ("started-twice",),
        (("hub.workloads.adoption:catch_up", ' and workload.reason_code == "server-gone"', ""),),
        ("fill-disk", "kill-agent", "restart-docker"),
        ("container",),
        faults=60,
    ),
    # A time limit goes by the server's clock alone.
    "time-limit-by-uptime": Guard(
        ("stopped-unasked", "result-lost", "started-twice"),
        (("agent.workloads.journal:Launch.run_s", "min(by_clock_s, since_s)", "by_clock_s"),),
        ("jump-clock",),
        ("task",),
        faults=60,
    ),
    # A retry waits for the hub's clock to catch up.
    "retry-after-a-clock-is-put-back": Guard(
        ("unsettled",),
        (("hub.schedules.clock:_latest_retry", "life.LONGEST_PAUSE_S", "10**9"),),
        ("jump-clock",),
        ("task",),
        faults=60,
    ),
    # After reconnecting, an agent tells only what has changed.
    "all-is-told-on-a-new-link": Guard(
        ("unsettled",),
        (("agent.server:Server.converse", "link, {}", "link, self._told"),),
        ("reset",),
        ("outsider",),
    ),
    # The agent relies on Docker's events alone.
    "recheck-after-docker-restart": Guard(
        ("unsettled",),
        (("agent.workloads.reconciler:Reconciler.recheck", "workload.wake()", "pass"),),
        ("restart-docker",),
        ("container",),
    ),
}
