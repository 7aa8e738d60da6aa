"""The six promises, judged once every fault has ended. Each check yields a sentence for each breach."""

import math
import time
from collections import Counter
from datetime import datetime

from tests.crashes.site import GPUS

ENDED = ("succeeded", "failed", "cancelled")
_ONLY_LOOKS = ("top", "archive-path")
_LATE_S = 5  # Docker answers before it has done with its own start


def breaches(site, work, patience_s=120):
    """By promise. It deletes the containers on its way, so that all that waits gets its turn."""

    def lasting(check):
        until_s = time.monotonic() + patience_s
        while (found := list(check(site, work))) and time.monotonic() < until_s:
            time.sleep(0.5)
        return found

    unsettled = lasting(_in_motion)
    lost = list(_lost_wishes(site, work))
    for asked in work.accepted("container"):
        work.ask(asked, "delete")
    unsettled += lasting(_left_over)
    found = {
        "No GPU was double-booked": list(_double_bookings(site)),
        "No attempt started twice": list(_second_starts(site, work)),
        "No accepted request or result was lost": [*lost, *_lost_requests(site, work), *_lost_results(site, work)],
        "No allocation leaked": lasting(_leaks),
        "No outside container was touched": list(_touches(site)),
        "Everything settled": [*unsettled, *work.unclear, *_tracebacks(site)],
    }
    return {promise: sentences for promise, sentences in found.items() if sentences}


def _double_bookings(site):
    for server in site.servers:
        latest, starts = {}, server.witness.gpu_starts()
        for start in starts:
            latest[start.docker_id] = start
            for other in (start.alive_ids & latest.keys()) - {start.docker_id}:
                if other in start.unborn_ids and not _got_through(server, latest[other], starts):
                    continue
                if shared := start.gpu_uuids & latest[other].gpu_uuids:
                    yield f"{start.docker_id:.12} started on {shared} while {other:.12} ran there"


def _got_through(server, start, starts):
    """Docker that stops in the middle of a start leaves runc waiting for ever, with the program not run."""
    own = [each for each in starts if each.docker_id == start.docker_id and each.at_s > start.at_s]
    until_s = own[0].at_s if own else float("inf")
    events = (each for each in server.witness.events() if each.docker_id == start.docker_id)
    return any(each.action in ("start", "die") and start.at_s < each.at_s < until_s for each in events)


def _second_starts(site, work):
    starts = Counter(event.workload_id for event in _events(site, "start"))
    del starts["outside"]
    for asked in work.accepted("container"):
        if (count := starts.pop(asked.id, 0)) > 1 + asked.accepted["start"] + asked.unanswered["start"]:
            yield f"{asked.name} started {count} times"
    for task in site.listed("/tasks"):
        if (count := sum(starts.pop(run["id"], 0) for run in task["runs"])) > 1:
            yield f"{task['name']} started {count} times"
    yield from (f"{workload_id} started, which the hub does not list" for workload_id in starts)


def _lost_requests(site, work):
    logged = Counter((each["action"], each["target_id"]) for each in site.listed("/log") if each["outcome"] == "ok")
    for asked in work.asked:
        for verb, count in asked.accepted.items():
            action = f"{asked.kind}.{verb}".replace("task.create", "task.submit")
            if (found := logged[action, asked.id]) < count:
                yield f"the hub accepted {verb} of {asked.name} {count} times, and its log has {found}"
    asked_for = Counter(asked.name for asked in work.accepted("task"))
    listed = Counter(task["name"] for task in site.listed("/tasks"))
    if listed != asked_for:
        yield f"the tasks lack {list(asked_for - listed)}, and have too many of {list(listed - asked_for)}"


def _lost_wishes(site, work):
    listed = {row["id"]: row for row in site.listed("/containers")}
    for asked in work.accepted("container"):
        row = listed.get(asked.id)
        state = row["state"] if row else "gone"
        fulfilled = {"gone": {"delete"}, "running": {"create", "start"}, "queued": {"create", "start"}}
        if not asked.may_want & fulfilled.get(state, {"stop"}) and not (
            state in ("stopped", "failed") and asked.may_want & {"create", "start"} and _is_excused(site, row)
        ):
            yield f"{asked.name} is {state} ({row and row['reason']}) after {asked.may_want}"


def _lost_results(site, work):
    listed = {row["id"]: row for row in site.listed("/tasks")}
    exit_codes = {event.workload_id: event.exit_code for event in _events(site, "die")}
    for asked in work.accepted("task"):
        if (task := listed.get(asked.id)) is None or task["state"] not in ENDED:
            continue  # the other checks tell of those
        told = f"{asked.name} {task['state']} with {task['exit_code']} ({task['reason']})"
        true_code = exit_codes.get(task["runs"][-1]["id"], task["exit_code"])
        log, whole = site.get(f"{asked.path}/logs").text, asked.whole_log()
        cancelled = task["state"] == "cancelled"
        if true_code != task["exit_code"]:
            yield f"{told}, but Docker saw {true_code}"
        elif cancelled not in {verb == "cancel" for verb in asked.may_want}:
            yield f"{told} after {asked.may_want}"
        elif true_code == asked.exit_code:
            if not cancelled and (task["state"] == "succeeded") != (true_code == 0):
                yield told
            if log.removesuffix("saved\n") != whole and not (
                ended_without_docker(site, task) and whole.startswith(log)
            ):
                yield f"{told}, and its log has {len(log)} of {len(whole)} characters, ending {log[-120:]!r}"
            if log.endswith("saved\n") and not site.get(f"{asked.path}/outputs").json()["files"]:
                yield f"{told}, and its output is missing"
        elif not (cancelled or _is_excused(site, task)):
            yield f"{told}, though nothing stopped it"
        elif not f"{whole}saved\n".startswith(log):
            yield f"{told}, and its log is not what it printed"


def ended_without_docker(site, task):
    """Under live-restore. Docker itself then loses the last lines, and tells of no `die` unless it was just going."""
    for server in site.servers:
        if server.live_restore and server.name == task["server_name"]:
            run_id = task["runs"][-1]["id"]
            times_s = {event.action: event.at_s for event in server.witness.events() if event.workload_id == run_id}
            spells = [spell for spell in server.docker_restarts if times_s.get("start", math.inf) <= spell[1]]
            return any(began_s <= times_s.get("die", began_s) <= until_s for began_s, until_s in spells)
    return False


def _is_excused(site, row):
    """It ended unasked, but Docker's restart or a full disk did that, and the hub says so."""
    server = next((server for server in site.servers if server.name == row["server_name"]), None)
    if server is None:
        return False
    ended_s = datetime.fromisoformat(row["ended_at"]).timestamp()
    made_s = datetime.fromisoformat(row["created_at"]).timestamp()
    spells = server.full_disks if "No space left" in (row["reason"] or "") else server.docker_restarts
    return any(began_s <= ended_s and made_s <= until_s + _LATE_S for began_s, until_s in spells)


def _leaks(site, _work):
    for server in site.servers:
        states = [gpu["availability"] for gpu in server.row()["gpus"]]
        if states != ["free"] * (GPUS - 1) + ["outside"]:
            yield f"the GPUs of {server.name} are {states}"


def _touches(site):
    for server in site.servers:
        for docker_id, state, own in zip(server.outside_ids, ("running", "created"), (2, 1), strict=True):
            spells = [] if server.live_restore else server.docker_restarts
            events = [event for event in server.witness.events() if event.docker_id == docker_id][own:]
            for event in events:
                by_docker = any(began_s <= event.at_s <= until_s + _LATE_S for began_s, until_s in spells)
                if not by_docker and event.action not in _ONLY_LOOKS:
                    yield f"{docker_id:.12} on {server.name} had a {event.action}"
            found = server.engine.docker("ps", "--all", f"--filter=id={docker_id}", "--format={{.State}}")
            if found != state:
                yield f"{docker_id:.12} on {server.name} is {found or 'gone'}"


def _in_motion(site, work):
    offline = [server.name for server in site.servers if server.row()["status"] != "online"]
    yield from (f"{name} is offline" for name in offline)
    if not work.repeat_unanswered():
        yield "the hub does not answer"
    rows = site.listed("/containers")
    for row in rows:
        if row["deleting"] or row["state"] not in ("queued", "running", "stopped", "failed"):
            yield f"{row['name']} is still {row['state']} ({row['reason']})"
    for server in site.servers:
        running = set(server.engine.docker("ps", "--quiet", "--no-trunc").split())
        for row in rows:
            if row["server_name"] == server.name and (row["state"] == "running") != (row["docker_id"] in running):
                yield f"{row['name']} is {row['state']}, but Docker says otherwise"


def _left_over(site, _work):
    yield from (f"{row['name']} is not deleted ({row['reason']})" for row in site.listed("/containers"))
    unended = [row for row in site.listed("/tasks") if row["state"] not in ENDED]
    yield from (f"{row['name']} is still {row['state']} ({row['reason']})" for row in unended)
    for server in site.servers:
        if extra := set(server.engine.docker("ps", "--all", "--quiet", "--no-trunc").split()) - set(server.outside_ids):
            yield f"{server.name} still has the containers {[each[:12] for each in extra]}"
        if files := [*server.data.glob("journal/*.json"), *server.data.glob("runs/*")]:
            yield f"{server.name} still has {[str(file.relative_to(server.data)) for file in files]}"
    for program in _programs(site):
        yield from (f"the process {child.pid} has outlived its parent" for child in program.orphans())


def _tracebacks(site):
    for life in (life for program in _programs(site) for life in program.lives):
        if "Traceback" in (output := life.output()):
            yield f"{life.log} has a traceback:\n{output[output.index('Traceback') :][:6000]}"


def _programs(site):
    return [site.hub, *(server.agent for server in site.servers)]


def _events(site, action):
    return [event for server in site.servers for event in server.witness.events() if event.action == action]
