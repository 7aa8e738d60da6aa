"""What the hub does unasked."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from sqlalchemy.orm import Session

from gpuyard.hub.alerts.courier import send_alerts
from gpuyard.hub.alerts.watcher import watch_for_alerts
from gpuyard.hub.api import repeats
from gpuyard.hub.auth import rules as tokens
from gpuyard.hub.backups.hold import wait_for_servers
from gpuyard.hub.backups.schedule import keep_backups
from gpuyard.hub.bookings.keeper import keep_bookings
from gpuyard.hub.builds.copies import keep_copies
from gpuyard.hub.builds.following import follow_builds
from gpuyard.hub.classes.clock import keep_timetables
from gpuyard.hub.classes.courier import carry_class_files
from gpuyard.hub.errors import DatabaseAway, StoreTrouble
from gpuyard.hub.gangs.leading import lead_gangs
from gpuyard.hub.gateway.questions import keep_gateway
from gpuyard.hub.health.maintenance import advance_drains, has_drains
from gpuyard.hub.history.service import record_history
from gpuyard.hub.homes.deeds import give_deeds
from gpuyard.hub.homes.mover import move_homes
from gpuyard.hub.homes.sizes import measure_disk_use, watch_quotas
from gpuyard.hub.homes.strays import watch_for_strays
from gpuyard.hub.hubs.duties import tend_standbys
from gpuyard.hub.images.cleanup import clean_images
from gpuyard.hub.images.holdings import remember_needs
from gpuyard.hub.images.puller import pull_images
from gpuyard.hub.log.index import IndexUnavailable
from gpuyard.hub.log.upkeep import index_log, trim_log
from gpuyard.hub.network.rules import keep_network_rules
from gpuyard.hub.notices.mail import mail_notices
from gpuyard.hub.pools.driver import drive_pools
from gpuyard.hub.pools.fence import fence_pools
from gpuyard.hub.pools.leftovers import clear_helper_pods
from gpuyard.hub.power.demand import follow_demand
from gpuyard.hub.power.switchboard import switch_servers
from gpuyard.hub.queue.dispatcher import serve_queue
from gpuyard.hub.queue.follow_up import follow_up_the_queue
from gpuyard.hub.results.retention import expire_task_files
from gpuyard.hub.schedules.clock import follow_the_clock
from gpuyard.hub.servers.rules import remember_last_heard
from gpuyard.hub.state import Hub
from gpuyard.hub.usage.meter import meter_usage, trim_usage

logger = logging.getLogger("gpuyard.hub")
RETRY_S = 5


async def run_chores(hub: Hub) -> None:
    await asyncio.gather(*(_persist(chore, hub) for chore in CHORES))


async def _persist(chore: Callable[[Hub], Awaitable[None]], hub: Hub) -> None:
    """A full disk or a lost database fails a chore for a while. It must not end it."""
    while True:
        try:
            await chore(hub)
        except* DatabaseAway:
            pass  # the lock says so, once for all
        except* (StoreTrouble, IndexUnavailable) as errors:
            logger.warning("%s waits. %s", chore.__name__, errors.exceptions[0])
        except* Exception:
            logger.exception("%s failed, and is tried again in %d s", chore.__name__, RETRY_S)
        await asyncio.sleep(RETRY_S)


async def _drain(hub: Hub) -> None:
    while True:
        if has_drains(hub.fleet):
            await hub.store.write(lambda db: advance_drains(db, hub.fleet))
        await asyncio.sleep(1)


async def _tidy(hub: Hub) -> None:
    def tidy(db: Session) -> None:
        remember_last_heard(db, hub.fleet)
        tokens.forget_expired(db)
        repeats.forget_expired(db)

    while True:
        await asyncio.sleep(60)
        await hub.store.write(tidy)


CHORES: tuple[Callable[[Hub], Awaitable[None]], ...] = (
    serve_queue,
    follow_up_the_queue,
    drive_pools,
    fence_pools,
    clear_helper_pods,
    follow_the_clock,
    lead_gangs,
    keep_timetables,
    carry_class_files,
    _drain,
    keep_gateway,
    move_homes,
    give_deeds,
    watch_for_strays,
    measure_disk_use,
    watch_quotas,
    keep_network_rules,
    _tidy,
    record_history,
    index_log,
    trim_log,
    meter_usage,
    trim_usage,
    switch_servers,
    follow_demand,
    keep_bookings,
    pull_images,
    clean_images,
    follow_builds,
    keep_copies,
    expire_task_files,
    remember_needs,
    watch_for_alerts,
    send_alerts,
    mail_notices,
    keep_backups,
    wait_for_servers,
    tend_standbys,
)
