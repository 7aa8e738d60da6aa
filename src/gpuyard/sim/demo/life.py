"""Acts the script out. Whatever a visitor has changed or taken first is left as it is."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime, time, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

from gpuyard.client import Client
from gpuyard.client.tasks import UNENDED, TaskOptions
from gpuyard.client.work_request import WorkOptions
from gpuyard.errors import GpuyardError
from gpuyard.sim.blueprint import Identity
from gpuyard.sim.demo import script
from gpuyard.sim.demo.script import Work
from gpuyard.sim.demo.servers import UNPLUGGED
from gpuyard.sim.fleet import Fleet, id_of_fleet

logger = logging.getLogger("gpuyard.sim")
_ROUND_S = 60
_LOOK_S, _PATIENCE_S = 0.3, 90
_LESSON = timedelta(hours=3)
_TERM = timedelta(weeks=11)
_SPARE_MINUTES = 5  # in a task's time limit


async def bring_to_life(fleet: Fleet, admin: Client) -> None:
    # The client blocks, and the servers that it waits for run on this loop.
    with _Lab(fleet, admin) as lab:
        await asyncio.to_thread(lab.add_people)
        await _until(lab.servers_are_online)
        await asyncio.to_thread(lab.begin)
        await _until(lab.quick_tasks_have_ended)  # so that the server's going tells that the demo has settled
        if lab.is_new:
            await asyncio.to_thread(lab.add_files)
            await _until(lab.hand_out_has_arrived)
            await asyncio.to_thread(lab.collect)
            await _until(lab.reboot_has_ended)
        if UNPLUGGED in fleet.server_ids:
            fleet.unplug(UNPLUGGED)
        while True:
            await asyncio.sleep(_ROUND_S)
            await asyncio.to_thread(lab.carry_on)


async def _until(condition: Callable[[], bool]) -> None:
    with _if_possible(), suppress(TimeoutError):
        async with asyncio.timeout(_PATIENCE_S):
            while not await asyncio.to_thread(condition):  # noqa: ASYNC110
                await asyncio.sleep(_LOOK_S)


@contextmanager
def _if_possible() -> Iterator[None]:
    try:
        yield
    except GpuyardError as error:
        logger.info("The demo leaves a step out: %s", error)


class _Lab(ExitStack):
    def __init__(self, fleet: Fleet, admin: Client) -> None:
        super().__init__()
        self._admin, self._server_ids, self._settings = admin, fleet.server_ids, fleet.settings
        self._secrets = Identity(id_of_fleet(fleet.settings.data), 0)
        self._users: dict[str, Client] = {}
        self._opened = fleet.settings.data / script.OPENED
        self.is_new = not self._opened.exists()

    def servers_are_online(self) -> bool:
        return {*self._server_ids.values()} <= {s.id for s in self._admin.servers.list() if s.status == "online"}

    def quick_tasks_have_ended(self) -> bool:
        quick = tuple(work.name for work in script.QUICK_TASKS)
        return not any(task.name.startswith(quick) for task in self._admin.tasks.list(states=UNENDED))

    def reboot_has_ended(self) -> bool:
        return not self._admin.power.operations(under_way=True)

    def begin(self) -> None:
        if self.is_new:
            self._add_work()
            self._opened.touch()
        self._teach()  # before the tasks, which its GPUs would have to wait for
        for work in script.QUICK_TASKS:
            self._submit(work)
        self.carry_on()
        if self.is_new:
            self._add_images()

    def carry_on(self) -> None:
        """Replaces what has come to its end."""
        with _if_possible():
            under_way = {task.name for task in self._admin.tasks.list(states=UNENDED, in_sweep=False)}
            under_way |= {sweep.name for sweep in self._admin.sweeps.list() if not sweep.ended}
            for work in script.STEADY_TASKS:
                if work.name not in under_way:
                    self._submit(work)
            self._teach()
            self._book()

    def add_files(self) -> None:
        with _if_possible(), _written(script.HANDED_OUT) as paths:
            self._as(script.TEACHER).classes.hand_out(script.CLASS, paths, name=script.LAB)
        with _written(script.UPLOADED) as paths:
            for work in script.CONTAINERS:
                with _if_possible():
                    self._as(work.owner).files.upload(paths, container=work.name)

    def hand_out_has_arrived(self) -> bool:
        return not any(handout.waiting for handout in self._admin.classes.handouts(script.CLASS))

    def collect(self) -> None:
        with _if_possible():
            self._as(script.TEACHER).classes.collect(script.CLASS, script.LAB)

    def _as(self, username: str) -> Client:
        if username not in self._users:
            self._users[username] = self.enter_context(self._admin.signed_in_as(username, self._secrets.hex(username)))
        return self._users[username]

    def add_people(self) -> None:
        if not self.is_new:
            return
        admin = self._admin
        for username, role in script.ROLES.items():
            with _if_possible():
                admin.users.create(
                    username, self._secrets.hex(username), role=role, quota_gpus=script.QUOTAS.get(username)
                )
        for name, (members, quota) in script.PROJECTS.items():
            with _if_possible():
                admin.projects.create(name, members, quota_gpus=quota)
        for shared in self._settings.allowed_paths:
            (shared / "datasets").mkdir(exist_ok=True)
            with _if_possible():
                admin.folders.create("datasets", str(shared / "datasets"))
        for key, price in script.PRICES.items():
            with _if_possible():
                admin.settings.set(f"prices.{key}", price)

    def _add_work(self) -> None:
        with _if_possible():  # first, so that the server is back by the time that all else has settled
            self._admin.power.switch(self._id_of(script.REBOOTED), "reboot")
        for work in script.CONTAINERS:
            with _if_possible():
                self._as(work.owner).containers.run(
                    work.image, work.command.split(), unique_name=True, wait=True, **self._options(work)
                )
        with _if_possible():
            work = script.SHARED
            self._as(work.owner).ports.share(work.name, script.SHARED_PORT, users=[script.SHARED_WITH])
        with _if_possible():
            self._add_class()
        with _if_possible():
            work = script.SCHEDULED
            self._as(work.owner).schedules.create(
                work.image, _command(work), cron=script.CRON, **self._task_options(work)
            )

    def _add_images(self) -> None:
        with _if_possible():
            self._admin.pulls.start(script.PULLED, [self._id_of(server) for server in script.PULLED_TO])
        with _if_possible():
            user = self._as(script.SAVED.owner)
            container = user.containers.wait_until_started(script.SAVED.name, timeout_s=10)
            user.own_images.share(user.own_images.save(container, script.SAVED_AS))

    def _add_class(self) -> None:
        teacher, first = self._as(script.TEACHER), _day(2) + timedelta(hours=9)
        made = teacher.classes.create(
            script.CLASS,
            "JupyterLab",
            script.STUDENTS_PER_GPU,
            expected_students=len(script.STUDENTS),
            lessons=[(first, first + _LESSON)],
            weekly_until=first.date() + _TERM,
            servers=[self._id_of(script.CLASS_SERVER)],
        )
        teacher.users.import_roster("\n".join(["Username", *script.STUDENTS]).encode(), project=made.project_id)

    def _teach(self) -> None:
        """Whenever a visitor looks, a lesson is under way."""
        with _if_possible():
            class_, now = self._admin.classes.get(script.CLASS), datetime.now().astimezone()
            if not (class_.lesson and class_.lesson.holds_from <= now):
                start = now.replace(second=0, microsecond=0) + timedelta(minutes=5 - now.minute % 5)
                end = start.replace(minute=0) + _LESSON
                self._as(script.TEACHER).classes.add_lesson(
                    class_,
                    (start, min(end, class_.lesson.holds_from) if class_.lesson else end),
                    servers=[self._id_of(script.CLASS_SERVER)],
                )

    def _book(self) -> None:
        ahead = {booking.name for booking in self._admin.bookings.list()}
        for booked in script.BOOKINGS:
            if booked.name not in ahead:
                start = _day(booked.in_days) + timedelta(hours=booked.hour)
                with _if_possible():
                    self._admin.bookings.create(
                        start,
                        start + timedelta(hours=booked.hours),
                        name=booked.name,
                        user=booked.user,
                        gpus=booked.gpus,
                        servers=[self._id_of(booked.server)],
                        weekly_until=start.date() + timedelta(weeks=booked.weeks - 1) if booked.weeks > 1 else None,
                    )

    def _submit(self, work: Work) -> None:
        with _if_possible():
            user, options = self._as(work.owner), self._task_options(work)
            if work.grid:
                user.sweeps.submit(work.image, _command(work), grid=work.grid, **options)
            else:
                user.tasks.submit(work.image, _command(work), **options)

    def _options(self, work: Work) -> WorkOptions:
        return WorkOptions(
            name=work.name,
            server=work.server and self._id_of(work.server),
            gpus=work.gpus,
            gpu_models=work.gpu_models,
            gpu_share=work.gpu_share,
            mig_profile=work.mig_profile,
            project=work.project,
            home=work.home,
            time_limit_s=60 * (work.minutes + _SPARE_MINUTES) if work.minutes else None,
        )

    def _task_options(self, work: Work) -> TaskOptions:
        after = [work.after] if work.after else None
        return cast(TaskOptions, {**self._options(work), "after": after, "servers": work.servers})

    def _id_of(self, server: str) -> str:
        return self._server_ids.get(server, server)  # a visitor may have renamed it


@contextmanager
def _written(texts: dict[str, str]) -> Iterator[list[Path]]:
    with TemporaryDirectory() as folder:
        for name, text in texts.items():
            Path(folder, name).write_text(text)
        yield [Path(folder, name) for name in texts]


def _command(work: Work) -> list[str]:
    return work.command.split() + ["--minutes", str(work.minutes)] * bool(work.minutes)


def _day(in_days: int) -> datetime:
    """Its midnight, by this machine's clock."""
    return datetime.combine(datetime.now().astimezone().date() + timedelta(days=in_days), time())
