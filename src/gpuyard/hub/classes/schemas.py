from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from gpuyard.hub.api.fields import Answer, Body, Moment, Name
from gpuyard.hub.bookings.schemas import ClockTime, Day, Gpus, LeadMinutes, Names
from gpuyard.hub.bookings.tables import State as LessonState
from gpuyard.hub.projects.schemas import MAX_MEMBERS, Usernames
from gpuyard.hub.schedules.schemas import TimeZone
from gpuyard.hub.users.schemas import SignsInWith
from gpuyard.hub.workloads.schemas import Load
from gpuyard.hub.workloads.states import State

MAX_TIMETABLE_ROWS = 50
USUAL_ON_A_GPU, MOST_ON_A_GPU = 4, 20
StudentsPerGpu = Annotated[
    int, Field(ge=1, le=MOST_ON_A_GPU, strict=True, description="With 4, each gets a quarter of a GPU.")
]


class NewLesson(Body):
    start: ClockTime = Field(description="With no offset, on the clocks of `time_zone`.", examples=["2030-03-04T09:00"])
    end: ClockTime = Field(examples=["2030-03-04T11:00"])
    time_zone: TimeZone = "UTC"
    weekly_until: Day | None = Field(default=None, description="Repeat it each week, up to and including this day.")
    gpus: Gpus | None = Field(default=None, description="By default, as many as the class needs.")
    gpu_models: Names = ()
    server_ids: Names = ()


class NewClass(Body):
    name: Name
    template_id: Name
    students_per_gpu: StudentsPerGpu | None = Field(
        default=None, description="By default 4, or more if the class needs that to fit."
    )
    students: Usernames = Field(default=[], description="A roster can be imported afterwards, with its `project_id`.")
    expected_students: int = Field(default=0, ge=0, le=MAX_MEMBERS, description="Book for at least so many.")
    teachers: Usernames = Field(default=[], description="Beside the manager who adds it.")
    lessons: list[NewLesson] = Field(default=[], max_length=MAX_TIMETABLE_ROWS)
    lead_minutes: LeadMinutes = Field(default=10, description="The notebooks start so long before each lesson.")


class ClassChange(Body):
    name: Name | None = None
    template_id: Name | None = Field(default=None, description="Each container is replaced at its next start.")
    students_per_gpu: StudentsPerGpu | None = None
    gpus: Gpus | None = Field(default=None, description="Book so many for the lessons that have not begun.")


class LessonChange(Body):
    skipped: bool


class Whom(Body):
    usernames: Usernames | None = Field(default=None, description="By default, every student.")


class Restart(Whom):
    fresh: bool = Field(default=False, description="Replace the container. Only the home is kept.")


class Extension(Whom):
    minutes: int = Field(default=30, ge=1, le=24 * 60, strict=True)


class NewHandout(Body):
    name: Name


class NewCollection(Body):
    name: Name
    due_at: Moment | None = Field(default=None, description="By default, now.")


class Lesson(Answer):
    id: str
    booking_id: str
    weekly: bool
    state: LessonState
    holds_from: datetime = Field(description="When the notebooks start.")
    starts_at: datetime
    ends_at: datetime
    gpus: int
    servers: list[str]


class Notebook(Answer):
    container_id: str | None = Field(description="Null until its first start.")
    state: State | Literal["unknown"]
    reason: str | None
    server_name: str | None
    simulated: bool
    open_path: str | None = Field(description="The hub's page that leads into it.")
    runs_until: datetime | None = Field(description="When the class stops it.")


class Class(Answer):
    id: str
    name: str
    project_id: str
    teachers: list[str]
    template_id: str
    template_name: str | None = Field(description="Null once the template is deleted.")
    students_per_gpu: int
    lead_minutes: int
    folder: str = Field(description="In each student's home. It is their notebook's $HOME.")
    student_count: int
    gpus_needed: int
    lesson: Lesson | None = Field(description="The one under way, or else the next.")
    delay: str | None = Field(description="For a teacher: until when the lesson under way waits for others' work.")
    you_teach: bool
    notebook: Notebook | None = Field(description="Your own, if you are a student of it.")


class Student(Answer):
    id: str = Field(description="The user's.")
    username: str
    full_name: str | None
    disabled: bool
    signs_in_with: SignsInWith
    notebook: Notebook
    opened_at: datetime | None = Field(description="When they last opened it themselves.")
    load: Load | None = Field(description="What it uses now.")
    limits: Load | None
    handouts_owed: int
    handout_problem: str | None


class ClassFinding(Answer):
    code: str
    level: Literal["fault", "warning"]
    detail: str = Field(description="What is wrong, and what to change.")
    usernames: list[str]


class Readiness(Answer):
    ready: bool
    summary: str
    lesson: Lesson | None
    student_count: int
    fit_count: int
    gpus_needed: int
    findings: list[ClassFinding]


class Handout(Answer):
    id: str
    name: str
    file_count: int
    size_bytes: int
    created_at: datetime
    student_count: int
    waiting: list[str] = Field(description="The usernames of those whom it has yet to reach.")
    under_way_count: int = Field(description="How many of them it is being carried to now.")


class Submission(Answer):
    username: str
    outcome: Literal["collected", "pending", "missing"]
    taken_at: datetime | None
    file_count: int
    size_bytes: int
    left_out_count: int
    late_count: int = Field(description="Files that were changed after the deadline.")
    problem: str | None


class Collection(Answer):
    id: str
    name: str
    due_at: datetime
    state: Literal["scheduled", "collecting", "partial", "done"] = Field(
        description="`partial` can be downloaded, while homes that were out of reach are still tried."
    )
    size_bytes: int
    submissions: list[Submission]
