import itertools
import json
from collections import Counter
from datetime import datetime
from typing import Annotated, Self

from pydantic import AfterValidator, Field, StrictBool, StrictFloat, StrictInt, StringConstraints, model_validator

from gpuyard.hub.api.fields import Answer, satisfying
from gpuyard.hub.tasks.schemas import NewTask
from gpuyard.protocol.sweeps import MAX_TASKS, count_tasks, variable_of

MAX_PARAMETERS = 50
MAX_WAITS = 10_000  # its tasks times those that they wait for

Parameter = Annotated[
    str, StringConstraints(max_length=64), satisfying(r"[A-Za-z_][A-Za-z0-9_]*", "must have only letters, digits and _")
]
_Text = Annotated[str, StringConstraints(max_length=1024), satisfying(r"[^\0]*", "must not hold a NUL character")]
Value = Annotated[
    _Text | StrictBool | StrictInt | StrictFloat,
    AfterValidator(lambda value: value if isinstance(value, str) else json.dumps(value)),
]


class NewSweep(NewTask):
    """`{NAME}` in the command or a variable stands for that parameter, which is also in GPUYARD_PARAM_NAME."""

    grid: dict[Parameter, Annotated[list[Value], Field(min_length=1, max_length=MAX_TASKS)]] = Field(
        default={}, max_length=MAX_PARAMETERS, description="A task for every combination."
    )
    tasks: list[Annotated[dict[Parameter, Value], Field(max_length=MAX_PARAMETERS)]] = Field(
        default=[],
        max_length=MAX_TASKS,
        description="A task for each of these; with `grid`, for each of these and each combination.",
    )
    max_running: int | None = Field(default=None, ge=1, le=MAX_TASKS, strict=True)

    @model_validator(mode="after")
    def _has_a_size(self) -> Self:
        if not (self.grid or self.tasks):
            raise ValueError("needs a grid, or a list of tasks")
        count = count_tasks(self.grid, self.tasks)
        if len(self.after) > (most := MAX_WAITS // count):
            raise ValueError(f"has {count:,} tasks, and so can wait for at most {most} others")
        if twice := sorted(self.grid.keys() & {name for task in self.tasks for name in task}):
            raise ValueError(f"has the parameter {twice[0]} both in grid and in tasks")
        for number, task in enumerate(self.tasks, 1):
            if odd := sorted(task.keys() ^ self.tasks[0].keys()):
                raise ValueError(
                    f"must give all tasks the same parameters, but tasks 1 and {number} differ in {odd[0]}"
                )
        names = Counter(map(variable_of, (*self.grid, *(self.tasks[0] if self.tasks else ()))))
        if alike := [name for name, times in names.items() if times > 1]:
            raise ValueError(f"has two parameters that would both be {alike[0]}; rename one")
        return self

    def parameter_sets(self) -> list[dict[str, str]]:
        combinations = [dict(zip(self.grid, values, strict=True)) for values in itertools.product(*self.grid.values())]
        return [
            {name: str(value) for name, value in (task | combination).items()}
            for task in self.tasks or [{}]
            for combination in combinations
        ]


class Counts(Answer):
    queued: int
    running: int = Field(description="With those that are starting or being cancelled.")
    succeeded: int
    failed: int
    cancelled: int


class Sweep(Answer):
    id: str
    name: str
    owner: str
    max_running: int | None
    total: int
    counts: Counts
    created_at: datetime
    ended_at: datetime | None
