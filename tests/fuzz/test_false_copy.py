"""Any server can say that it has an own image. That must not keep the image from another."""

from types import SimpleNamespace

import pytest

from gpuyard.hub.builds import carrying
from gpuyard.hub.builds.tables import Build
from gpuyard.hub.errors import Conflict


async def test_a_false_copy_is_final_only_once_every_holder_has_been_tried():
    def server(id_):
        record, inventory = SimpleNamespace(host=None), SimpleNamespace(docker=True)
        return SimpleNamespace(id=id_, name=id_, online=True, inventory=inventory, record=record)

    async def bridge(sending, *_):
        sources.append(sending.server_id)
        raise Conflict("image-differs", "It is another image.")

    servers, sources, failed_ids, are_final = {id_: server(id_) for id_ in "abc"}, [], set(), []
    hub = SimpleNamespace(fleet=SimpleNamespace(find=servers.get), service=lambda _: SimpleNamespace(bridge=bridge))
    build = Build(id="0" * 16, server_id="a", image_id=f"sha256:{'0' * 64}", holder_ids=tuple(servers))
    for _ in servers:
        with pytest.raises(Conflict) as refusal:
            await carrying.carry(hub, server("target"), build, failed_ids)
        are_final.append(refusal.value.code in carrying._LASTING)
    assert (sorted(sources), are_final) == (["a", "b", "c"], [False, False, True])
