"""Fills an SQLite store with 80 days of a made-up company on Discord.

Half of the turns are one conversation, in a group. The others come ten to a conversation, in private
chats and in threads. In groups every fifth question replies to the last answer. Every tenth turn searches
past chats.
"""

import contextlib
import itertools
import json
import random
import sqlite3
import time
from collections import Counter, defaultdict
from dataclasses import asdict

from tests.sims.discord import BOT_ID
from tests.sims.platform import ALICE
from zeroclaw.store.schema.memory import passage_id
from zeroclaw_providers import AssistantMessage, Text, ToolCall, ToolResult

BOT = "discord.main"
PEOPLE = [ALICE, *range(1001, 1500)]
REGULAR = 1001
"""Asks a tenth of all questions. Each of the others asks about one in 550."""
SPAN_SECS = 80 * 86_400
MESSAGES_IN_VIEW = 40
VOCABULARY = 20_000


def _stored(message):
    return json.dumps(asdict(message), separators=(",", ":"))


_ANSWER = _stored(AssistantMessage((Text("%s"),), stop_reason="stop"))
_CALL = _stored(
    AssistantMessage((ToolCall("1", "history_search", '{"query": "%s"}'),), stop_reason="toolUse")
)
_RESULT = _stored(ToolResult("1", "history_search", "%s"))


def fill(path, turns, long_group):
    """The store must exist, and hold no conversation."""
    company = _Company(long_group)
    for number in range(turns):
        company.add_turn(number, time.time() - SPAN_SECS * (1 - number / turns))
    company.add_conversations()
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute("PRAGMA cache_size = -200000")
        for table, rows in company.rows.items():
            columns = "(rowid, terms)" if table == "passage_terms" else ""
            db.executemany(f"INSERT INTO {table} {columns} VALUES ({', '.join('?' * len(rows[0]))})", rows)


class _Company:
    """Makes the rows of each table, with their values in the order of its columns."""

    def __init__(self, long_group):
        self._long_group = long_group
        self.rows = defaultdict(list, bots=[(BOT, BOT_ID)])
        self._chance = chance = random.Random(1)
        syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
        words = ["".join(chance.choices(syllables, k=chance.randint(1, 4))) for _ in range(VOCABULARY)]
        frequencies = list(itertools.accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))
        self._words = chance.choices(["plan", *words[1:]], cum_weights=frequencies, k=500_000)
        self._conversations = {}  # each one's place, scope and last use
        self._messages = Counter()
        self._passages = Counter()
        self._last_answers = {}

    def add_turn(self, number, at):
        user = REGULAR if self._chance.random() < 0.1 else self._chance.choice(PEOPLE)
        id = 2 + number // 20
        if number % 2:
            id, chat, place = 1, self._long_group, f"group/{self._long_group}"
        elif id % 2:
            chat = str(901 + id % 50)
            place = f"group/{chat}/{id}"
        else:
            user = PEOPLE[(id // 2 - 1) % len(PEOPLE)]
            chat = str(600000000000000000 + user)
            place = f"private/{chat}"
        person, name, turn = f"discord:{user}", f"user{user}", self._chance.randbytes(8).hex()
        in_group = place.startswith("group")
        self._conversations[id] = place, f"group:discord:{chat}" if in_group else f"user:{person}", at

        question, answer = self._text(15), self._text(50)
        parts = [{"kind": "own", "text": question, "source": _source(person, name, 2 * number)}]
        if in_group and id in self._last_answers and self._chance.random() < 0.2:
            parts.insert(0, self._last_answers[id])
        for index, part in enumerate(parts):
            origin = part["kind"], part["source"]["author"], part["source"]["message_id"]
            self.rows["sources"].append((id, self._messages[id], index, *origin))
        self._add_message(id, turn, at, json.dumps({"parts": parts, "in_group": in_group}), name, question)
        if self._chance.random() < 0.1:
            self._add_message(id, turn, at, _CALL % self._text(3))
            self._add_message(id, turn, at, _RESULT % self._text(100))
            call = "history_search", '{"query": "plan"}', "done", "not needed", "", person
            self.rows["call_records"].append((turn, "1/1", at, *call))
        self._add_message(id, turn, at, _ANSWER % answer, "Bot", answer)
        source = _source(f"discord:{BOT_ID}", "Bot", 2 * number + 1) | {"is_quoted": True}
        self._last_answers[id] = {"kind": "quoted", "text": answer, "source": source}

        ending = ("failed", "The model is overloaded.") if number % 97 == 0 else ("answered", "")
        asked = turn, at, BOT, person, place, name, "chat", "default", "custom.main/sim"
        self.rows["turn_records"].append((*asked, *ending, id, 4.2, 0.9, 0.4, True, None))
        payer = id, person, BOT, "default", chat, "chat", "custom.main", "sim"
        self.rows["usage"].append((turn, int(at), *payer, 3000, 80, 0, 0, 0.01, False, turn))
        self.rows["answer_messages"].append((BOT, chat, source["message_id"], turn))
        if number % 23 == 0:
            self.rows["ratings"].append((BOT, chat, source["message_id"], person, "up", turn, at))
        if number % 21 == 0 and not in_group:
            self.rows["facts"].append((f"user:{person}", turn, json.dumps(question), person, at, at))

    def add_conversations(self):
        for id, (place, scope, at) in self._conversations.items():
            first_kept = max(self._messages[id] - MESSAGES_IN_VIEW, 0)
            state = json.dumps({"first_kept": first_kept, "summary": "Small talk." if first_kept else ""})
            self.rows["conversations"].append((id, BOT, place, None, None, state, at, scope))
            self.rows["index_progress"].append((id, self._messages[id], self._passages[id], 0, ""))
        self.rows["passages"].sort()
        self.rows["passage_terms"] = [(id, text) for id, *_, text in self.rows["passages"]]

    def _add_message(self, id, turn, at, body, speaker="", text=""):
        seq = self._messages[id]
        self.rows["messages"].append((id, seq, turn, body, False, at))
        self._messages[id] += 1
        if text:
            self.rows["passages"].append((passage_id(id, self._passages[id]), seq, at, speaker, text))
            self._passages[id] += 1

    def _text(self, words):
        start = self._chance.randrange(len(self._words) - words)
        return " ".join(self._words[start : start + words])


def _source(author, name, message_id):
    return {"author": author, "name": name, "message_id": str(message_id)}
