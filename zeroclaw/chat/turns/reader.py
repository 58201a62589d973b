"""Turns requests into one message for the model, with all that their sender could see."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from zeroclaw_channels import Attachment, ChannelError, Inbound, Quote

from ...core.abort import Aborted
from ...core.ids import PersonId
from ...core.parts import Kind, MessagePart, Source, UserInput, gap
from ...core.request import TurnRequest
from ...core.text import clipped
from ...core.zones import in_words
from .attachments.files import MAX_ATTACHMENTS, AttachmentReader

log = logging.getLogger(__name__)

MAX_QUOTED_CHARS = 20_000
MAY_BE_SILENT = (
    "This message was not addressed to you. If you have nothing useful to add, answer with just NO_REPLY, "
    "and nothing will be shown."
)
CORRECTED = "The sender edited their last message. It now reads as follows."
THREAD_MISSING = "This thread's earlier messages could not be read."


@dataclass
class RequestReader:
    """Reads the chat messages of one turn."""

    files: AttachmentReader
    is_secret: Callable[[str], object] = lambda _: False
    """Whether a text holds what no model may see. Such a quotation is left out."""
    zone: str | None = None
    """The asker's time zone. None is the machine's."""
    may_be_silent: bool = False
    """Whether the turn can end with nothing shown, which its first message decides."""

    async def read(
        self,
        requests: Sequence[TurnRequest],
        *,
        with_thread: bool = False,
        is_correction: bool = False,
    ) -> UserInput | None:
        """None if nothing is left to answer. `with_thread` adds what the thread held before."""
        first = requests[0]
        platform = self.files.channel.name.platform
        earlier = await self._earlier(first) if with_thread else ()
        quotes = list(dict.fromkeys(request.content.quote for request in requests if request.content.quote))
        opened = await self.files.open_all(_files_to_read(requests, quotes, earlier or (), platform))
        has_files = any(request.content.attachments for request in requests)
        has_words = any(request.content.text.strip() or request.content.forwards for request in requests)
        if has_files and not (opened.is_usable or has_words):
            return None
        is_unaddressed = all(request.options.may_be_silent for request in requests)
        remarks = [
            _time_of(first, self.zone),
            *([CORRECTED] if is_correction else []),
            *([THREAD_MISSING] if earlier is None else []),
            *([MAY_BE_SILENT] if self.may_be_silent and is_unaddressed else []),
        ]
        quoted = (
            *quotations("thread", earlier or (), platform, self.zone),
            *quotations("quoted", quotes, platform, self.zone),
            *quotations("forwarded", _forwards(requests), platform, self.zone),
        )
        parts = (
            *(part for part in quoted if not self.is_secret(part.text)),
            MessagePart("note", " ".join(remarks)),
            *(
                MessagePart(
                    "own",
                    request.content.text,
                    _own_source(request, platform),
                    mentions=request.content.mentions,
                )
                for request in requests
            ),
            *opened.parts,
        )
        return UserInput(parts, first.place.group, is_from_guest=first.place.group and self.files.is_guests)

    async def _earlier(self, request: TurnRequest) -> Sequence[Quote] | None:
        """None if they could not be read."""
        channel = self.files.channel
        message = Inbound(request.message_id or "", request.place, request.principal, request.content.text)
        try:
            async with self.files.signal.scope():
                return await channel.earlier(message)
        except Aborted:
            return None
        except ChannelError as error:
            log.warning("%s: could not read a thread's earlier messages: %s", channel.name, error)
            return None


def trigger_text(request: TurnRequest, asker: PersonId, zone: str | None) -> UserInput:
    """What the model is asked by a trigger that runs in the name of `asker`."""
    parts = request.content.parts or (MessagePart("task", request.content.text),)
    return _in_the_name_of(asker, MessagePart("note", _time_of(request, zone)), *parts)


def posted_text(request: TurnRequest, asker: PersonId) -> UserInput:
    """What later turns are shown of a text that a trigger has posted as it is."""
    return _in_the_name_of(asker, *request.content.parts or (MessagePart("posted", request.content.text),))


def quotations(kind: Kind, quotes: Sequence[Quote], platform: str, zone: str | None) -> Iterator[MessagePart]:
    for quote in quotes:
        if quote.omitted_before:
            yield gap(kind, f"{quote.omitted_before} more messages are left out here.")
        files = ", ".join(attachment.name or attachment.kind for attachment in quote.attachments)
        text = quote.text if kind == "forwarded" else clipped(quote.text, MAX_QUOTED_CHARS)
        sent_at = in_words(quote.sent_at, zone) if quote.sent_at else ""
        yield MessagePart(kind, text, _quoted_source(quote, platform), files, sent_at=sent_at)


def _forwards(requests: Sequence[TurnRequest]) -> list[Quote]:
    """Each has the id of the message that brought it, so that it goes when that is deleted."""
    return [
        replace(forward, message_id=request.message_id or "")
        for request in requests
        for forward in request.content.forwards
    ]


def _files_to_read(
    requests: Sequence[TurnRequest], quotes: Sequence[Quote], thread: Sequence[Quote], platform: str
) -> dict[Attachment, Source]:
    """The asker's own, then the quoted ones. The thread's, newest first, take the room that is left."""
    files: dict[Attachment, Source] = {}
    for request in requests:
        for file in request.content.attachments:
            files.setdefault(file, _own_source(request, platform))
    for quote in (*_forwards(requests), *quotes):
        for file in quote.attachments:
            files.setdefault(file, _quoted_source(quote, platform))
    for quote in reversed(thread):
        for file in quote.attachments:
            if len(files) < MAX_ATTACHMENTS:
                files.setdefault(file, _quoted_source(quote, platform))
    return files


def _own_source(request: TurnRequest, platform: str) -> Source:
    sender = request.principal
    return Source(PersonId.of(platform, sender.id), sender.name, request.message_id or "")


def _quoted_source(quote: Quote, platform: str) -> Source:
    author = PersonId.of(platform, quote.author_id) if quote.author_id else None
    forwarded_from = tuple(PersonId.of(platform, user) for user in quote.forwarded_from)
    return Source(
        author,
        quote.author,
        quote.message_id,
        is_quoted=True,
        is_verified=quote.is_verified,
        forwarded_from=forwarded_from,
    )


def _in_the_name_of(asker: PersonId, *parts: MessagePart) -> UserInput:
    return UserInput(tuple(replace(part, source=replace(part.source, author=asker)) for part in parts))


def _time_of(request: TurnRequest, zone: str | None) -> str:
    return f"Sent on {in_words(request.sent_at or time.time(), zone)}."
