from typing import Annotated, Self

from pydantic import AfterValidator, Field, StringConstraints
from sqlalchemy.orm import Session

from gpuyard.hub.errors import Invalid
from gpuyard.hub.images.patterns import checked
from gpuyard.hub.log.act import Act
from gpuyard.hub.settings.section import Section
from gpuyard.protocol.images import MAX_NAME_LENGTH

Pattern = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME_LENGTH), AfterValidator(checked)
]


class AllowedImages(Section):
    name = "images"

    allowed: list[Pattern] = Field(
        default=[],
        max_length=500,
        description="The registries and images that may be used, such as nvcr.io or pytorch/*. Empty allows any.",
    )


class ImageCleanup(Section):
    name = "image-cleanup"

    by_schedule: bool = Field(default=False, description="Each day, delete the images that have long been unused.")
    unused_days: int = Field(default=30, ge=1, le=3650, description="How long an image must have been unused.")
    hour: int = Field(default=3, ge=0, le=23, description="The hour of that clean-up, on the hub's own clock.")
    by_pressure: bool = Field(default=False, description="Delete the least recently used images from a filling disk.")
    from_percent: int = Field(default=85, ge=2, le=99, description="How full the disk is when that begins.")
    until_percent: int = Field(default=75, ge=1, le=98, description="It ends once the disk is less full than this.")

    def save(self, db: Session, act: Act) -> Self:
        # Not in a validator: a request may hold only one of the two.
        if self.until_percent >= self.from_percent:
            raise Invalid("invalid", f"The clean-up must end below where it begins, which is {self.from_percent}%.")
        return super().save(db, act)
