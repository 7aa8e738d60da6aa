from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.gateway.pages.messages import base_path
from gpuyard.hub.errors import Conflict, Invalid, NotFound
from gpuyard.hub.log.act import Act
from gpuyard.hub.templates.schemas import NewTemplate
from gpuyard.hub.templates.tables import Template
from gpuyard.hub.workloads.schemas import NewContainer
from gpuyard.protocol.workloads import GPU_FIELDS, App

MAX_TEMPLATES = 200


def create(db: Session, act: Act, new: NewTemplate) -> Template:
    act.about("template", None, new.name)
    if len(db.scalars(select(Template.id)).all()) >= MAX_TEMPLATES:
        raise Conflict("too-many-templates", f"There are {MAX_TEMPLATES} templates; delete some first.")
    return _save(db, act, Template(), new)


def replace(db: Session, act: Act, template_id: str, new: NewTemplate) -> Template:
    return _save(db, act, _find(db, act, template_id), new)


def delete(db: Session, act: Act, template_id: str) -> None:
    db.delete(_find(db, act, template_id))


def fill_in(db: Session, new: NewContainer, workload_id: str) -> tuple[NewContainer, dict[str, Any]]:
    """The request, with its template's values for what it leaves out, and the further fields of its Wish."""
    if new.template_id is None:
        return new, {}
    row = db.scalar(select(Template).where(Template.id == new.template_id))
    if row is None:
        raise Invalid("no-such-template", "There is no template with that template_id.")
    template, app = NewTemplate.model_validate(row.values), None
    if port := template.port:
        app = App(
            port=port, base_path=base_path(workload_id, port), keep_prefix=template.keep_prefix, kind=template.kind
        )

    def filled(text: str) -> str:
        return text.replace("{base_path}", app.base_path).replace("{port}", str(app.port)) if app else text

    values: dict[str, Any] = {
        "image": new.image or template.image,
        "command": [filled(word) for word in new.command or template.command or ()] or None,
        "env": {name: filled(value) for name, value in (template.env | new.env).items()},
    }
    if all(getattr(new, name) is None for name in new.model_fields_set & GPU_FIELDS):
        values |= {"gpus": template.gpus, "gpu_share": template.gpu_share}
    made_from = {"template_name": template.name, "app": app, "skip_entrypoint": template.skip_entrypoint}
    return new.model_copy(update=values), made_from


def _find(db: Session, act: Act, template_id: str) -> Template:
    template = db.scalar(select(Template).where(Template.id == template_id))
    if template is None:
        raise NotFound("no-such-template", "There is no template with that id.")
    act.about("template", template.id, template.values["name"])
    return template


def _save(db: Session, act: Act, template: Template, new: NewTemplate) -> Template:
    others = [other for other in db.scalars(select(Template)) if other is not template]
    if any(other.values["name"].casefold() == new.name.casefold() for other in others):
        raise Conflict("name-taken", f"There is already a template named {new.name}.")
    template.values = new.model_dump(mode="json")
    db.add(template)
    db.flush()
    act.about("template", template.id, new.name)
    act.detail = f"Image {new.image}."
    return template
