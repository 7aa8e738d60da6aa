"""Classes: a notebook for each student in each lesson, with hand-outs and collections."""

import os
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, date, datetime
from functools import partial
from pathlib import Path
from typing import TypedDict, Unpack

from gpuyard.client.class_records import Class, Collection, Handout, Lesson, Notebook, Readiness, Student
from gpuyard.client.connection import Connection, OnProgress
from gpuyard.client.errors import NotFound
from gpuyard.client.lookup import find
from gpuyard.client.projects import Projects
from gpuyard.client.schedules import own_time_zone
from gpuyard.client.servers import Server, Servers
from gpuyard.client.templates import Template, Templates
from gpuyard.client.waiting import Limit, changes, until

Times = tuple[datetime, datetime]  # a start and an end; with no offset, on the clocks of the time zone


class LessonOptions(TypedDict, total=False):
    weekly_until: date | None
    time_zone: str | None  # by default this machine's
    gpus: int | None  # by default as many as the class needs
    gpu_models: Sequence[str]
    servers: Sequence[Server | str]


class Classes:
    """Wherever a class is asked for, its name, its id or a `Class` will do. `students` are usernames; None is all."""

    def __init__(self, connection: Connection, templates: Templates, servers: Servers) -> None:
        self._connection, self._templates, self._servers = connection, templates, servers

    def create(
        self,
        name: str,
        template: Template | str = "JupyterLab",
        students_per_gpu: int | None = None,
        *,
        students: Sequence[str] = (),
        expected_students: int = 0,
        teachers: Sequence[str] = (),
        lessons: Sequence[Times] = (),
        lead_minutes: int | None = None,
        **options: Unpack[LessonOptions],
    ) -> Class:
        """To add a roster, give `expected_students`, and then import it into the class's `project_id`."""
        body = {
            "name": name,
            "template_id": self._templates.get(template).id,
            "students_per_gpu": students_per_gpu,
            "students": students,
            "expected_students": expected_students,
            "teachers": teachers,
            "lessons": [self._lesson(times, options) for times in lessons],
            "lead_minutes": lead_minutes,
        }
        return self._connection.create(Class, "/classes", body)

    def get(self, class_: Class | str) -> Class:
        if isinstance(class_, Class):
            return self._connection.get(Class, self._path(class_))
        return find("class", class_, self.list(), lambda each: [each.name])

    def change(
        self,
        class_: Class | str,
        *,
        name: str | None = None,
        template: Template | str | None = None,
        students_per_gpu: int | None = None,
        gpus: int | None = None,
    ) -> Class:
        template_id = self._templates.get(template).id if template else None
        body = {"name": name, "template_id": template_id, "students_per_gpu": students_per_gpu, "gpus": gpus}
        return self._connection.parse(Class, self._connection.request("PATCH", self._path(class_), body))

    def delete(self, class_: Class | str) -> None:
        self._connection.request("DELETE", self._path(class_))

    def lessons(self, class_: Class | str) -> Sequence[Lesson]:
        return tuple(self._connection.pages(Lesson, f"{self._path(class_)}/lessons"))

    def add_lesson(self, class_: Class | str, times: Times, **options: Unpack[LessonOptions]) -> Class:
        return self._connection.create(Class, f"{self._path(class_)}/lessons", self._lesson(times, options))

    def skip_lesson(self, class_: Class | str, lesson: Lesson, skipped: bool = True) -> None:
        self._connection.request("PATCH", f"{self._path(class_)}/lessons/{lesson.id}", {"skipped": skipped})

    def remove_lesson(self, class_: Class | str, lesson: Lesson) -> None:
        """A weekly one is removed from every week."""
        self._connection.request("DELETE", f"{self._path(class_)}/lessons/{lesson.id}")

    def check(self, class_: Class | str) -> Readiness:
        return self._connection.get(Readiness, f"{self._path(class_)}/readiness")

    def students(self, class_: Class | str) -> Sequence[Student]:
        return tuple(self._connection.pages(Student, f"{self._path(class_)}/students"))

    def remove_students(self, class_: Class | str, students: Sequence[str]) -> None:
        """They keep their accounts and their files."""
        class_ = self.get(class_)
        staying = {each.id: each for each in self.students(class_)}
        leaving = {find("student", name, staying.values(), lambda each: [each.username]).id for name in students}
        members = [each.username for each in staying.values() if each.id not in leaving]
        Projects(self._connection).change(class_.project_id, members=members)

    def wait_until_started(
        self,
        class_: Class | str,
        *,
        timeout_s: float = 3600,
        on_change: Callable[[Sequence[Notebook]], None] | None = None,
    ) -> Sequence[Notebook]:
        """Until no notebook waits or starts: the students' for a teacher, and otherwise your own."""
        class_ = self.get(class_)

        def look(_: object = None) -> Sequence[Notebook]:
            if class_.you_teach:
                return [each.notebook for each in self.students(class_)]
            return [own] if (own := self.get(class_).notebook) else []

        def is_over(notebooks: Sequence[Notebook]) -> bool:
            return not any(each.state in ("queued", "starting", "stopping") for each in notebooks)

        states = changes(look(), look, Limit(timeout_s, lambda _: "A notebook has not started"))
        return until(states, is_over, on_change)

    def start(self, class_: Class | str) -> Class:
        """Your own notebook."""
        return self._connection.parse(Class, self._connection.request("POST", f"{self._path(class_)}/start"))

    def restart(self, class_: Class | str, students: Sequence[str] | None = None, *, fresh: bool = False) -> None:
        self._connection.request("POST", f"{self._path(class_)}/restart", {"usernames": students, "fresh": fresh})

    def extend(self, class_: Class | str, minutes: int, students: Sequence[str] | None = None) -> None:
        self._connection.request("POST", f"{self._path(class_)}/extend", {"usernames": students, "minutes": minutes})

    def stop(self, class_: Class | str, students: Sequence[str] | None = None) -> None:
        self._connection.request("POST", f"{self._path(class_)}/stop", {"usernames": students})

    def hand_out(
        self,
        class_: Class | str,
        paths: Sequence[str | os.PathLike[str]],
        *,
        name: str | None = None,
        on_progress: OnProgress | None = None,
    ) -> Handout:
        """Each file or folder goes into the class folder under its own name. `folder/.` is what is in a folder."""
        from gpuyard.client import class_files

        files, path = class_files.files_in(paths), self._path(class_)
        name = name or ", ".join(Path(each).resolve().name for each in paths)[:100]
        url = self._connection.ticket(f"{path}/handouts", {"name": name})
        class_files.upload(self._connection.settings, url, files, on_progress)
        return next(self._connection.pages(Handout, f"{path}/handouts", page_size=1))

    def wait_until_handed_out(
        self,
        class_: Class | str,
        handout: Handout,
        *,
        timeout_s: float = 3600,
        on_change: Callable[[Handout], None] | None = None,
    ) -> Handout:
        """Until it has reached all who can be reached now."""
        look = partial(self._handout, self.get(class_))
        states = changes(look(handout), look, Limit(timeout_s, lambda seen: f"{seen.name} is still on its way"))
        return until(states, lambda seen: not seen.under_way_count, on_change)

    def handouts(self, class_: Class | str) -> Sequence[Handout]:
        """Newest first."""
        return tuple(self._connection.pages(Handout, f"{self._path(class_)}/handouts"))

    def withdraw(self, class_: Class | str, handout: Handout | str) -> None:
        self._connection.request("DELETE", f"{self._path(class_)}/handouts/{self._handout(class_, handout).id}")

    def collect(self, class_: Class | str, name: str | None = None, due_at: datetime | None = None) -> Collection:
        """By default it is named after its day and time."""
        name = name or f"{(due_at or datetime.now(UTC)).astimezone():%Y-%m-%d %H.%M}"
        body = {"name": name, "due_at": due_at.astimezone().isoformat() if due_at else None}
        return self._connection.create(Collection, f"{self._path(class_)}/collections", body)

    def collections(self, class_: Class | str) -> Sequence[Collection]:
        return tuple(self._connection.pages(Collection, f"{self._path(class_)}/collections"))

    def collection(self, class_: Class | str, collection: Collection | str | None = None) -> Collection:
        """With none named, the latest that has begun."""
        found = self.collections(class_)
        if collection is not None:
            text = collection if isinstance(collection, str) else collection.id
            return find("collection", text, found, lambda each: [each.name])
        if begun := [each for each in found if each.state != "scheduled"]:
            return begun[-1]
        raise NotFound(404, "collection-not-found", "Nothing was collected yet; `gpuyard classes collect` does that.")

    def wait_until_collected(
        self,
        class_: Class | str,
        collection: Collection | str,
        *,
        timeout_s: float = 3600,
        on_change: Callable[[Collection], None] | None = None,
    ) -> Collection:
        look = partial(self.collection, self.get(class_))
        states = changes(look(collection), look, Limit(timeout_s, lambda _: "Folders are still being collected"))
        return until(states, lambda seen: seen.state != "collecting", on_change)

    def download(
        self,
        class_: Class | str,
        collection: Collection | str,
        target: str | os.PathLike[str],
        *,
        timeout_s: float = 3600,
        on_progress: OnProgress | None = None,
    ) -> Collection:
        """As a zip. It waits while the folders are being collected."""
        from gpuyard.client import class_files

        found = self.wait_until_collected(class_, collection, timeout_s=timeout_s)
        url = self._connection.ticket(f"{self._path(class_)}/collections/{found.id}/download")
        class_files.save(self._connection.settings, url, Path(target), on_progress)
        return found

    def delete_collection(self, class_: Class | str, collection: Collection | str) -> None:
        self._connection.request("DELETE", f"{self._path(class_)}/collections/{self.collection(class_, collection).id}")

    def list(self) -> list[Class]:
        """Those that you attend or teach. An admin's list holds all."""
        return list(self._connection.pages(Class, "/classes"))

    def _handout(self, class_: Class | str, handout: Handout | str) -> Handout:
        text = handout if isinstance(handout, str) else handout.id
        return find("hand-out", text, self.handouts(class_), lambda each: [each.name])

    def _path(self, class_: Class | str) -> str:
        return f"/classes/{(class_ if isinstance(class_, Class) else self.get(class_)).id}"

    def _lesson(self, times: Times, options: LessonOptions) -> Mapping[str, object]:
        if unknown := options.keys() - LessonOptions.__optional_keys__:
            raise TypeError(f"{min(unknown)} is not an option of a lesson")
        weekly_until = options.get("weekly_until")
        return {
            "start": times[0].isoformat(),
            "end": times[1].isoformat(),
            "weekly_until": weekly_until.isoformat() if weekly_until else None,
            "time_zone": options.get("time_zone") or own_time_zone(),
            "gpus": options.get("gpus"),
            "gpu_models": options.get("gpu_models", ()),
            "server_ids": self._servers.ids_of(options.get("servers", ())),
        }
