"""The yardstick: a bot that costs nothing, shows words only by edits, and spaces the allowed ones evenly."""

import bisect
import heapq
import statistics
from dataclasses import dataclass


@dataclass(frozen=True)
class EvenPace:
    chat_gap: float
    """The least seconds between two edits in one chat."""
    shared_gap: float
    """The same between any two edits."""

    @classmethod
    def on(cls, platform, chat, other_chat, interval):
        shared = platform.limits("edit", other_chat)
        gaps = {key: seconds / calls for key, (calls, seconds, _) in platform.limits("edit", chat).items()}
        return cls(max([interval, *gaps.values()]), max((gaps[k] for k in gaps if k in shared), default=0))

    def mean_lag(self, replies):
        """A reply is the times at which its words are written."""
        return statistics.fmean(now - at for now, times in self._edits(replies) for at in times)

    def end(self, replies):
        return max(now for now, _ in self._edits(replies))

    def _edits(self, replies):
        """The time of each edit, and those of the words that it adds. The longest wait ends first."""
        queue = sorted((times[0], chat, 0) for chat, times in enumerate(replies))
        free_at = 0
        while queue:
            due, chat, shown = heapq.heappop(queue)
            now, times = max(due, free_at), replies[chat]
            free_at = now + self.shared_gap
            written = bisect.bisect_right(times, now)
            yield now, times[shown:written]
            if written < len(times):
                heapq.heappush(queue, (max(now + self.chat_gap, times[written]), chat, written))
