"""One database that holds all that a restart needs."""

from .conversations import Conversations
from .database import Database, StoreError
from .inbox import Inbox


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.inbox = Inbox(database)
        self.conversations = Conversations(database)


__all__ = ["Database", "Store", "StoreError"]
