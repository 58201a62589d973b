"""`zeroclaw audit`. It only reads, so it works beside a running daemon."""

import json
import re
import time
from collections.abc import Iterator
from dataclasses import fields
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from zeroclaw_channels.inbound import Thumb

from ..core.ids import PersonId, short_id
from ..core.redact import Redactor
from ..core.text import printable
from ..core.timestamps import timestamp
from ..features.audit.values import (
    KEEP_DAYS,
    CallRecord,
    Outcome,
    TurnFilter,
    TurnRecord,
    TurnReport,
    id_prefix,
)
from .parameters import PERSON

if TYPE_CHECKING:
    from ..store import Store

USUAL_COUNT = 50
_PLAIN_FIELDS = [field.name for field in fields(TurnRecord) if field.name != "place"]
_UNIT_SECS = {"m": 60, "h": 3600, "d": 86_400}


def _moment(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if ago := re.fullmatch(r"(\d{1,9}) ?([mhd])", text.strip()):
        return time.time() - int(ago[1]) * _UNIT_SECS[ago[2]]
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise click.BadParameter(
            "Give an age such as 30m, 2h or 7d, or a time such as 2026-03-01T14:00."
        ) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


@click.command()
@click.argument("id", required=False)
@click.option("--person", type=PERSON, help="Only this person's turns.")
@click.option("--since", metavar="TIME", callback=_moment, help="An age such as 2h or 7d, or a time in UTC.")
@click.option("--until", metavar="TIME", callback=_moment, help="Like --since.")
@click.option("--outcome", type=click.Choice(["answered", "stopped", "failed"]), help="How the turn ended.")
@click.option("--feedback", type=click.Choice(["up", "down"]), help="Answers with only 👍, or with any 👎.")
@click.option(
    "--limit", type=click.IntRange(1), help=f"The newest so many. Default: {USUAL_COUNT}; in JSON, all."
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
@click.pass_obj
def audit(
    directory: Path,
    id: str | None,
    person: PersonId | None,
    since: float | None,
    until: float | None,
    outcome: Outcome | None,
    feedback: Thumb | None,
    limit: int | None,
    as_json: bool,
) -> None:
    """Show the record of turns and their tool calls, oldest first. ID is the one in a failure's notice."""
    from ..features.audit.records import AuditRecords
    from .database import with_store
    from .settings import load_settings

    wanted = TurnFilter(
        id_prefix(id) if id else None,
        person,
        since=since,
        until=until,
        outcome=outcome,
        feedback=feedback,
        with_tasks=True,
    )
    most = limit or (None if as_json else USUAL_COUNT)
    settings = load_settings(directory)
    redact = Redactor(settings.secrets)  # a record may be older than a secret's place in the config

    def text_of(report: TurnReport) -> str:
        return json.dumps(_fields(report, redact)) if as_json else redact("\n".join(_lines(report)))

    async def show(store: "Store") -> int:
        count = 0
        async for page in AuditRecords(store.database).pages(wanted, most):
            click.echo("\n".join(map(text_of, page)))
            count += len(page)
        return count

    count = with_store(settings, show)
    if id and not count:
        raise click.ClickException(
            f"No turn with the id {printable(id)} was found. Records are kept for {KEEP_DAYS} days."
        )
    if not count:
        click.echo("No turn was found.", err=True)
    elif count == most and not limit:
        click.echo(f"These are the newest {most}. --limit shows more.", err=True)


def headline(turn: TurnRecord) -> str:
    who = f"{turn.person} ({turn.name})" if turn.name else turn.person
    return f"{timestamp(turn.at)}  {short_id(turn.id)}  {turn.result}  {who}, {turn.where}"


def _lines(report: TurnReport) -> Iterator[str]:
    from ..features.usage.values import dollars

    turn = report.turn
    origin = f"a task of {short_id(turn.parent)}" if turn.parent else f"by {turn.trigger}"
    facts = [origin, f"took {turn.secs:.1f} s"]
    if turn.first_word_secs is not None:
        facts.append(f"first word after {turn.first_word_secs:.1f} s")
    if turn.model:
        cost = "cost unknown" if report.usd is None else dollars(report.usd)
        facts += [turn.model, f"{report.input_tokens:,} tokens in and {report.output_tokens:,} out", cost]
    if report.thumbs:
        facts.append(report.thumbs)
    yield headline(turn)
    yield f"    {', '.join(facts)}"
    for call in report.calls:
        yield f"    tool {call.tool} {call.arguments}: {_verdict(call)}"
    if turn.reason:
        yield f"    why: {turn.reason}"


def _verdict(call: CallRecord) -> str:
    if call.approval == "not needed":
        return call.outcome
    return f"{call.outcome} ({call.approval}{f' by {call.approver}' if call.approver else ''})"


def _fields(report: TurnReport, redact: Redactor) -> dict[str, Any]:
    turn = report.turn
    return {name: getattr(turn, name) for name in _PLAIN_FIELDS} | {
        "at": timestamp(turn.at),
        "chat": turn.place.chat,
        "thread": turn.place.thread,
        "group": turn.place.group,
        "name": redact(turn.name),
        "model": redact(turn.model),
        "reason": redact(turn.reason),
        "input_tokens": report.input_tokens,
        "output_tokens": report.output_tokens,
        "usd": report.usd,
        "feedback": report.feedback,
        "thumbs_up": report.thumbs_up,
        "thumbs_down": report.thumbs_down,
        "calls": [_call_fields(call, redact) for call in report.calls],
    }


def _call_fields(call: CallRecord, redact: Redactor) -> dict[str, Any]:
    return {
        "at": timestamp(call.at),
        "tool": redact(call.tool),
        "arguments": redact(call.arguments),
        "outcome": call.outcome,
        "approval": call.approval,
        "approver": call.approver,
    }
