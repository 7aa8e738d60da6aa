from typing import ClassVar, Self, cast

from pydantic import ConfigDict
from sqlalchemy.orm import Session

from gpuyard.hub.api.fields import Body
from gpuyard.hub.log.act import Act
from gpuyard.hub.settings.tables import Setting
from gpuyard.hub.store.base import Topic
from gpuyard.hub.store.statements import kept_until


class Section(Body):
    """Each field has a default, a limit and a description. None is a secret: they are shown and logged."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=True)
    name: ClassVar[str]  # its route is /settings/NAME

    @classmethod
    def read(cls, db: Session) -> Self:
        if cls not in db.info:  # a transaction that starts or ends many tasks asks for each
            db.info[cls] = kept_until(cls.topic(), db, lambda: cls._load(db))
        return cast(Self, db.info[cls])

    @classmethod
    def _load(cls, db: Session) -> Self:
        with db.no_autoflush:
            row = db.get(Setting, cls.name)
        return cls.model_validate(row.values if row else {})

    @classmethod
    def topic(cls) -> Topic:
        return Topic("settings", cls.name)

    def missing_secrets(self, db: Session) -> list[str]:
        """Those that it needs, which are stored elsewhere, and which the hub lacks. A sentence for each."""
        return []

    def save(self, db: Session, act: Act) -> Self:
        act.about("settings", self.name, self.name)
        old, new = self.read(db).model_dump(mode="json"), self.model_dump(mode="json")
        act.detail = "; ".join(f"{field}: {value}" for field, value in new.items() if value != old[field])
        db.merge(Setting(section=self.name, values=new))
        db.info[type(self)] = self
        return self
