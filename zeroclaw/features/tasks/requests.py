"""The request that starts a task, and the one that brings its result to the chat. Pure."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from zeroclaw_channels import Place
from zeroclaw_providers import AssistantMessage, ToolResult

from ...agent.run import Ending
from ...core.conversation import Body
from ...core.parts import Citation, MessagePart, Source, UserInput
from ...core.request import TASK, Content, Parent, Trigger, TurnOptions, TurnRequest
from ...core.text import clipped, digest
from ...tools.contract import ToolContext

SPAWN = "spawn_subagent"
RESULT = "task_result"
MAX_RESULT_CHARS = 50_000
MAX_FINDINGS_CHARS = 3000
"""Of what an unfinished task has written, and of its last tool's result."""

_BRIEF = (
    "You are a sub-agent. The assistant of this chat wrote the task below, and the user did not. "
    "Your last message goes to that assistant, so make it the whole result. Note your findings as you go."
)
_TELL = (
    "A task that you started in the background has ended. Tell the user its result, which they have not seen."
)
_TOLD = "A task that you started in the background ended early. The user was shown the following."


def task_request(
    prompt: str,
    context: ToolContext,
    parent: TurnRequest,
    turn: Sequence[Body],
    options: TurnOptions,
    waits: bool,
) -> TurnRequest:
    """It is the same after a restart. `turn` holds the parent's messages so far."""
    caller = context.caller
    assert caller.place
    lane = f"{lane_prefix(context.turn)}{digest(context.key)[:12]}"
    origin = Trigger(
        TASK,
        lane,
        parent_chat=caller.parent_chat,
        is_public_thread=caller.is_public_thread,
        parent=Parent(context.turn, context.conversation, caller.place.lane, waits),
    )
    asked = [part for body in turn if isinstance(body, UserInput) for part in body.parts]
    message_ids = parent.source_ids | {part.source.message_id for part in asked if part.kind == "own"}
    forwarded = (author for part in asked if part.kind == "forwarded" for author in part.source.authors)
    delegated = MessagePart(
        "delegated", prompt, tools=(lane,), citations=tuple(map(Citation.of_author, forwarded))
    )
    content = Content(prompt, parts=_parts(_BRIEF, delegated, message_ids))
    place = replace(caller.place, lane=lane)
    return TurnRequest(origin, place, caller.sender, content, options=options, zone=caller.zone)


def lane_prefix(turn: str) -> str:
    """How the lanes of a turn's tasks begin."""
    return f"{TASK}.{turn}."


def parent_turn(place: Place) -> str:
    """The id of the turn that started the task in this place."""
    return (place.lane or "").split(".")[1]


def result_request(
    task: TurnRequest, title: str, ending: Ending, messages: Sequence[Body], cited: Sequence[Citation]
) -> TurnRequest:
    """What an unfinished task has found is posted as it is: the model or a budget may be what failed."""
    assert isinstance(task.origin, Trigger) and task.parent
    answer = answer_in(messages) if ending.outcome == "answered" else None
    options = TurnOptions(agent=task.options.agent, is_unattended=task.options.is_unattended)
    if answer is not None:
        note = _TELL
        text = f'The task "{title}" has this result:\n\n{answer}'
        options = replace(options, fallback=text)
    else:
        note = _TOLD
        if task.place.group:  # a tool's result may come from the asker's own account
            messages = [one for one in messages if not isinstance(one, ToolResult)]
        text = f'The task "{title}" did not finish. {findings_in(messages)}'.strip()
        options = replace(options, verbatim=True)
    result = MessagePart("result", text, tools=(task.origin.key,), citations=tuple(cited))
    return replace(
        task,
        origin=replace(task.origin, source=RESULT, parent=None),
        place=replace(task.place, lane=task.parent.lane),
        content=Content(text, parts=_parts(note, result, task.source_ids)),
        options=options,
    )


def answer_in(messages: Sequence[Body]) -> str | None:
    """None unless the model has had its last word."""
    last = messages[-1] if messages else None
    if isinstance(last, AssistantMessage) and last.stop_reason == "stop" and not (last.calls or last.paused):
        return clipped(last.text, MAX_RESULT_CHARS)
    return None


def findings_in(messages: Sequence[Body]) -> str:
    """What an unfinished task has written, or else the last thing that a tool told it."""
    written = "\n\n".join(
        one.text for one in messages if isinstance(one, AssistantMessage) and one.text.strip()
    )
    if written:
        return f"So far it had written:\n\n{written[-MAX_FINDINGS_CHARS:]}"
    for result in reversed(messages):
        if isinstance(result, ToolResult) and not result.is_error:
            return f"Its last result, from {result.name}:\n\n{clipped(result.text, MAX_FINDINGS_CHARS)}"
    return ""


def _parts(note: str, written: MessagePart, message_ids: Collection[str]) -> tuple[MessagePart, ...]:
    """They name each message that led to the task, so that deleting any of those erases them."""
    first, *others = (Source(message_id=id) for id in sorted(message_ids) or [""])
    return (
        MessagePart("note", note),
        replace(written, source=first),
        *(MessagePart(written.kind, source=source) for source in others),
    )
