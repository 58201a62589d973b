"""What is asked of a bot. The draws are seeded, so every bot and every run gets the same."""

from dataclasses import dataclass
from random import Random

from tests.sims import model_wire

from .replies import WORD, Author, serial_numbers

PLATFORMS = ("telegram", "discord", "slack", "matrix", "web")
BOTS = ("zeroclaw", "nanobot")
ONE_WAY_SECS = 0.03
WORDS_PER_SEC = 30
"""The model's pace in a load of one chat."""

# A load of many chats draws from these.
ARRIVAL_SECS = (0, 5)
PACE_WORDS_PER_SEC = (15, 50)
WRITING_SECS = (2, 20)
USUAL_WRITING_SECS = 15

WARM_UP_WORDS = 20
SEED = 1


@dataclass(frozen=True)
class Reply:
    text: str
    words_per_sec: float = WORDS_PER_SEC
    asked_after_secs: float = 0

    def word_times(self):
        """When each word is written, from the load's start, if the question reaches the model at once."""
        return [
            self.asked_after_secs + number / self.words_per_sec
            for number, delta in enumerate(model_wire.words(self.text))
            for _ in WORD.findall(delta)
        ]


@dataclass(frozen=True)
class Load:
    chats: int
    platforms: tuple[str, ...]
    bots: tuple[str, ...] = BOTS
    words: int | None = None
    """None is a different length, pace and moment for each chat."""
    group: bool = False
    batch: str | None = None
    """Light trials of the same batch run side by side. One with none has the machine to itself."""

    def replies(self):
        """One that warms the bot up, and then the load's own in the order of their questions."""
        random, serials = Random(SEED), serial_numbers()

        def write(words):
            return Author(random, serials).write(words)

        def draw(asked_after_secs):
            pace = random.uniform(*PACE_WORDS_PER_SEC)
            seconds = random.triangular(*WRITING_SECS, USUAL_WRITING_SECS)
            return Reply(write(round(pace * seconds)), pace, asked_after_secs)

        warm_up = Reply(write(WARM_UP_WORDS))
        if self.words:
            return [warm_up, Reply(write(self.words))]
        arrivals = sorted(random.uniform(*ARRIVAL_SECS) for _ in range(self.chats))
        return [warm_up, *map(draw, arrivals)]


LOADS = {
    # Here milliseconds are compared, so it is kept apart from the longer replies.
    "solo": Load(1, PLATFORMS, words=300, batch="short"),
    "long": Load(1, ("telegram", "discord", "matrix"), words=1200, batch="long"),
    # Only Telegram has a tighter limit for groups.
    "group": Load(1, ("telegram",), words=1200, group=True, batch="long"),
    # Twenty chats are few enough for the limits of Telegram and Discord.
    "team": Load(20, ("slack",), batch="long"),
    # Synapse allows an account one event in 5 s, so 100 replies take any bot 8 minutes.
    "crowd": Load(100, ("telegram", "discord", "slack", "web")),
    "thousand": Load(1000, ("telegram", "discord"), bots=("zeroclaw",)),
}
