import asyncio
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest
from msgspec.structs import replace

from gpuyard.agent.docker.account import Accounts, merged
from gpuyard.agent.docker.api import Api
from gpuyard.agent.edges import EdgeError
from gpuyard.agent.homes import jobs
from gpuyard.agent.homes.homes import Hold, Homes
from gpuyard.agent.homes.moves import Moves
from gpuyard.agent.homes.roots import SHARED_KEY, allowed_folder, shared_root_key
from gpuyard.agent.settings import Settings
from gpuyard.agent.workloads.spec import objection
from gpuyard.protocol.homes import EndMove, HomeOf, SendHome
from gpuyard.protocol.mounts import HomePlace, SharedFolder
from gpuyard.protocol.workloads import ContainerSpec, Owner
from tests.lab import need_root

OWNER = Owner(username="member1", uid=1000, gid=100, groups=(2000,))
NEW, KNOWN = (HomeOf(owner=OWNER, place=HomePlace(is_new=is_new)) for is_new in (True, False))


def spec(**fields):
    return ContainerSpec(name="work", owner=OWNER, image="busybox", **fields)


async def code_of_use(homes, home):
    with pytest.raises(EdgeError) as refusal:
        async with homes.use(home):
            pass
    return refusal.value.problem.code


def test_the_account_goes_before_the_images_own_with_that_uid_and_replaces_one_with_that_name():
    passwd = "root:x:0:0::/root:/bin/sh\njovyan:x:1000:100::/home/jovyan:/bin/sh\nmember1:x:7:7::/:/bin/false"
    once = merged(Accounts(passwd, "users:x:100:jovyan\n", "/bin/bash"), spec(home=HomePlace()))
    assert once == (
        "root:x:0:0::/root:/bin/sh\nmember1:x:1000:100::/home/member1:/bin/bash\njovyan:x:1000:100::/home/jovyan:/bin/sh\n",
        "users:x:100:jovyan,member1\ngroup2000:x:2000:member1\n",
    )
    assert merged(Accounts(*once, "/bin/bash"), spec(home=HomePlace())) == once


@pytest.mark.parametrize(
    "fields",
    [
        {"root": True, "home": HomePlace(root="lab-nfs")},
        {"root": True, "folders": (SharedFolder(name="sets", path="/data", read_only=False),)},
        {"folders": (SharedFolder(name="../sets", path="/data", read_only=True),)},
    ],
)
def test_the_agent_itself_refuses_an_unsafe_mount(fields):
    assert objection(spec(**fields)).code == "invalid-spec"


def test_the_agents_own_folder_is_never_mounted(tmp_path):
    settings = Settings(data=tmp_path / "agent", allowed_paths=(tmp_path,))
    (tmp_path / "agent" / "homes").mkdir(parents=True)
    for path in (tmp_path, tmp_path / "agent" / "homes"):
        with pytest.raises(EdgeError, match="never mounted"):
            allowed_folder(str(path), settings)


def test_the_folder_of_everyones_shared_homes_is_never_mounted(tmp_path):
    (tmp_path / "nfs" / "homes").mkdir(parents=True)
    settings = Settings(data=tmp_path / "agent", shared_homes=tmp_path / "nfs" / "homes", allowed_paths=(tmp_path,))
    with pytest.raises(EdgeError, match="holds everyone's homes"):
        allowed_folder(str(tmp_path / "nfs"), settings)


async def test_an_unfinished_copy_is_deleted_however_deep_or_read_only(tmp_path):
    homes = Homes(Settings(data=tmp_path), simulated=False)
    async with homes.use(NEW) as home:
        deep = "copy/" + "a/" * 1100
        fill = ["sh", "-c", f"mkdir -p {deep} && chmod 500 copy/a"]
        as_owner = {"user": OWNER.uid} if home.ids else {}
        await asyncio.to_thread(subprocess.run, fill, cwd=home.path, check=True, **as_owner)
        await jobs.run(home, "delete", "copy")
        assert not list(home.path.iterdir())
        await asyncio.to_thread(subprocess.run, ["mkdir", "-p", home.path / deep], check=True)
    homes.local.discard("member1")
    assert not [*homes.local.names(), *homes.local.path.glob(".moved/*")]


async def test_a_disk_for_homes_that_is_not_mounted_gets_no_new_home(tmp_path):
    homes = Homes(Settings(data=tmp_path, homes=tmp_path / "disk"), simulated=True)
    async with homes.use(NEW):
        pass
    (tmp_path / "disk").rename(tmp_path / "unmounted")
    (tmp_path / "disk").mkdir()
    assert await code_of_use(homes, NEW) == "home-disk-missing"


async def test_a_home_that_is_being_moved_stays_closed_after_a_restart(tmp_path):
    await Homes(Settings(data=tmp_path), simulated=True).hold("member1", Hold(move_id="1", home=KNOWN, arriving=False))
    assert await code_of_use(Homes(Settings(data=tmp_path), simulated=True), KNOWN) == "home-moving"


async def test_no_name_from_a_hub_leads_the_agent_to_a_folder_that_is_not_its_own(tmp_path):
    (other := tmp_path / "other").mkdir()
    (data := tmp_path / "data").mkdir()
    homes = Homes(Settings(data=data), simulated=True)
    async with homes.use(NEW):
        moves = Moves(homes, engine=None, entries=list)
    home = replace(KNOWN, owner=replace(OWNER, username=str(other)))
    with pytest.raises(EdgeError, match="plain username"):
        await moves.send(SendHome(move_id="move", home=home), tunnel=None)
    await moves.answer(EndMove(move_id="move", username=str(other), moved=True))
    await homes.unpin(str(other))
    assert sorted(tmp_path.iterdir()) == [data, other]


@pytest.mark.parametrize("name", ["../volumes/data", "a/%2E%2E/%2e%2e/volumes/data", "a/push?tag=b#"])
async def test_no_name_from_a_hub_leads_the_agent_to_another_route_of_docker(tmp_path, name):
    with pytest.raises(EdgeError, match="not one that Docker accepts"):
        await Api(f"unix://{tmp_path}/none.sock").tell("DELETE", f"images/{name}")


async def test_a_job_has_only_its_owners_rights(tmp_path):
    need_root("act as another user")
    async with Homes(Settings(data=tmp_path), simulated=False).use(NEW) as home:
        (home.path / "secret").touch(0o600)
        with pytest.raises(EdgeError, match="secret: Cannot open: Permission denied"):
            async with jobs.started(home, "pack") as tar:
                await tar.stdout.read()


async def test_the_checksum_sees_content_modes_and_times_but_not_where_the_holes_are(tmp_path):
    async def checksum(content, mode=0o644, year=2001, size=3 * 2**20):
        file.unlink(missing_ok=True)
        file.write_bytes(content)
        os.truncate(file, size)
        file.chmod(mode)
        os.utime(file, (0, datetime.fromisoformat(f"{year}-01-01T00:00Z").timestamp()))
        return await jobs.run(home, "checksum")

    async with Homes(Settings(data=tmp_path), simulated=True).use(NEW) as home:
        file = home.path / "data"
        plain = await checksum(b"1")
        assert await checksum(b"1" + bytes(2**21)) == plain
        others = [await checksum(b"2"), await checksum(b"1", mode=0o600), await checksum(b"1", year=2002)]
        assert plain not in (*others, await checksum(b"1", size=2**22))


def test_the_agents_on_a_shared_disk_agree_on_a_key_that_no_other_disk_has(tmp_path):
    disks = [tmp_path / name for name in "ab"]
    for disk in disks:
        disk.mkdir()
    with ThreadPoolExecutor(8) as pool:
        keys = list(pool.map(shared_root_key, sorted(disks * 8)))
    assert len(set(keys)) == len({*keys[:8], "other"}) == 2
    assert [path.name for path in disks[0].iterdir()] == [SHARED_KEY]
    (disks[0] / SHARED_KEY).write_text("\n")
    with pytest.raises(EdgeError, match="too short for a secret"):
        shared_root_key(disks[0])
