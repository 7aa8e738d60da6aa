"""The demo: a small lab's fleet, with people who use it through the public client like anyone else."""

import asyncio
import secrets
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, time, timedelta
from pathlib import Path
from time import sleep
from typing import NamedTuple

from gpuyard.client import BadSettings, Client, Container, ContainerFailed, HubError, WaitTimedOut
from gpuyard.sim import hardware
from gpuyard.sim.blueprint import NOTEBOOK, PYTORCH, VLLM, Blueprint, OutsideJob
from gpuyard.sim.fleet import Fleet

OFF_S = 180.0  # then someone presses the button of a server that was switched off
_UNPLUGGED = "v100-01"
_UNPLUGGED_AFTER_S = 4.0
_ONLINE_CHECKS = 300


def _on_host(user: str, command: str, *gpus: int) -> OutsideJob:
    return OutsideJob(gpus=gpus, user=user, command=tuple(command.split()))


def _in_docker(image: str, command: str, *gpus: int) -> OutsideJob:
    return OutsideJob(gpus=gpus, user="root", command=tuple(command.split()), image=image)


_SERVERS = [
    ("a100-01", hardware.A100_NODE, 8, [_on_host("vision-lab", "python3 train.py --config detector.yaml", 0, 1)]),
    ("a100-02", hardware.A100_NODE, 4, [_in_docker(PYTORCH, "python finetune.py --epochs 40", 2)]),
    ("a5000-01", hardware.A5000_NODE, 4, [_on_host("student-12", "python3 sweep.py --trial 17", 1)]),
    ("h100-01", hardware.H100_NODE, 8, [_in_docker(VLLM, "vllm serve /models/chat-70b", 6, 7)]),
    ("h200-01", hardware.H200_NODE, 8, [_on_host("speech-lab", "python3 distil.py --resume", 0)]),
    ("l40s-01", hardware.L40S_NODE, 4, [_in_docker(VLLM, "vllm serve /models/embed-1b", 0)]),
    ("spark-01", hardware.SPARK, 1, [_on_host("student-04", "python3 -m llama_cpp.server", 0)]),
    ("storage-01", hardware.T4_NODE, 0, []),
    ("t4-01", hardware.T4_NODE, 4, [_on_host("student-23", "python3 -m ipykernel_launcher", 3)]),
    (_UNPLUGGED, hardware.V100_NODE, 4, []),
    ("workstation-01", hardware.WORKSTATION, 2, [_on_host("student-07", "python3 train_nerf.py", 1)]),
    ("workstation-02", hardware.WORKSTATION, 1, []),
]
BLUEPRINTS = [
    Blueprint(
        name=name,
        number=number,
        machine=machine,
        gpu_count=gpus,
        desktop=machine in (hardware.WORKSTATION, hardware.SPARK),
        lists_processes=name != "a5000-01",
        outside=tuple(outside),
        mig_gpus=(6, 7) if name == "a100-01" else (),
        resets_gpus=name != "a100-02",
    )
    for number, (name, machine, gpus, outside) in enumerate(_SERVERS, 1)
]


class _Work(NamedTuple):
    name: str
    server: str
    gpus: int
    image: str
    command: str | None = None
    mig_profile: str | None = None


_USERS = {
    ("vision-lab", "manager"): [
        _Work("segmenter", "h100-01", 4, PYTORCH, "torchrun --nproc-per-node 4 train.py"),
        _Work("depth-ablation", "a100-01", 2, PYTORCH, "python ablate.py --seeds 5"),
    ],
    ("speech-lab", "member"): [
        _Work("asr-pretrain", "h200-01", 4, PYTORCH, "torchrun --nproc-per-node 4 pretrain.py"),
        _Work("asr-service", "l40s-01", 1, VLLM, "vllm serve /models/asr-small"),
    ],
    ("student-01", "member"): [
        _Work("coursework", "t4-01", 1, NOTEBOOK),
        _Work("thesis", "a100-02", 1, PYTORCH, "python train.py --lr 3e-4"),
    ],
    ("student-02", "member"): [
        _Work("lab-3", "a100-01", 1, NOTEBOOK, mig_profile="1g.5gb"),
        _Work("tiny-gpt", "a100-01", 1, PYTORCH, "python train.py --layers 6", mig_profile="3g.20gb"),
        _Work("scratch", "a5000-01", 1, PYTORCH, "sleep infinity"),
    ],
}
_PRICES = {"gpu_hour": 0.3, "gpu_hour_by_model": {"A100": 1.2, "H100": 2.4, "H200": 3}, "kwh": 0.2}
_SHARED_AS = {"segmenter": "segmenter:v1"}  # the containers that are saved as own images
# It is asked for last. It waits for outside work too, so no free GPU is kept from a visitor for it.
_WAITING = ("student-03", "member"), _Work("big-finetune", "h200-01", 8, PYTORCH, "torchrun --nproc-per-node 8 tune.py")
_CLASS_SERVER, _CLASS_SIZE = "l40s-01", 12
_TASK_SERVER = "a100-01"  # the sweep takes its last free GPUs, and other tasks wait behind it
_TASKS = {"student-05": [("evaluate", 1, 10), ("fine-tune", 2, 45)], "student-06": [("export", 1, 5)]}  # GPUs, minutes
_BOOKINGS = [  # name, user, server, GPUs, in days, hour, hours, weeks
    ("Paper deadline", "vision-lab", "h100-01", 2, 1, 13, 6, 1),
    ("Evaluation run", "speech-lab", "h200-01", 2, 1, 9, 6, 8),
    ("Thesis demo", "student-01", "t4-01", 1, 2, 10, 2, 1),
    ("Reading group", "vision-lab", "l40s-01", 2, 4, 14, 2, 8),
]


async def bring_to_life(fleet: Fleet, admin: Client) -> None:
    # The client blocks, and the servers that it waits for run on this loop.
    await asyncio.to_thread(_fill, admin, fleet.server_ids, fleet.shared_paths)
    await asyncio.sleep(_UNPLUGGED_AFTER_S)
    if _UNPLUGGED in fleet.server_ids:
        fleet.unplug(_UNPLUGGED)


def _fill(admin: Client, server_ids: dict[str, str], shared_paths: Sequence[Path]) -> None:
    """What the first page shows comes first."""
    known = {user.username for user in admin.users.list()}
    for shared in shared_paths if len(known) == 1 else ():
        (shared / "datasets").mkdir(exist_ok=True)
        admin.folders.create("datasets", str(shared / "datasets"))
    # A user who is there from an earlier run is left alone, so containers that a visitor deleted stay deleted.
    last, waiting = _WAITING
    everyone: dict[tuple[str, str], list[_Work]] = _USERS | {last: []}
    new = {account: works for account, works in everyone.items() if account[0] not in known}
    with ExitStack() as signed_in, ThreadPoolExecutor() as threads:
        clients = threads.map(lambda account: signed_in.enter_context(_new_user(admin, *account)), new)
        _until_online(admin, set(server_ids.values()))  # meanwhile, their passwords are hashed
        users = dict(zip(new, clients, strict=True))
        placed = list(threads.map(lambda account: _run(users[account], new[account], server_ids), new))
        if last in new:
            _run(users[last], [waiting], server_ids)
            _add_tasks(admin, server_ids.get(_TASK_SERVER))
        for user, containers in zip(users.values(), placed, strict=True):
            for container in containers:
                if container.name in _SHARED_AS:
                    _save_and_share(user, container, _SHARED_AS[container.name])
    for key, price in _PRICES.items() if len(known) == 1 else ():
        admin.settings.set(f"prices.{key}", price)
    if last in new:
        _add_class(admin, server_ids.get(_CLASS_SERVER))
        _add_bookings(admin, server_ids)


def _until_online(admin: Client, server_ids: set[str]) -> None:
    for _ in range(_ONLINE_CHECKS):
        sleep(0.1)
        if server_ids <= {s.id for s in admin.servers.list() if s.status == "online"}:
            return


@contextmanager
def _new_user(admin: Client, username: str, role: str = "member") -> Iterator[Client]:
    password = secrets.token_urlsafe(24)
    admin.users.create(username, password, role=role)
    with admin.signed_in_as(username, password) as user:
        yield user
        user.tokens.revoke()


def _add_tasks(admin: Client, server_id: str | None) -> None:
    with _new_user(admin, "robotics-lab") as user:
        project = admin.projects.create("robotics", ["robotics-lab"], quota_gpus=2)
        user.sweeps.submit(
            PYTORCH,
            ["python", "train.py", "--lr", "{lr}", "--seed", "{seed}", "--minutes", "20"],
            grid={"lr": [0.1, 0.01, 0.001], "seed": [1, 2]},
            name="grasping",
            project=project,
            server=server_id,
            home=False,
            time_limit_s=25 * 60,
        )
    for username, tasks in _TASKS.items():
        with _new_user(admin, username) as user:
            for name, gpus, minutes in tasks:
                command = ["python", f"{name}.py", "--minutes", str(minutes)]
                limit_s = (minutes + 5) * 60
                user.tasks.submit(
                    PYTORCH, command, name=name, gpus=gpus, server=server_id, home=False, time_limit_s=limit_s
                )


def _add_bookings(admin: Client, server_ids: dict[str, str]) -> None:
    today = datetime.combine(datetime.now().astimezone().date(), time())
    for name, user, server, gpus, in_days, hour, hours, weeks in _BOOKINGS:
        start = today + timedelta(days=in_days, hours=hour)
        with suppress(HubError, BadSettings):  # a quick visitor may have changed the server
            admin.bookings.create(
                start,
                start + timedelta(hours=hours),
                name=name,
                user=user,
                gpus=gpus,
                servers=[server_ids.get(server, server)],
                weekly_until=start.date() + timedelta(weeks=weeks - 1) if weeks > 1 else None,
            )


def _add_class(admin: Client, server_id: str | None) -> None:
    tomorrow = datetime.combine(datetime.now(UTC).date() + timedelta(days=1), time(9))
    with _new_user(admin, "teacher-01", "manager") as teacher, suppress(HubError):  # a visitor may have been quicker
        made = teacher.classes.create(
            "Deep learning",
            "JupyterLab",
            6,
            expected_students=_CLASS_SIZE,
            lessons=[(tomorrow, tomorrow + timedelta(hours=2))],
            weekly_until=tomorrow.date() + timedelta(weeks=11),
            time_zone="UTC",
            servers=[server_id] if server_id else [],
        )
        roster = "\n".join(["Username", *(f"student-{31 + number}" for number in range(_CLASS_SIZE))])
        teacher.users.import_roster(roster.encode(), project=made.project_id)


def _run(user: Client, works: list[_Work], server_ids: dict[str, str]) -> list[Container]:
    containers = []
    for work in works:
        with _unless_a_visitor_was_quicker():
            container = user.containers.run(
                work.image,
                work.command.split() if work.command else None,
                name=work.name,
                gpus=work.gpus,
                mig_profile=work.mig_profile,
                server=server_ids.get(work.server),
                home=work.server == works[0].server,
                wait=True,
            )
            containers.append(container)
    return containers


@contextmanager
def _unless_a_visitor_was_quicker() -> Iterator[None]:
    try:
        yield
    except HubError as error:
        if error.status != 409:
            raise


def _save_and_share(user: Client, container: Container, name: str) -> None:
    with suppress(ContainerFailed, WaitTimedOut), _unless_a_visitor_was_quicker():
        user.own_images.share(user.own_images.save(user.containers.wait_until_started(container, timeout_s=10), name))
