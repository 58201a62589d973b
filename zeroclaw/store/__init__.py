"""One database that holds all that a restart needs."""

from .accounts import Accounts
from .admissions import Admissions
from .alerts import AlertRecords
from .audit import Audit
from .channel_state import ChannelState
from .conversations import Conversations
from .database import Database
from .erasures import PendingErasures
from .errors import StoreError
from .inbox import Inbox
from .jobs import Jobs
from .last_turns import LastTurns
from .places import Places
from .replies import Replies
from .runs import Runs
from .timezones import Timezones
from .usage import UsageRecords

__all__ = ["Database", "Store", "StoreError"]


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.accounts = Accounts(database)
        self.admissions = Admissions(database)
        self.alerts = AlertRecords(database)
        self.audit = Audit(database)
        self.conversations = Conversations(database)
        self.inbox = Inbox(database)
        self.last_turns = LastTurns(database)
        self.pending_erasures = PendingErasures(database)
        self.places = Places(database)
        self.jobs = Jobs(database)
        self.replies = Replies(database)
        self.runs = Runs(database)
        self.timezones = Timezones(database)
        self.usage = UsageRecords(database)

    def channel_state(self, bot: str) -> ChannelState:
        return ChannelState(self.database, bot)
