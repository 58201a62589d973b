"""Tells programs how a turn goes, in ZeroClaw's frames, and stores how it ended."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from zeroclaw_channels.web.sessions import Session
from zeroclaw_providers import AssistantMessage, Message, ToolCall

from ...agent.events import AgentEvent, MessageEnd, MessageUpdate, ToolEnd, ToolStart
from ...chat.trace import TurnTrace, TurnWatcher
from ...core.redact import MIN_SECRET_CHARS, Redactor, masked
from ...store.conversations import entry_of
from ...store.schema import core
from .records import Json, Record
from .site import WebSite


class Progress(TurnWatcher):
    """Watches one turn of a web bot."""

    def __init__(self, site: WebSite, trace: TurnTrace, redact: Redactor) -> None:
        self._site = site
        self._trace = trace
        self._redact = redact
        self._session = Session.at(trace.request.place)
        self._id = trace.request.message_id or trace.id
        self._answer: Json = {}
        self._announced: set[str] = set()
        self._is_post = trace.request.options.verbatim  # such as a reminder, which waits for no turn
        if not self._is_post:
            site.streamed[self._session] = ""
            self._publish({"type": "began"})

    def see(self, event: AgentEvent, messages: Sequence[Message]) -> None:
        if isinstance(event, MessageUpdate) and self._site.feeds.is_followed(self._session):
            # No frame takes text back, so an end that is too short to be known for a secret waits.
            text = self._redact.growing(_text([*_replies(messages), event.event.partial]))
            self._stream(text[: 1 - MIN_SECRET_CHARS])
        elif isinstance(event, MessageEnd):
            self._announced.clear()
            self._stream(self._redact(_text(_replies(messages))))
        elif isinstance(event, ToolStart):
            self._announce(event.call)
        elif isinstance(event, ToolEnd):
            self._announce(event.call)
            result = {"id": event.call.id, "name": event.call.name, "output": self._redact(event.result.text)}
            self._publish({"type": "tool_result"} | result)

    def see_approval(self, tool: str) -> None:
        self._publish({"type": "approving", "tool": tool})

    def record_end(self, db: Connection) -> None:
        trace = self._trace
        c = core.messages.c
        query = select(core.messages).where(c.conversation == trace.conversation, c.turn == trace.id)
        replies = _replies([entry_of(row).message for row in db.execute(query.order_by(c.seq))])
        text = trace.request.content.text if self._is_post else _text(replies)
        is_whole = all(reply.stop_reason in ("stop", "toolUse") for reply in replies)
        self._answer = {
            "outcome": trace.ending.outcome,
            "text": self._redact(text) if is_whole else self._redact.growing(text),
            "is_cut_off": bool(replies) and replies[-1].stop_reason == "length",
            "notice": self._redact(" ".join([*self._fallback(), *trace.notices])),
            "model": trace.asked.id if trace.asked else trace.agent.plan.name,
            "input_tokens": sum(reply.usage.total - reply.usage.output for reply in replies),
            "output_tokens": sum(reply.usage.output for reply in replies),
        }
        records = self._site.records
        if records.has_any(db, self._session) or not trace.request.message_id:  # else it was deleted
            records.insert(db, self._session, Record("answer", self._id, self._answer))
        if self._session.is_one_off:
            records.delete_question(db, self._session)

    def done(self) -> None:
        if self._is_post and self._session in self._site.streamed:  # the reply that is under way goes on
            is_ok = self._answer["outcome"] == "answered"
            self._publish({"type": "cron_result", "success": is_ok, "output": self._answer["text"]})
        else:
            self._site.streamed.pop(self._session, None)
            self._publish({"type": "ended", "answer": self._answer})

    def _fallback(self) -> list[str]:
        """What a turn that did not finish was to pass on, such as a task's result."""
        text = self._trace.request.options.fallback
        return [text] if text and self._trace.ending.outcome != "answered" else []

    def _stream(self, text: str) -> None:
        sent = self._site.streamed.get(self._session, "")
        if len(text) > len(sent) and text.startswith(sent):
            self._site.streamed[self._session] = text
            self._publish({"type": "chunk", "content": text[len(sent) :]})

    def _announce(self, call: ToolCall) -> None:
        if call.id not in self._announced:
            self._announced.add(call.id)
            arguments = masked(call.parse_partial(), self._redact)
            self._publish({"type": "tool_call", "id": call.id, "name": call.name, "args": arguments})

    def _publish(self, frame: Json) -> None:
        self._site.feeds.publish(self._session, frame | {"question": self._id})


def _replies(messages: Sequence[object]) -> list[AssistantMessage]:
    return [one for one in messages if isinstance(one, AssistantMessage) and not one.failure]


def _text(replies: Sequence[AssistantMessage]) -> str:
    return "\n\n".join(reply.text for reply in replies if reply.text.strip())
