"""What goes into the kill gate, and what comes out."""

from collections.abc import Callable
from decimal import Decimal
from typing import NamedTuple

from msgspec import Struct

from killgate.core import governed_env
from killgate.core.errors import KillgateError
from killgate.core.home import MAIN, checked_scope
from killgate.engine.council.external import Answers
from killgate.engine.records.actions import Action
from killgate.engine.records.decisions import Purpose, Status
from killgate.engine.records.votes import Reason, Vote, explanation
from killgate.lever.processes import Process


class Input(NamedTuple):
    """What a command will read on stdin, as far as it could be looked at."""

    start: bytes = b""
    digest: str = ""  # of all of it, unless it is still open
    size: int = 0
    is_open: bool = False  # more may come


class Request(Struct, frozen=True):
    """An action that someone asks to take, with all that the gate needs to know of the asker."""

    action: Action
    votes: Answers = ()  # handed in for the external seats
    cycle: int | None = None  # None: it is a cycle of its own
    runner: Process | None = None  # who will start it, and owes an outcome
    session: int | None = None  # a shell's session, whose one open cycle it joins if it names none
    purpose: Purpose = "action"
    recused: tuple[str, ...] = ()  # seats that do not vote on their own restart
    when_council_down: bool = False  # a repair that may run if seats are only unavailable
    awaited: str | None = None  # the escalation that the caller has been waiting on
    shell_line: str = ""  # what it runs, if that is not the action's own command
    read_input: Callable[[], Input | None] = lambda: None  # what that would find on stdin
    payload_has_changed: Callable[[], bool] = lambda: False  # asked just before the start
    scripts_changed_at: float = 0.0  # filled in by the gate: when a script of its last changed


class Decision(Struct, frozen=True):
    """The gate's answer. Only the status `authorized` lets the action run."""

    status: Status
    scope: str
    cycle: int | None  # None only if it was paused and the ledger could not say so
    reasons: tuple[Reason, ...] = ()
    escalation: str | None = None
    note: str = ""
    policy: str | None = None
    votes: tuple[Vote, ...] = ()
    cost_usd: Decimal | None = None
    proposal: int | None = None

    def __str__(self) -> str:
        return f"{self.status}: {explanation(self.reasons, self.note)}".removesuffix(": ")


def chosen_scope(named: str | None, default: str = MAIN) -> str:
    """The scope to work in. A governed process keeps the one that it inherited."""
    parent = governed_env.inherited()
    kept = parent.scope if parent else None
    if kept and named not in (None, kept):
        raise KillgateError(f"This process is governed in scope {kept}, and cannot act in {named}.")
    return checked_scope(kept or (default if named is None else named))
