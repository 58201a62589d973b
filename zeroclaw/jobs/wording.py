"""Jobs in words, for the people who made them."""

from .job import JobStatus
from .zones import in_words


def describe(status: JobStatus) -> str:
    """Such as `every day, next on Monday 2030-01-07 09:00 (Europe/Berlin)`."""
    job = status.job
    if status.next_at is None:
        return f"paused, because {status.paused}" if status.paused else "finished"
    when = in_words(status.next_at, job.zone)
    return f"{job.schedule}, next on {when}" if job.repeats else f"once, on {when}"
