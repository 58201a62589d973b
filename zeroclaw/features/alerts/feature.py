"""Watches turns and bots for problems that only an owner can fix."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from zeroclaw_config import Settings

from ...chat.feature import Feature, RunningBots
from ...chat.trace import TurnTrace, TurnWatcher, WhenDone
from ...core.ids import PersonId
from ...core.redact import Redactor
from ...store import Database
from ...store.schema.alerts import alerts

if TYPE_CHECKING:
    from .problems import Problems


class AlertsFeature(Feature):
    """Alerts to owners. Only a daemon sends them, so only a daemon imports their code."""

    def __init__(self, database: Database, settings: Callable[[], Settings], redact: Redactor) -> None:
        self._database = database
        self._settings = settings
        self._redact = redact

    @cached_property
    def _problems(self) -> "Problems":
        from .problems import Problems

        return Problems(self._settings, self._redact)

    def watch_turn(self, trace: TurnTrace) -> TurnWatcher | None:
        if trace.bot.platform == "terminal":
            return None
        return WhenDone(partial(self._problems.note_turn, trace))

    async def run(self, bots: RunningBots) -> None:
        from .alerter import Alerter

        await Alerter(bots, self._database, self._problems).run()

    def forget(self, db: Connection, person: PersonId) -> None:
        """If they are still an owner, they are told again of any problem that lasts."""
        db.execute(alerts.delete().filter_by(owner=person))
