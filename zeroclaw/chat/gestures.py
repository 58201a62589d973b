"""What people do without writing: pressing a button, and putting a thumb on an answer."""

from collections.abc import Sequence

from zeroclaw_channels import Press
from zeroclaw_channels.inbound import Rating

from .admission.access import AccessList
from .admission.admission import Admission
from .admission.strangers import ADMIT_PREFIX
from .commands.buttons import COMMAND_PREFIX, STOP_PREFIX
from .feature import Feature
from .intake import Intake
from .turns.dispatcher import Dispatcher
from .turns.screen import Chat


class Gestures:
    """Takes each press and each thumb to the part of the bot that it is meant for."""

    def __init__(
        self,
        features: Sequence[Feature],
        access: AccessList,
        chat: Chat,
        admission: Admission,
        dispatcher: Dispatcher,
        intake: Intake,
    ) -> None:
        self._features = features
        self._access = access
        self._chat = chat
        self._groups = admission.groups
        self._strangers = admission.strangers
        self._dispatcher = dispatcher
        self._intake = intake

    def press(self, press: Press) -> str | None:
        """Returns why it did not count, if that can be said at once."""
        if self._groups.is_settled(press.sender):
            return self._press(press)
        self._chat.tasks.spawn(self._look_up_and_press(press))
        return None

    async def _look_up_and_press(self, press: Press) -> None:
        await self._groups.look_up(press.sender, press.groups)
        self._press(press)

    def _press(self, press: Press) -> str | None:
        if press.value.startswith(COMMAND_PREFIX):
            return self._press_command(press)
        if press.value.startswith(STOP_PREFIX):
            return self._press_stop(press)
        if press.value.startswith(ADMIT_PREFIX):
            return self._strangers.press(press)
        return self._chat.questions.press(press)

    def _press_command(self, press: Press) -> str | None:
        if not self._access.admits(press.sender):
            return "Only users who are admitted can use this."
        request = self._chat.commands.buttons.request_for(press)
        if request is None:
            return "This button has expired. Send the command again."
        self._chat.tasks.spawn(self._intake.take_requests([request]))
        return None

    def _press_stop(self, press: Press) -> str | None:
        turn_id = press.value.removeprefix(STOP_PREFIX)
        if all(turn.id != turn_id for turn in self._dispatcher.turns):
            return "This reply is finished."
        if self._access.admits(press.sender) and self._dispatcher.obey_stop_button(turn_id, press.sender):
            return None
        return "Only the asker, or a user who is admitted by name, can stop this."

    async def rate(self, rating: Rating) -> None:
        """Somebody who is no longer admitted can still take a thumb back."""
        if not rating.is_withdrawn:
            await self._groups.look_up(rating.sender)
            if not self._access.admits(rating.sender):
                return
        live_turn = self._turn_writing(rating.chat, rating.message_id)
        for feature in self._features:
            await feature.rated(self._access.plan.name, rating, live_turn)

    def _turn_writing(self, chat: str, message_id: str) -> str | None:
        live = [turn.delivery for turn in self._dispatcher.turns if turn.delivery]
        for delivery in (*live, *self._chat.outbox.redeliveries):
            if delivery.ledger.place.chat == chat and message_id in delivery.message_ids:
                return delivery.ledger.id
        return None
