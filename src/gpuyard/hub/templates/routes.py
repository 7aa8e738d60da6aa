from typing import Annotated

from sqlalchemy import select

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Id
from gpuyard.hub.api.paging import Page, Paged
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.templates import rules, tables
from gpuyard.hub.templates.schemas import NewTemplate, Template

router = api_router("templates")
Managing = Annotated[Call, taking(Action.MANAGE_TEMPLATES)]


def _view(template: tables.Template) -> Template:
    return Template(id=template.id, **template.values)


@router.get("/templates")
async def list_templates(paging: Paged, call: Annotated[Call, taking(Action.VIEW_TEMPLATES)]) -> Page[Template]:
    """Oldest first."""
    return await call.read(lambda db: paging.of_rows(db, select(tables.Template), tables.Template.number, _view))


@router.post("/templates", status_code=201)
async def create_template(body: NewTemplate, call: Managing) -> Template:
    return await call.create(Template, lambda db: _view(rules.create(db, call.act, body)))


@router.put("/templates/{id}")
async def replace_template(id: Id, body: NewTemplate, call: Managing) -> Template:
    """The containers that were made from it stay as they are."""
    return await call.change(lambda db: _view(rules.replace(db, call.act, id, body)))


@router.delete("/templates/{id}", status_code=204)
async def delete_template(id: Id, call: Managing) -> None:
    """The containers that were made from it stay."""
    await call.change(lambda db: rules.delete(db, call.act, id))
