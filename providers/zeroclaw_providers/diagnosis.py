"""Reads a server's complaint, in any vendor's shape, and says what kind of failure it is."""

import json
import math
import re
import textwrap
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from http.client import responses
from typing import Any

from .errors import FailureKind, ProviderError

MAX_MESSAGE_CHARS = 300


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_OVERFLOW = _any_of(
    "exceeds the available context size|exceed_context_size",  # llama.cpp
    "input length exceeds the context length",  # Ollama
    "prompt is too long|exceed context limit|request_too_large",  # Anthropic
    "exceeds the context window|context_length_exceeded",  # OpenAI
    "input token count.{0,40}exceeds the maximum",  # Gemini
    "maximum context length",  # OpenRouter, Mistral, vLLM
    "maximum prompt length",  # xAI
    "reduce the length of the messages",  # Groq
    "greater than the context length",  # LM Studio
    "exceeded model token limit",  # Kimi
    "context window exceeds limit",  # MiniMax
)
# These come as 429s, but no wait ends them.
_OUT_OF_CREDIT = _any_of("insufficient[_ ](quota|balance)", "enforced_spend_limit_reached", "billing_")
# Local servers report these as 500s.
_BAD_IMAGE = _any_of(
    "image input is not supported", "failed to (load|process|decode) image", "image: unknown format"
)
_POLICY = _any_of("content_(filter|policy)", "invalid_prompt", "_policy_violation", r'"\w+_policy"')
# An error inside a stream has no status of its own, only a name.
_RATE_LIMIT = _any_of("rate[_ ]limit", "resource_exhausted")
_LASTING = _any_of("invalid_", "authentication_", "permission_", "not_found")
_WAIT_IN_BODY = re.compile(r'"retryDelay": "([\d.]+)(s)"|try again in ([\d.]+) ?(ms|s)', re.IGNORECASE)

_ADVICE = {401: "check `api_key`", 404: "check `model` and `uri`"}


def http_error(status: int, headers: Mapping[str, str], body: bytes, now: float) -> ProviderError:
    """The failure behind a status other than 2xx. `now` is the Unix time."""
    text = body.decode("utf-8-sig", "replace")
    try:
        report = json.loads(text)
    except (ValueError, RecursionError):
        report = "" if text.lstrip().startswith(("<", "{")) else text  # a web page, or JSON cut short
    said = _message(report)
    advice = "set `uri` to the address it redirects to" if 300 <= status < 400 else _ADVICE.get(status)
    message = f"{said or responses.get(status, 'the server failed')} (HTTP {status}"
    message += f"; {advice})" if advice else ")"
    details = json.dumps(report)
    # Cerebras reports an overflow as a 400 with no body.
    kind = "too_long" if status == 400 and not text.strip() else _kind(details, status)
    wait = _retry_after(headers, now)
    return ProviderError(kind, message, _wait_in(details) if wait is None else wait, status)


def stream_error(report: Any) -> ProviderError:
    """The failure behind an error that came after HTTP 200."""
    code = report.get("code") if isinstance(report, dict) else None
    status = int(str(code)) if re.fullmatch(r"[45]\d\d", str(code)) else None
    details = json.dumps(report)
    message = _message(report) or "the server reported an error"
    return ProviderError(_kind(details, status), message, _wait_in(details), status)


def _kind(details: str, status: int | None) -> FailureKind:
    if _OUT_OF_CREDIT.search(details) or _BAD_IMAGE.search(details):
        return "fatal"
    if status == 429:
        return "wait"
    if status == 413 or _OVERFLOW.search(details):
        return "too_long"
    if _POLICY.search(details):
        return "refused"
    if status is not None:
        return "retry" if status in (408, 409, 425) or (status >= 500 and status != 501) else "fatal"
    if _RATE_LIMIT.search(details):
        return "wait"
    return "fatal" if _LASTING.search(details) else "retry"


def _message(report: Any) -> str:
    if isinstance(report, list) and report:
        return _message(report[0])
    if isinstance(report, dict):
        keys = ("error", "message", "detail", "msg")
        return next(filter(None, (_message(report.get(key)) for key in keys)), "")
    if not isinstance(report, str):
        return ""
    words = re.split(r"(?i)<!doctype|<html", report)[0]
    # Cut between words only: half of an echoed secret could no longer be recognised and masked.
    return textwrap.shorten(
        words, MAX_MESSAGE_CHARS, placeholder="…", break_long_words=False, break_on_hyphens=False
    )


def _retry_after(headers: Mapping[str, str], now: float) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit):
                return max(seconds, 0)
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(headers.get("retry-after", "")):
            return max(mktime_tz(date) - now, 0)
    return None


def _wait_in(details: str) -> float | None:
    with suppress(ValueError):
        if found := _WAIT_IN_BODY.search(details):
            number, unit = filter(None, found.groups())
            return float(number) / (1000 if unit == "ms" else 1)
    return None
