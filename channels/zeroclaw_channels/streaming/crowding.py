"""How a growing reply saves calls while others share the bot's limits with it.

A message whose draft stops at a paragraph's end needs no further edit: the reply can go on in a new one.
That pays in two cases. Where edits are scarce and sends are not, it shows words sooner. Where the text is
about to overflow its message anyway, it saves the edit that would have filled that message up.
"""

from collections.abc import Sequence
from dataclasses import replace

from ..markdown.dialect import Page
from ..markdown.endings import may_end_after
from ..markdown.packing import FULL_AT_PARAGRAPH
from ..ratelimit.budget import Budget
from ..ratelimit.rules import Op, Rank
from .pages import Pager
from .screen import Screen, Step

MAX_EARLY_ENDS = 3
"""In one reply. Where edits are scarce, the last is kept for the reply's end."""
SCARCE_EDIT_SECS = 6.0
"""Edits are scarce when a reply's turn comes less often than this."""
CROWDED_EDIT_SECS = 1.0
"""The edit that fills a message up is worth saving when a reply's turns are further apart than this."""
MIN_GROWTH_CHARS = 300
"""Nor is that edit worth saving unless each turn brings this much text."""
SPACING_SECS = 4.0
"""Between a reply's first two messages, where edits are scarce. Each further one waits this much longer."""
MAX_HELD_CHARS = 500
"""Where edits are scarce, how much text may wait so that a message ends with a paragraph."""
MAX_HELD_CHARS_NEAR_FULL = 100
"""The same elsewhere, for a message that is about to overflow."""
NEW_MESSAGE_SECS = 1.0
"""A reply goes on in a new message only if that is this much sooner than an edit."""


class Crowding:
    """Decides where one reply's messages end, from the limits and from how many replies share them."""

    def __init__(self, budget: Budget, screen: Screen, pager: Pager, capacity: int) -> None:
        self._budget = budget
        self._screen = screen
        self._pager = pager
        self._room = FULL_AT_PARAGRAPH * capacity
        self._last_ended: Page | None = None  # each draft is tried once, as the pager may not end there

    @property
    def edits_are_scarce(self) -> bool:
        return self._secs_per_edit > SCARCE_EDIT_SECS and self._sends_are_cheaper

    def end_message(self, pages: Sequence[Page], finished: bool, now: float) -> bool:
        """End the newest message where its draft stops, if that pays. Then `pages` are out of date."""
        begun = [index for index, slot in enumerate(self._screen.slots) if slot.message_id or slot.doubts]
        if not begun:
            return False
        index = begun[-1]
        if index >= len(pages) or index in self._pager.early_ends or not self._may_end(index):
            return False
        slot = self._screen.slots[index]
        draft = slot.shown
        if not (draft and draft.may_end) or draft is self._last_ended or pages[index] == draft:
            return False
        is_due = finished or self._next_message_is_due(now - slot.called_at)
        is_sooner = is_due and self._send_is_sooner(Rank.URGENT if finished else Rank.ROUTINE)
        if not (is_sooner or self._saves_a_call(draft, pages[index:])):
            return False
        if not may_end_after(pages[index].lines, draft.lines):
            return False
        self._last_ended = draft
        self._pager.end_early(index, draft)
        return True

    def trimmed(self, step: Step, waited: float) -> Step | None:
        """The step with only its finished text, if its message may soon end. None if it is to wait.

        Its oldest new word has `waited` so many seconds.
        """
        page = step.page
        if (
            page is None
            or step.complete
            or step.op not in (Op.SEND, Op.EDIT)
            or not self._may_end(step.index)
        ):
            return step
        shown = self._screen.slots[step.index].shown or Page("")

        def up_to_an_end(spare_chars: int) -> Step | None:
            part = self._pager.finished_part(step.index, page, spare_chars)
            return replace(step, page=part) if part and not shown.text.startswith(part.text) else None

        if not self.edits_are_scarce:
            if not self._will_overflow(page, shown, waited):
                return step
            return up_to_an_end(MAX_HELD_CHARS_NEAR_FULL) or step
        if whole_paragraphs := up_to_an_end(MAX_HELD_CHARS):
            return whole_paragraphs
        if waited < SPACING_SECS:
            return None
        # Half a sentence on screen would need an edit, so it waits as long as an edit would.
        return up_to_an_end(0) or (None if waited < self._secs_per_edit else step)

    @property
    def _secs_per_edit(self) -> float:
        """How often this reply's turn comes, under the limits that it shares with others."""
        replies = self._budget.growing_replies
        return replies * self._budget.shared_gap(Op.EDIT) if replies > 1 else 0.0

    @property
    def _sends_are_cheaper(self) -> bool:
        return self._budget.shared_gap(Op.SEND) < self._budget.shared_gap(Op.EDIT)

    def _may_end(self, index: int) -> bool:
        if index < self._pager.pages_before_break:  # a new message would go below what has come between
            return False
        is_cut_short = self._screen.most_pages is not None or self._pager.is_withholding
        return not is_cut_short and len(self._pager.early_ends) < MAX_EARLY_ENDS

    def _next_message_is_due(self, secs_since_write: float) -> bool:
        ends = len(self._pager.early_ends) + 1
        return ends < MAX_EARLY_ENDS and secs_since_write >= ends * SPACING_SECS and self.edits_are_scarce

    def _send_is_sooner(self, rank: Rank) -> bool:
        if not self._sends_are_cheaper:
            return False
        place = self._screen.place
        send_wait = self._budget.expected_wait(Op.SEND, place, rank)
        return send_wait + NEW_MESSAGE_SECS < self._budget.expected_wait(Op.EDIT, place, rank)

    def _will_overflow(self, page: Page, shown: Page, waited: float) -> bool:
        """Whether it will by its next turn, if it goes on growing as it did."""
        secs_per_edit = self._secs_per_edit
        if secs_per_edit <= CROWDED_EDIT_SECS or waited <= 0:
            return False
        growth = (len(page.text) - len(shown.text)) * secs_per_edit / waited
        return growth >= MIN_GROWTH_CHARS and len(page.text) + growth > self._room

    def _saves_a_call(self, draft: Page, pages: Sequence[Page]) -> bool:
        """Whether the new messages that `pages` need anyway can hold all that `draft` does not show."""
        length = sum(len(page.text) for page in pages)
        return length > self._room and length - len(draft.text) <= self._room * (len(pages) - 1)
