from typing import Annotated

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Id
from gpuyard.hub.api.paging import Page, Paged
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.projects import rules, tables
from gpuyard.hub.projects.schemas import NewProject, Project, ProjectChange

router = api_router("projects")
Managing = Annotated[Call, taking(Action.MANAGE_PROJECTS)]


def _view(project: tables.Project) -> Project:
    return Project(
        id=project.id,
        name=project.name,
        members=sorted(member.user.username for member in project.members),
        managers=sorted(rules.managers_of(project)),
        quota_gpus=project.quota_gpus,
        created_at=project.created_at,
    )


@router.get("/projects")
async def list_projects(paging: Paged, call: Annotated[Call, taking(Action.VIEW_PROJECTS)]) -> Page[Project]:
    """Your own, by name. An admin's list holds all."""
    return await call.read(lambda db: paging.of_rows(db, rules.visible_to(call.actor), tables.Project.name, _view))


@router.post("/projects", status_code=201)
async def create_project(body: NewProject, call: Managing) -> Project:
    return await call.create(Project, lambda db: _view(rules.create(db, call.act, body)))


@router.patch("/projects/{id}")
async def change_project(id: Id, body: ProjectChange, call: Managing) -> Project:
    return await call.change(lambda db: _view(rules.change(db, call.act, id, body)))


@router.delete("/projects/{id}", status_code=204)
async def delete_project(id: Id, call: Managing) -> None:
    """409 while it has work that runs or waits. No file is deleted."""
    await call.change(lambda db: rules.delete(db, call.act, id))
