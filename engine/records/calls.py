"""The record of each call, under its agent, and of what agents spend on their own models.

Each record carries its agent's totals so far. So the list of agents takes one look-up for each of
them, and an agent's timeline is one range of the index on `key`.
"""

from decimal import Decimal
from typing import Any, ClassVar, Literal

from msgspec import Struct
from msgspec.structs import replace

from killgate.engine.records.decisions import Result
from killgate.engine.records.votes import known_cost
from killgate.rules.tool_call import ToolCall
from killgate.store.reader import Reader
from killgate.store.record import Body, Record
from killgate.store.writer import Writer

Then = Literal["allow", "save", "council", "ask", "deny"]
CallStatus = Literal[
    "allowed",  # by a rule, or by the door's default
    "authorized",  # by the seats or a person
    "shadow",  # it would have been stopped, and shadow mode let it run
    "waiting",
    "paused",
    "halted",
    "limited",  # past a rule's limit
    "blocked",  # by killgate's protection of itself, or because it could not be judged
    "malformed",  # or too large
]
RAN: tuple[CallStatus, ...] = ("allowed", "authorized", "shadow")
STOPPED: tuple[CallStatus, ...] = ("paused", "halted", "limited", "blocked", "malformed")


class Call(Body, frozen=True, omit_defaults=True):
    """One call that reached killgate, and what was decided about it."""

    kind: ClassVar[str] = "call"
    id: str
    at: float  # when it was made, which may be long before it is recorded
    result: CallStatus
    agent: str = ""
    folder: str = ""
    tool: str = ""
    args: dict[str, Any] = {}
    command: tuple[str, ...] = ()  # one that killgate itself was to start
    text: str = ""
    payload: str = ""
    digest: str = ""  # of the whole call. It is there only if some of the above is clipped.
    default: Then = "council"  # what its door does when no rule matches
    in_hook: bool = False
    rule: str = ""
    then: Then | None = None  # None if it never got as far as the rules
    why: str = ""
    proposal: int | None = None  # if it went before the gate, which has it whole
    escalation: str | None = None
    save: str = ""  # the id of the save that holds what it would destroy
    again: bool = False  # its caller waited and it was judged again, so it is counted already
    outcome: Result | None = None  # if it was known when this was recorded; else see CallResult
    detail: str = ""
    # The agent's totals, with this call.
    calls: int = 0
    stopped: int = 0
    held: int = 0  # of those, the newest that met a pause in the hook, and so may yet go on
    votes_usd: Decimal | None = None

    def tool_call(self) -> ToolCall:
        """Return the call as rules see it. It is only an approximation if there is a `digest`."""
        return ToolCall(self.tool, self.args, self.folder, self.command)


class CallResult(Body, frozen=True, omit_defaults=True):
    """How a call ended, if that was learnt only after the call was recorded."""

    kind: ClassVar[str] = "call_result"
    call: str
    at: float
    outcome: Result
    detail: str = ""


class JournalMark(Body, frozen=True):
    """How far each of the journal's files has been taken in, in case they outlive their writer."""

    kind: ClassVar[str] = "journal"
    offsets: dict[str, int]


class Bookmark(Struct, frozen=True, omit_defaults=True):
    """How far an agent's transcript has been read."""

    offset: int = 0
    model: str = ""  # the one in use there
    reply: str = ""  # the id of the last reply, which the transcript may state again
    reply_usd: Decimal = Decimal(0)


class Spend(Body, frozen=True, omit_defaults=True):
    """What an agent says that it has just spent on its own model."""

    kind: ClassVar[str] = "spend"
    usd: Decimal
    total_usd: Decimal  # by this agent, ever
    agent: str = ""
    model: str = ""
    tokens_in: int | None = None
    tokens_out: int | None = None
    estimated: bool = False  # worked out for it, as from a transcript: shown, and not in the budget
    bookmark: Bookmark | None = None  # for an estimate


class AgentTotals(Struct, frozen=True):
    """One agent, as its newest records have it."""

    name: str
    scope: str
    host: str
    last: Call | None  # None if it has only reported spending
    own_usd: Decimal | None  # what it has reported, if anything
    is_estimate: bool = False  # true of `own_usd`

    @property
    def cost_usd(self) -> Decimal | None:
        """Its own spending and the council's on its calls, or None if neither is known."""
        return known_cost((self.own_usd, self.last.votes_usd if self.last else None))


class _Totals(Struct, frozen=True):
    """The part of an agent's newest call that its next one builds on."""

    id: str = ""
    result: str = ""
    in_hook: bool = False
    escalation: str | None = None
    calls: int = 0
    stopped: int = 0
    held: int = 0
    votes_usd: Decimal | None = None


def key(agent: str) -> str:
    """Return the key of an agent's calls. Callers with no name share one."""
    return f"calls:{agent}"


def result_key(call_id: str) -> str:
    """Return the key of a call's result."""
    return f"result:{call_id}"


def spend_key(agent: str) -> str:
    """Return the key of an agent's own spending."""
    return f"spend:{agent}"


def record(tx: Writer, call: Call, scope: str, votes_usd: Decimal | None = None) -> None:
    """Append a call with its agent's new totals. `votes_usd` is what the council spent on it."""
    before = tx.newest(key(call.agent), _Totals) or _Totals()
    stopped, held = before.stopped, before.held
    if not call.again:
        stopped = stopped_so_far(tx, before)
        held = held if call.result == "paused" else 0
    elif held:  # the pause only delayed it
        stopped, held = stopped - 1, held - 1
    counted = replace(
        call,
        calls=before.calls if call.again else before.calls + 1,
        stopped=stopped + 1 if call.result in STOPPED else stopped,
        held=held + 1 if call.result == "paused" and call.in_hook else held,
        votes_usd=before.votes_usd if votes_usd is None else votes_usd + (before.votes_usd or 0),
    )
    tx.append(counted, scope, key=key(call.agent))


def stopped_so_far(reader: Reader, last: Call | _Totals) -> int:
    """Count an agent's stopped calls, up to and with its newest.

    Nothing reports a no at the agent's own prompt. So a call that was left to that counts as
    stopped, unless its result has come.
    """
    is_at_prompt = last.result == "waiting" and last.in_hook and not last.escalation
    if is_at_prompt and reader.last(result_key(last.id)) is None:
        return last.stopped + 1
    return last.stopped


def names(reader: Reader) -> list[str]:
    """Return the names of the agents that have made a call."""
    return reader.keys(key(""))


def agents(reader: Reader) -> list[AgentTotals]:
    """Return every agent that has made a call or reported spending, by name."""
    called, spent = reader.last_of_each(key("")), reader.last_of_each(spend_key(""))
    return [_totals(name, called.get(name), spent.get(name)) for name in sorted(called | spent)]


def agent(reader: Reader, name: str) -> AgentTotals | None:
    """Return one agent, or None if it has neither made a call nor reported spending."""
    called, spent = reader.last(key(name)), reader.last(spend_key(name))
    return _totals(name, called, spent) if called or spent else None


def timeline(
    reader: Reader, agent: str, *, before: int | None = None, limit: int = 100
) -> list[Record]:
    """Return the records of an agent's calls before a `seq`, newest first."""
    return reader.find(key=key(agent), before=before, limit=limit, newest_first=True)


def outcome_of(reader: Reader, call: Call) -> tuple[Result | None, str]:
    """Return how a call ended and any detail. One with a `proposal` has an Outcome instead."""
    ended = call if call.outcome else reader.newest(result_key(call.id), CallResult)
    return (ended.outcome, ended.detail) if ended else (None, "")


def _totals(name: str, called: Record | None, spent: Record | None) -> AgentTotals:
    newest = called or spent
    assert newest
    spending = spent.read(Spend) if spent else None
    return AgentTotals(
        name=name,
        scope=newest.scope,
        host=newest.host,
        last=called.read(Call) if called else None,
        own_usd=spending.total_usd if spending else None,
        is_estimate=spending.estimated if spending else False,
    )
