"""One database that holds all that a restart needs."""

from zeroclaw_config.ids import BotId

from .accounts import Accounts
from .admissions import Admissions
from .channel_state import ChannelState
from .citations import Citations
from .conversations import Conversations
from .database import Database
from .deletions import Deletions
from .errors import StoreError
from .inbox import Inbox
from .last_turns import LastTurns
from .people import People
from .replies import Replies
from .turns import Turns

__all__ = ["Database", "Store", "StoreError"]


class Store:
    """The queries that answering a message needs. A feature makes its own, from `database`."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.accounts = Accounts(database)
        self.admissions = Admissions(database)
        self.citations = Citations(database)
        self.conversations = Conversations(database)
        self.deletions = Deletions(database)
        self.inbox = Inbox(database)
        self.last_turns = LastTurns(database)
        self.people = People(database)
        self.replies = Replies(database)
        self.turns = Turns(database, self.replies, self.last_turns)

    def channel_state(self, bot: BotId) -> ChannelState:
        return ChannelState(self.database, bot)
