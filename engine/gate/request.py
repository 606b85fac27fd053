"""What goes into the kill gate, and what comes out."""

from collections.abc import Callable
from decimal import Decimal
from typing import NamedTuple

from msgspec import Struct

from killgate.core import agent_names, governed_env
from killgate.core.errors import KillgateError
from killgate.core.home import MAIN, checked_scope
from killgate.engine.council.external import Answers
from killgate.engine.records.actions import Action
from killgate.engine.records.calls import Then
from killgate.engine.records.decisions import Purpose, Status
from killgate.engine.records.votes import Reason, Vote, explanation
from killgate.lever.processes import Process
from killgate.rules.rulebook import RuleMatch
from killgate.rules.tool_call import ToolCall

# Stored rulings are recognised by these words, so they must not change.
AT_OWN_PROMPT = "the person at the agent's keyboard is asked, in its own prompt"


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
    waits: bool = False  # the caller stays for a person's answer, and will not try again
    shell_line: str = ""  # what it runs, if that is not the action's own command
    read_input: Callable[[], Input | None] = lambda: None  # what that would find on stdin
    payload_has_changed: Callable[[], bool] = lambda: False  # asked just before the start
    is_cancelled: Callable[[], bool] | None = None  # if it says so, the vote is stopped
    scripts_changed_at: float = 0.0  # filled in by the gate: when its scripts last changed
    default: Then = "council"  # what the door does with a call that no rule matches
    hook_call: ToolCall | None = None  # from the hook, whose action only quotes the call
    built_in: tuple[RuleMatch, ...] = ()  # the built-in rules that match it there
    counts_towards_runaway: bool = True  # false if many callers share the agent's name
    context: object = None  # the caller's conversation, or a function that gives it, for the seats
    call_id: str = ""  # by which the hook will report its result
    save: str = ""  # the id of the save that the hook makes if it may run
    is_recorded: bool = False  # the hook has held it, and it has a record from before that
    may_use_own_prompt: bool = False  # the agent can ask its user, in place of the inbox

    @property
    def in_hook(self) -> bool:
        """Whether a coding agent's hook is asking."""
        return self.hook_call is not None

    def tool_call(self) -> ToolCall:
        """Return the call as rules see it."""
        action = self.action
        return self.hook_call or ToolCall(action.tool, action.args, action.folder, action.command)


class Decision(Struct, frozen=True):
    """The gate's answer. The action starts only if `may_run` is true."""

    status: Status
    scope: str
    cycle: int | None  # None if a rule allowed it, or if it was paused with the ledger out of reach
    reasons: tuple[Reason, ...] = ()
    escalation: str | None = None
    note: str = ""
    policy: str | None = None
    votes: tuple[Vote, ...] = ()
    cost_usd: Decimal | None = None
    proposal: int | None = None
    rule: str = ""  # the one that matched, if any
    call: str | None = None  # the id of its call's record
    retry_after: float | None = None  # past a rule's limit: the seconds until there is room

    @property
    def may_run(self) -> bool:
        """Whether it is authorised, or shadow mode lets it run all the same."""
        return self.status in ("authorized", "shadow")

    @property
    def is_at_own_prompt(self) -> bool:
        """Whether the question is left to the agent, which will put it to its user."""
        return self.status == "waiting" and self.note.startswith(AT_OWN_PROMPT)

    def __str__(self) -> str:
        return f"{self.status}: {explanation(self.reasons, self.note)}".removesuffix(": ")


def chosen_scope(named: str | None, default: str = MAIN) -> str:
    """The scope to work in. A governed process keeps the one that it inherited."""
    parent = governed_env.inherited()
    kept = parent.scope if parent else None
    if kept and named not in (None, kept):
        raise KillgateError(f"This process is governed in scope {kept}, and cannot act in {named}.")
    scope = checked_scope(kept or (default if named is None else named))
    if agent_names.agent_of(scope):
        raise KillgateError(f"The scope {scope} is kept for pausing an agent. Pick another.")
    return scope
