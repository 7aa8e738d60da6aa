"""The limits on an agent's messages, from both ends."""

import asyncio
import json
import random
from datetime import UTC, datetime

import msgspec
import pytest

from gpuyard.agent.link.trimming import encode
from gpuyard.hub.agents.allowance import BURST_S, BYTES_PER_S, PER_HOUR, Allowance
from gpuyard.hub.errors import TooOften
from gpuyard.protocol import bounds, link
from gpuyard.protocol.facts import ImageFacts, Problem
from gpuyard.protocol.workloads import WorkloadStatus
from tests.fuzz.absurd import Absurd
from tests.fuzz.faulty import MESSAGES
from tests.fuzz.files import damaged


def sent(message):
    return bounds.decode(encode(message), link.FromAgent)


def test_any_message_is_read_or_refused_and_what_an_agent_sends_is_never_refused():
    chance, trimmed = random.Random(0), 0
    for _ in range(150):
        data = json.dumps(Absurd(chance, {}).of(chance.choice([link.Hello, *MESSAGES]), 0.02)).encode()
        for each in (damaged(data, chance), data):
            try:
                bounds.decode(each, link.FromAgent)
            except msgspec.DecodeError:
                continue
        try:
            message = msgspec.json.decode(data, type=link.FromAgent)
        except msgspec.DecodeError:
            continue
        trimmed += encode(message) != msgspec.json.encode(message)
        assert type(sent(message)) is type(message)
    assert trimmed > 5


def test_the_agent_trims_what_its_engine_and_its_users_give_it():
    image = ImageFacts(id="a\udc80\0", created_at=datetime(1, 1, 1, tzinfo=UTC), tags=("t",) * 2000)
    taken = sent(link.Inventory(docker=None, docker_problem=Problem(code="c", detail="x" * 9999), images=(image,)))
    assert taken.images == (ImageFacts(id="a?\ufffd", tags=("t",) * 1000),)
    assert taken.docker_problem.detail == "x" * 4096


def test_a_text_that_only_spells_nul_stays_as_it_is():
    problem = Problem(code=r"\u0000", detail="\\\0")
    assert sent(link.Reply(call_id=1, problem=problem)).problem == Problem(code=r"\u0000", detail="\\\ufffd")


def test_of_too_many_statuses_those_that_have_not_ended_are_sent():
    old = WorkloadStatus(workload_id="w", generation=1, attempt_id="a", phase="exited", ended_at=datetime.now(UTC))
    running = msgspec.structs.replace(old, phase="running", ended_at=None)
    assert running in sent(link.Statuses(workloads=(*[old] * bounds.MAX_COUNTS["workloads"], running))).workloads


def test_a_message_of_many_small_values_is_refused_before_it_is_read_and_a_log_of_commas_is_not():
    with pytest.raises(msgspec.DecodeError, match="300,000 values"):
        bounds.decode(b"[" + b"{}," * 10**6, link.FromAgent)
    log = msgspec.json.encode({"text": "," * 2**20})
    assert bytes(sent(link.Reply(call_id=1, result=msgspec.Raw(log))).result) == log


async def test_a_flood_is_made_to_wait_once_its_burst_is_spent():
    allowance = Allowance()
    async with asyncio.timeout(0):  # it would fire at the first wait
        await allowance.pace(BYTES_PER_S * (BURST_S - 1))
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0):
            await allowance.pace(BYTES_PER_S * 100)


def test_what_was_seen_in_this_hour_costs_nothing_again():
    allowance = Allowance()
    for _ in range(3):
        allowance.require_each("GPUs", range(PER_HOUR["GPUs"]))
    with pytest.raises(TooOften, match="256 different GPUs"):
        allowance.require_each("GPUs", ["another"])
