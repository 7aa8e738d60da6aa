from typing import Annotated

from pydantic import BeforeValidator, Field

from gpuyard.hub.api.fields import Name, satisfying
from gpuyard.hub.settings.section import Section

Price = Annotated[float, Field(ge=0, le=10**9)]
Currency = Annotated[
    str,
    Field(max_length=20),
    BeforeValidator(lambda code: code.strip().upper() if isinstance(code, str) else code),
    satisfying("[A-Z]{3}", "must be a code of three letters, such as EUR"),
]


class Prices(Section):
    name = "prices"

    currency: Currency = Field(default="USD", description="The code of the currency, such as EUR.")
    gpu_hour: Price | None = Field(default=None, description="An hour of a GPU whose model has no price of its own.")
    gpu_hour_by_model: dict[Name, Price] = Field(
        default={},
        max_length=200,
        description="An hour of a GPU, by a part of its model's name, such as A100. The longest that fits counts.",
    )
    kwh: Price | None = Field(default=None, description="A kWh that the GPUs draw.")

    def of_gpu_hour(self, model: str) -> float | None:
        fitting = [part for part in self.gpu_hour_by_model if _fits(part, model)]
        return self.gpu_hour_by_model[max(fitting, key=len)] if fitting else self.gpu_hour


def _fits(part: str, model: str) -> bool:
    """By whole words, or the price of an A10 would be an A100's too."""
    return _spaced(part) in _spaced(model)


def _spaced(name: str) -> str:
    return f" {' '.join(name.casefold().replace('-', ' ').split())} "
