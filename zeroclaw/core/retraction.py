"""Words that their author has taken back, by deleting a message or by editing it. Pure."""

from dataclasses import dataclass, replace

from zeroclaw_channels import Quote
from zeroclaw_channels.inbound import with_inline

from .erasure import without_cited
from .ids import PersonId
from .parts import Citation, MessagePart
from .request import TurnRequest


@dataclass(frozen=True, slots=True)
class Wording:
    """What an edited message says now."""

    author: PersonId
    text: str
    forwards: tuple[Quote, ...] = ()
    """What it passes on, which no edit changes."""

    @property
    def with_forwards(self) -> str:
        return with_inline(Quote("", self.text), self.forwards).text


@dataclass(frozen=True, slots=True)
class Retraction:
    """The deletion of some messages of one chat, or the edit of one."""

    chat: str
    """Where they were posted."""
    message_ids: frozenset[str]
    wording: Wording | None = None
    """Set for an edit."""

    @property
    def is_deletion(self) -> bool:
        return self.wording is None

    def reaches(self, request: TurnRequest) -> bool:
        """Whether the request was made where it could hold these messages."""
        return self.chat in (request.place.chat, request.parent_chat)

    def names(self, request: TurnRequest) -> bool:
        return self.reaches(request) and not self.message_ids.isdisjoint(request.source_ids)

    def is_of(self, cited: Citation) -> bool:
        """A thread that is a chat of its own has the id of its opener, which lies in its parent."""
        return cited.message_id in self.message_ids and cited.chat in (self.chat, cited.message_id)

    def applied_to(self, request: TurnRequest) -> TurnRequest | None:
        """None if it is deleted. An edit changes nothing of a command, which was parsed from the old text."""
        request = without_cited(request, self.is_of)
        if not self.reaches(request):
            return request
        content = request.content
        if self.names(request):
            if self.wording is None:
                return None
            is_question = request.message_id is not None and request.command is None
            if is_question and request.principal.id == self.wording.author.user:
                content = replace(content, text=self.wording.text)
        if content.quote and content.quote.message_id in self.message_ids:
            content = replace(content, quote=self._requoted(content.quote))
        return replace(request, content=content)

    def reworded(self, part: MessagePart) -> MessagePart:
        """An edit leaves a message's files and forwards as they are."""
        source = part.source
        is_edited = (
            self.wording and source.message_id in self.message_ids and source.author == self.wording.author
        )
        if self.wording and is_edited and part.kind in ("own", "quoted", "thread", "overheard"):
            return replace(part, text=self.wording.text)
        return part

    def _requoted(self, quote: Quote) -> Quote | None:
        if self.wording is None:
            return None
        return (
            replace(quote, text=self.wording.text) if quote.author_id == self.wording.author.user else quote
        )
