"""Masks a job's command for the audit's output, which also hides the value of every variable."""

from functools import lru_cache

from killgate.audit.model import UNKNOWN, ScheduledJob
from killgate.core.masking import Masker
from killgate.core.secret_values import suggests_a_secret


def masked(text: str, job: ScheduledJob) -> str:
    """A job's command, or a sentence that may quote it, without its secrets."""
    return _masker(tuple(job.environment.items()))(text.replace(UNKNOWN, "…"))


def masked_words(argv: list[str], job: ScheduledJob) -> list[str]:
    """A job's arguments without their secrets, still as the same number of words."""
    words = [word.replace(UNKNOWN, "…") for word in argv]
    return _masker(tuple(job.environment.items())).words(words)


@lru_cache(maxsize=64)  # the jobs of one crontab share their variables
def _masker(variables: tuple[tuple[str, str], ...]) -> Masker:
    secrets = {name: value for name, value in variables if suggests_a_secret(name)}
    not_paths = {name: value for name, value in secrets.items() if not value.startswith("/")}
    return Masker(not_paths, every_variable=True)
