"""Puts the features' routes together."""

import functools

from fastapi import FastAPI, WebSocket
from starlette.types import ASGIApp, Receive, Scope, Send

from gpuyard import __version__
from gpuyard.hub import installer, ui
from gpuyard.hub.agents import routes as agents
from gpuyard.hub.alerts import routes as alerts
from gpuyard.hub.api.envelope import Envelope
from gpuyard.hub.api.problems import handle_problems
from gpuyard.hub.auth import account_routes as accounts
from gpuyard.hub.auth import routes as auth
from gpuyard.hub.backups import routes as backups
from gpuyard.hub.bookings import routes as bookings
from gpuyard.hub.builds import routes as builds
from gpuyard.hub.classes import file_routes as class_files
from gpuyard.hub.classes import routes as classes
from gpuyard.hub.code import routes as code
from gpuyard.hub.directories import routes as directories
from gpuyard.hub.files import routes as files
from gpuyard.hub.folders import routes as folders
from gpuyard.hub.health import routes as health
from gpuyard.hub.history import routes as history
from gpuyard.hub.homes import routes as homes
from gpuyard.hub.hubs import routes as hubs
from gpuyard.hub.images import pull_routes as pulls
from gpuyard.hub.images import routes as images
from gpuyard.hub.live import routes as live
from gpuyard.hub.load import routes as load
from gpuyard.hub.log import routes as log
from gpuyard.hub.metrics import routes as metrics
from gpuyard.hub.mig import routes as mig
from gpuyard.hub.notices import routes as notices
from gpuyard.hub.overview import routes as overview
from gpuyard.hub.pools import routes as pools
from gpuyard.hub.pools import setup_routes as pool_setup
from gpuyard.hub.ports import routes as ports
from gpuyard.hub.power import routes as power
from gpuyard.hub.projects import routes as projects
from gpuyard.hub.queue import routes as queue
from gpuyard.hub.registries import routes as registries
from gpuyard.hub.results import log_routes as task_logs
from gpuyard.hub.results import output_routes as outputs
from gpuyard.hub.rosters import routes as rosters
from gpuyard.hub.schedules import routes as schedules
from gpuyard.hub.servers import routes as servers
from gpuyard.hub.settings import file_routes as settings_file
from gpuyard.hub.settings import routes as settings
from gpuyard.hub.ssh import routes as ssh
from gpuyard.hub.state import Hub
from gpuyard.hub.sweeps import routes as sweeps
from gpuyard.hub.tasks import routes as tasks
from gpuyard.hub.templates import routes as templates
from gpuyard.hub.terminals import routes as terminals
from gpuyard.hub.usage import routes as usage
from gpuyard.hub.users import routes as users
from gpuyard.hub.workloads import routes as workloads
from gpuyard.protocol.link import LINK_PATH

FEATURES = (  # a request tries them in turn, so those that scripts call by the hundred come first
    tasks,
    workloads,
    auth,
    accounts,
    directories,
    users,
    rosters,
    projects,
    settings,
    settings_file,
    agents,
    overview,
    servers,
    pools,
    pool_setup,
    health,
    mig,
    images,
    builds,
    pulls,
    registries,
    power,
    load,
    task_logs,
    outputs,
    code,
    sweeps,
    schedules,
    queue,
    bookings,
    files,
    terminals,
    ssh,
    templates,
    classes,
    class_files,
    ports,
    homes,
    folders,
    notices,
    log,
    usage,
    live,
    history,
    alerts,
    backups,
    hubs,
)


def app_for(hub: Hub) -> ASGIApp:
    app = create_app()

    async def with_hub(scope: Scope, receive: Receive, send: Send) -> None:
        scope["hub"] = hub
        if scope["type"] == "websocket" and scope["path"] == LINK_PATH:
            await agents.link(WebSocket(scope, receive, send))  # FastAPI's layers would stay in memory for each server
        else:
            await app(scope, receive, send)

    return with_hub


@functools.cache
def create_app() -> FastAPI:
    """The routes, which hold nothing of any one hub."""
    app = FastAPI(
        title="gpuyard",
        version=__version__,
        docs_url=None,  # both viewers load their scripts from another host
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.router.routes += [route for feature in FEATURES for route in feature.router.routes]
    for router in (metrics.router, ui.router, installer.router):
        app.include_router(router)
    app.router.default = ui.Pages(app.router.default)
    handle_problems(app)
    app.add_middleware(Envelope)
    return app
