"""Jobs and webhooks among daemons that share a real PostgreSQL."""

import asyncio
import re

import aiohttp
import pytest

from tests.real.test_postgres_cluster import farm, postgres  # noqa: F401 (fixtures)
from tests.sims.server import eventually

pytestmark = pytest.mark.real

SECRET = "a-made-up-secret-of-some-length"


async def post(member, text):
    url = re.search(r"Serving .* at (\S+)", member.log)[1]
    headers = {"Authorization": f"Bearer {SECRET}", "Idempotency-Key": text}
    async with (
        aiohttp.ClientSession() as http,
        http.post(f"{url}/webhooks/ci", data=text, headers=headers) as reply,
    ):
        assert reply.status == 202


async def test_any_daemon_takes_a_payload_and_nothing_is_lost_or_doubled_by_a_failover(farm):  # noqa: F811
    stage = farm.stage
    chat = {"channel": stage.platform.platform, "to": stage.chat}
    tick = {"command": "mktemp ran.XXXXXX", "schedule": {"kind": "every", "every_ms": 1000}}
    stage.config |= {
        "webhooks": {"ci": chat | {"secret": SECRET, "deliver_only": True}},
        "cron": {"tick": tick},
    }
    stage.agent["cron_jobs"] = ["tick"]
    stage.risk["allowed_commands"] = ["mktemp"]

    def runs(outcome):
        return len(
            farm.postgres.sql(f"SELECT 1 FROM job_runs WHERE job_id = 'cron.tick' AND {outcome}", farm.url)
        )

    owner = await farm.join()
    await eventually(stage.platform.connected.is_set)
    standby = await farm.join()
    await post(standby, "first")
    await post(owner, "first")
    await stage.sees("first")

    await asyncio.to_thread(farm.postgres.control, "restart", "--mode=immediate")
    await owner.logs("PostgreSQL answers again\n")
    await post(standby, "second")
    await eventually(
        lambda: len(farm.owners()) == 1 and "second" in stage.platform.texts(stage.chat), "it", 60
    )
    [pid] = farm.owners().values()
    doomed, survivor = sorted((owner, standby), key=lambda member: member.process.pid != pid)
    doomed.process.kill()
    await post(survivor, "third")
    await stage.sees("third")
    before = runs("outcome = 'ok'")
    await eventually(lambda: runs("outcome = 'ok'") > before + 1, "the job to go on", 30)
    survivor.process.terminate()
    await survivor.process.wait()

    assert stage.platform.texts(stage.chat) == ["first", "second", "third"]
    ran = len(list(stage.workspace.glob("ran.*")))
    assert runs("outcome = 'ok'") <= ran <= runs("outcome IN ('ok', 'failed')")
