"""An `Answer`, spelled in each of the five protocols.

A speller takes the answer and a serial number, and gives a `Spelling`.
"""

import asyncio
import json
import re
from dataclasses import dataclass, field

SIGNATURE = "c2ltLXNpZ25hdHVyZQ=="


@dataclass
class Answer:
    """What the model does with one request."""

    text: str = ""
    thinking: str = ""
    calls: list = field(default_factory=list)
    """Pairs of a name and its arguments: a dict, or a string to send as it is where the protocol can."""
    status: int = 200
    error: str = ""
    """With a status, its message. Without one, an error in the stream, in place of the ending."""
    retry_after: float | str | None = None
    ending: str = "done"
    """done; length; refusal; held (open after the marker); cut or silent (closed or open, no marker)."""
    words_per_sec: float | None = None
    pauses: dict = field(default_factory=dict)
    """A word of the text, and a function. After that word, the stream waits until the function gives true."""
    gate: asyncio.Event | None = None
    """Waited for after the text and the calls, before the ending."""
    input_tokens: int = 10
    raw: list | None = None
    """The exact chunks of the body, as bytes, in place of all that would be spelled."""

    @property
    def output_tokens(self):
        return len(words(self.thinking)) + len(words(self.text)) + len(self.calls)


@dataclass
class Spelling:
    frames: list
    """Pairs of a frame and the word of the reply's text that it carries, if any."""
    ending: str
    error: str
    whole: dict


def words(text):
    return re.findall(r"\s*\S+|\s+", text)


def as_json(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def slices(arguments):
    return re.findall(r"(?s).{1,12}", as_json(arguments))


def sse(*bodies):
    """Events, named after their `type` if they have one."""
    return "".join(
        (f"event: {body['type']}\n" if "type" in body else "") + f"data: {json.dumps(body)}\n\n"
        for body in bodies
    )


def chat(answer, serial):
    def delta(**fields):
        return sse({"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": fields}]})

    frames = [(delta(role="assistant", content=None), "")]
    frames += [(delta(reasoning_content=word), "") for word in words(answer.thinking)]
    frames += [(delta(content=word), word) for word in words(answer.text)]
    calls = []
    for index, (name, arguments) in enumerate(answer.calls):
        call = {"id": f"call_{serial}_{index}", "type": "function"}
        calls.append(call | {"function": {"name": name, "arguments": as_json(arguments)}})
        parts = [call | {"function": {"name": name}}] + [
            {"function": {"arguments": s}} for s in slices(arguments)
        ]
        frames += [(delta(tool_calls=[part | {"index": index}]), "") for part in parts]
    usual = "tool_calls" if calls else "stop"
    reason = {"length": "length", "refusal": "content_filter"}.get(answer.ending, usual)
    usage = {"prompt_tokens": answer.input_tokens, "completion_tokens": answer.output_tokens}
    message = {"content": answer.text, "reasoning_content": answer.thinking, "tool_calls": calls}
    return Spelling(
        frames,
        sse({"choices": [{"delta": {}, "finish_reason": reason}]}, {"choices": [], "usage": usage})
        + "data: [DONE]\n\n",
        sse({"error": {"type": "server_error", "message": answer.error}}),
        {"choices": [{"message": message, "finish_reason": reason}], "usage": usage},
    )


def anthropic(answer, serial):
    usage = {"input_tokens": answer.input_tokens, "output_tokens": 0}
    frames = [(sse({"type": "message_start", "message": {"content": [], "usage": usage}}), "")]
    content = []

    def block(start, whole, deltas):
        at = {"index": len(content)}
        frames.append((sse({"type": "content_block_start", "content_block": start, **at}), ""))
        frames.extend(
            (sse({"type": "content_block_delta", "delta": d, **at}), d.get("text", "")) for d in deltas
        )
        frames.append((sse({"type": "content_block_stop", **at}), ""))
        content.append(start | whole)

    if answer.thinking:
        deltas = [{"type": "thinking_delta", "thinking": word} for word in words(answer.thinking)]
        deltas += [{"type": "signature_delta", "signature": SIGNATURE}]
        block(
            {"type": "thinking", "thinking": ""},
            {"thinking": answer.thinking, "signature": SIGNATURE},
            deltas,
        )
    if answer.text:
        deltas = [{"type": "text_delta", "text": word} for word in words(answer.text)]
        block({"type": "text", "text": ""}, {"text": answer.text}, deltas)
    for index, (name, arguments) in enumerate(answer.calls):
        start = {"type": "tool_use", "id": f"toolu_{serial}_{index}", "name": name, "input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in slices(arguments)]
        block(start, {"input": arguments}, deltas)
    usual = "tool_use" if answer.calls else "end_turn"
    stop = {"stop_reason": {"length": "max_tokens", "refusal": "refusal"}.get(answer.ending, usual)}
    spent = {"output_tokens": answer.output_tokens}
    return Spelling(
        frames,
        sse({"type": "message_delta", "delta": stop, "usage": spent}, {"type": "message_stop"}),
        sse({"type": "error", "error": {"type": "overloaded_error", "message": answer.error}}),
        {"type": "message", "content": content, "usage": usage | spent, **stop},
    )


def responses(answer, serial):
    frames = [(sse({"type": "response.created", "response": {"status": "in_progress"}}), "")]
    output = []

    def item(start, whole, kind, deltas):
        at = {"output_index": len(output)}
        frames.append((sse({"type": "response.output_item.added", "item": start, **at}), ""))
        for delta in deltas:
            event = {"type": f"response.{kind}.delta", "item_id": start["id"], "delta": delta, **at}
            frames.append((sse(event), delta if kind == "output_text" else ""))
        output.append(start | whole)
        frames.append((sse({"type": "response.output_item.done", "item": output[-1], **at}), ""))

    if answer.thinking:
        whole = {
            "summary": [{"type": "summary_text", "text": answer.thinking}],
            "encrypted_content": SIGNATURE,
        }
        item(
            {"type": "reasoning", "id": f"rs_{serial}"},
            whole,
            "reasoning_summary_text",
            words(answer.thinking),
        )
    if answer.text:
        whole = {"role": "assistant", "content": [{"type": "output_text", "text": answer.text}]}
        item({"type": "message", "id": f"msg_{serial}"}, whole, "output_text", words(answer.text))
    for index, (name, arguments) in enumerate(answer.calls):
        tag = f"{serial}_{index}"
        start = {"type": "function_call", "id": f"fc_{tag}", "call_id": f"call_{tag}", "name": name}
        item(start, {"arguments": as_json(arguments)}, "function_call_arguments", slices(arguments))
    reason = {"length": "max_output_tokens", "refusal": "content_filter"}.get(answer.ending)
    response = {
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "error": None,
        "output": output,
        "usage": {"input_tokens": answer.input_tokens, "output_tokens": answer.output_tokens},
    }
    failed = {"status": "failed", "error": {"code": "server_error", "message": answer.error}}
    return Spelling(
        frames,
        sse({"type": f"response.{response['status']}", "response": response}),
        sse({"type": "response.failed", "response": failed}),
        response,
    )


def gemini(answer, serial):
    def response(parts, **more):
        return {"candidates": [{"content": {"role": "model", "parts": parts}, **more}]}

    parts = [{"text": word, "thought": True} for word in words(answer.thinking)]
    parts += [{"text": word} for word in words(answer.text)]
    for index, (name, arguments) in enumerate(answer.calls):
        signed = {} if index else {"thoughtSignature": SIGNATURE}
        parts.append({"functionCall": {"name": name, "args": arguments}, **signed})
    reason = {"length": "MAX_TOKENS", "refusal": "SAFETY"}.get(answer.ending, "STOP")
    counts = {"promptTokenCount": answer.input_tokens, "candidatesTokenCount": answer.output_tokens}
    return Spelling(
        [(sse(response([part])), "" if "thought" in part else part.get("text", "")) for part in parts],
        sse(response([], finishReason=reason) | {"usageMetadata": counts}),
        sse({"error": {"code": 503, "status": "UNAVAILABLE", "message": answer.error}}),
        response(parts, finishReason=reason) | {"usageMetadata": counts},
    )


def ollama(answer, serial):
    """Ollama has no way to refuse, so that ending is an ordinary stop."""

    def line(**message):
        return json.dumps({"message": {"role": "assistant", "content": "", **message}, "done": False}) + "\n"

    calls = [{"function": {"name": name, "arguments": arguments}} for name, arguments in answer.calls]
    frames = [(line(thinking=word), "") for word in words(answer.thinking)]
    frames += [(line(content=word), word) for word in words(answer.text)]
    frames += [(line(tool_calls=[call]), "") for call in calls]
    last = {
        "done": True,
        "done_reason": "length" if answer.ending == "length" else "stop",
        "prompt_eval_count": answer.input_tokens,
        "eval_count": answer.output_tokens,
    }
    return Spelling(
        frames,
        json.dumps(last | {"message": {"role": "assistant", "content": ""}}) + "\n",
        json.dumps({"error": answer.error}) + "\n",
        last | {"message": {"content": answer.text, "thinking": answer.thinking, "tool_calls": calls}},
    )
