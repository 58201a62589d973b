"""The daemon's part in an erasure, which `zeroclaw history forget` carries out from another process."""

import asyncio
import logging

from zeroclaw_config.ids import BotId

from ...chat.feature import Feature, RunningBot, RunningBots
from ...core.ids import PersonId
from ...core.logs import logging_failure
from ...store import Database
from .pending import PendingErasures
from .purge import finish_erasures

log = logging.getLogger(__name__)

POLL_SECS = 0.5


class ErasureFeature(Feature):
    """Drops what the bots have overheard of a forgotten person, and finishes an interrupted erasure."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._pending = PendingErasures(database)

    async def prune(self, now: float) -> None:
        await finish_erasures(self._database)

    async def run(self, bots: RunningBots) -> None:
        polled: dict[BotId, object] = {}  # the database's version when each bot last looked
        while True:
            await asyncio.sleep(POLL_SECS)
            for bot in bots.ready():
                name = bot.plan.name
                if not bot.plan.settings.context_messages:
                    continue
                if (version := self._database.version()) != polled.get(name):
                    with logging_failure(log, f"Forgetting what {name} overheard"):
                        await self._drop_overheard(bot)
                        polled[name] = version

    async def _drop_overheard(self, bot: RunningBot) -> None:
        name = bot.plan.name
        for user_id in await self._pending.of(name):
            bot.forget_overheard(PersonId.of(name.platform, user_id))
            await self._pending.remove(name, user_id)
