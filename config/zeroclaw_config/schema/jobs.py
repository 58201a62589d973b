"""Tables about turns that no message starts: scheduled jobs and webhooks."""

from datetime import datetime
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, PositiveInt, SecretStr

from .base import Fallback, Table

MAX_INTERVAL_SECS = 10 * 366 * 86400
WINTER_ZONES = {"EST": "America/New_York", "MST": "America/Denver"}
"""As IANA zones these have no summer time, but whoever types one means the clock that has."""


def check_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError("must be an IANA time zone, such as Europe/Berlin") from None
    return WINTER_ZONES.get(name, name)


ZoneName = Annotated[str, AfterValidator(check_zone)]


class ScheduleConfig(Table):
    """`[cron.<alias>.schedule]`: when the job runs."""

    kind: Literal["cron", "every", "at"] = "cron"
    """Which of `expr`, `every_ms` and `at` counts."""
    expr: str | None = None
    """As in a crontab, or `@daily` and the like. With six fields, seconds come first, Sunday is 1, and a day
    and a weekday cannot both be named."""
    every_ms: int | None = Field(None, ge=1000, le=MAX_INTERVAL_SECS * 1000)
    """Counted from when the daemon first saw the job."""
    at: datetime | None = None
    """Such as `2030-01-31T09:00:00Z`. A past time never runs."""
    tz: ZoneName | None = None
    """Unset, the agent's `timezone`."""


class DeliveryConfig(Table):
    """`[cron.<alias>.delivery]`: where the result goes."""

    mode: Literal["none", "announce"] = "none"
    """`announce` posts the result."""
    channel: str | None = None
    """The bot that posts."""
    to: str | None = None
    """The chat's id."""
    thread_id: str | None = None
    """A thread or topic there."""


class CronJobConfig(Table):
    """`[cron.<alias>]`: a job. It is run by the agent whose `cron_jobs` lists it."""

    IF_FAULTY = Fallback("disable", "Until then, the job is off")

    enabled: bool = True
    """Whether it runs."""
    name: str | None = None
    """What lists and notices call it."""
    job_type: Literal["shell", "agent"] = "shell"
    """Whether it runs `command` or answers `prompt`."""
    command: str | None = None
    """Must pass the risk profile. Any output is posted."""
    prompt: str | None = None
    """What the model is asked."""
    model: str | None = None
    """A model's id or a provider. Unset, the agent's."""
    allowed_tools: tuple[str, ...] | None = None
    """If set, the only tools offered."""
    session_target: Literal["isolated", "main"] = "isolated"
    """`main` shows the model the chat's conversation."""
    schedule: ScheduleConfig = Field(default_factory=ScheduleConfig)
    """When it runs."""
    delivery: DeliveryConfig = Field(default_factory=DeliveryConfig)
    """Where the result goes."""


class SchedulerConfig(Table):
    """`[scheduler]`."""

    IF_FAULTY = Fallback("default", "Until then, its default holds")

    enabled: bool = True
    """Whether there are jobs, apart from the heartbeat and webhooks."""
    catch_up_on_startup: bool = True
    """When false, an overdue repeating job waits for its next time."""
    max_concurrent: PositiveInt = 4
    """Commands, and prompts without a chat, that run at once."""
    max_run_history: PositiveInt = 50
    """Runs kept on record for each job."""
    max_jobs_per_user: PositiveInt = 50
    """On one bot."""
    min_interval_secs: PositiveInt = 60
    """Between runs of a job made in a chat."""


class HeartbeatConfig(Table):
    """`[heartbeat]`: a job that works through the tasks in the workspace's `HEARTBEAT.md`."""

    IF_FAULTY = Fallback("disable", "Until then, the heartbeat is off")

    enabled: bool = False
    """Whether it runs."""
    agent: str | None = None
    """Unset, the default agent."""
    interval_minutes: int = Field(30, ge=1, le=MAX_INTERVAL_SECS // 60)
    """Between runs."""
    message: str | None = None
    """The prompt when `HEARTBEAT.md` lists nothing."""
    target: str | None = None
    """The bot that posts. Unset, nothing is posted."""
    to: str | None = None
    """The chat's id."""
    load_session_context: bool = False
    """Show the model the chat's conversation."""


class WebhookConfig(Table):
    """`[webhooks.<name>]`: served at `POST /webhooks/<name>` on the gateway."""

    secret: SecretStr
    """At least 16 characters."""
    channel: str
    """The bot that posts."""
    to: str
    """The chat's id."""
    thread_id: str | None = None
    """A thread or topic there."""
    prompt: str = "Say briefly what happened, and whether anybody needs to act."
    """What the model is asked."""
    deliver_only: bool = False
    """Ask no model. Post a JSON body's `text`, `message` or `content`, or else the whole body."""
    allowed_tools: tuple[str, ...] = ()
    """The only tools offered."""
    rate_limit_per_minute: PositiveInt = 60
    """For each daemon."""
