"""The registry of record kinds: one row for each, with all that killgate knows about it.

To add a kind, write its `Body` class beside its relatives in this package and give it a row in
`KINDS`. The log, search, redaction and the shared ledger's permissions all follow from that row.
"""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from killgate.engine.records import (
    calls,
    cycles,
    decisions,
    directives,
    escalations,
    exams,
    floods,
    grants,
    health,
    holds,
    hosts,
    imports,
    notices,
    recoveries,
    retries,
    routines,
    scope_totals,
    summaries,
    theses,
    undoing,
    verdicts,
    votes,
    watch,
)
from killgate.engine.records.summaries import Summary, template
from killgate.lever.spool import Spooled
from killgate.store.record import Body, MemberAdded, MemberRemoved, Members, Record, Redaction
from killgate.store.redaction import PROTECTED
from killgate.store.writer import Writer

_TOTALS = "tally:{scope}"
_SETS = (
    "set:holds",
    "set:directives",
    "set:inbox",
    "set:outbox",
    "set:alarms",
    "set:benched:*",
    "set:down:*",
    "set:unreached:*",
)


class RecordKind(Struct, frozen=True):
    """One row of the registry."""

    name: str  # as the ledger's `kind` column has it
    body: type[Body] | None  # None only for the policy, whose class lives above this package
    # The keys that it may be written under. None is no key, a final * stands for any text, and
    # {scope} stands for the record's own scope.
    keys: tuple[str | None, ...]
    # Who may write it on a shared ledger. The operator may also write all that an agent may.
    writer: Literal["agent", "operator"]
    # What more the server asks of an agent's record: a name in engine/hosts/conditions.py.
    condition: str | None = None
    summary: Callable[[Record], Summary] = summaries.all_fields  # its line in the log
    # It only carries a set, a total or an index, or repeats what a record beside it says, so
    # lists leave it out unless its kind is asked for.
    bookkeeping: bool = False
    in_watch_log: bool = False  # `killgate watch` prints it
    # For a kind that the lever spools: records one entry, given the transaction and this node.
    from_spool: Callable[[Writer, str, Spooled], None] | None = None
    # For the kinds that make up the bulk of a ledger: the words that a summary can have and the
    # data does not. With them the database narrows a search. Other kinds are read one by one.
    search_words: str | None = None

    @property
    def protected(self) -> bool:
        """Whether it can never be redacted.

        The store has the list, because it is part of the ledger's format and `verify` checks it.
        """
        return self.name in PROTECTED

    def allows_key(self, key: str | None, scope: str) -> bool:
        """Whether a record of this kind, in `scope`, may be written under `key`."""
        if key is None:
            return None in self.keys
        patterns = (pattern.format(scope=scope) for pattern in self.keys if pattern)
        return any(
            key.startswith(pattern[:-1]) if pattern.endswith("*") else key == pattern
            for pattern in patterns
        )


# fmt: off
KINDS = (
    # Decisions
    RecordKind("proposal", decisions.Proposal, keys=(None, _TOTALS), writer="agent",
               condition="keeps_totals", summary=summaries.proposal, search_words="attempt"),
    RecordKind("content", decisions.Content, keys=("content:*",), writer="agent",
               bookkeeping=True),
    RecordKind("briefing", votes.Briefing, keys=(None,), writer="agent",
               bookkeeping=True),
    RecordKind("vote", votes.Vote, keys=(None, "import-halt:{scope}"), writer="agent",
               summary=summaries.vote, search_words="pass block"),
    RecordKind("ruling", decisions.Ruling, keys=(_TOTALS,), writer="agent",
               condition="keeps_totals", summary=summaries.ruling,
               search_words="says dissents is not confident enough gave no valid vote forbids it "
                            "refuses"),
    RecordKind("outcome", decisions.Outcome, keys=(_TOTALS,), writer="agent",
               condition="keeps_totals", summary=summaries.outcome, search_words=""),
    RecordKind("halt", decisions.Halt, keys=(None, "halts:{scope}", "import-halt:{scope}"),
               writer="agent", summary=summaries.halt, bookkeeping=True),
    RecordKind("finding", decisions.HaltFinding, keys=("finding:*",), writer="agent",
               summary=template("plain", "about this halt: {text}")),
    RecordKind("exam", exams.ExamResult, keys=(exams.KEY,), writer="agent",
               summary=template("plain", "exam on {source}")),
    RecordKind("retry", retries.RetryState, keys=("case:*",), writer="agent",
               condition="keeps_retry_state", bookkeeping=True),
    RecordKind("cycle_start", cycles.CycleStart, keys=(_TOTALS,), writer="agent",
               condition="keeps_totals", summary=template("quiet", "cycle started"),
               search_words="cycle started"),
    RecordKind("cycle_end", cycles.CycleEnd, keys=(_TOTALS,), writer="agent",
               condition="keeps_totals", summary=template("quiet", "cycle ended: {error}"),
               search_words="cycle ended"),
    RecordKind("tally", scope_totals.TotalsUpdate, keys=(_TOTALS,), writer="agent",
               condition="keeps_totals", bookkeeping=True),

    # Calls
    RecordKind("call", calls.Call, keys=("calls:*",), writer="agent",
               summary=summaries.call, search_words="authorised by rule outcome"),
    RecordKind("call_result", calls.CallResult, keys=("result:*",), writer="agent",
               summary=summaries.call_result, search_words="outcome"),
    RecordKind("journal", calls.JournalMark, keys=("journal:*",), writer="agent",
               bookkeeping=True),
    RecordKind("spend", calls.Spend, keys=("spend:*",), writer="agent",
               summary=summaries.spend),
    RecordKind("undo", undoing.Undo, keys=(None,), writer="agent",
               summary=template("warn", "save {save} put back by {actor}: {text}")),

    # Escalations
    RecordKind("escalation", escalations.Asked, keys=("escalation:*",), writer="agent",
               condition="next_escalation", summary=template("warn", "{id} asks: {text}")),
    RecordKind("shown", escalations.Shown, keys=("escalation:*",), writer="agent",
               condition="was_asked",
               summary=template("quiet", "{id} reached the operator: {how}")),
    RecordKind("extension", escalations.Extension, keys=("escalation:*",), writer="operator",
               summary=template("plain", "{id} extended by {actor}")),
    RecordKind("answer", escalations.Answer, keys=("escalation:*",), writer="agent",
               condition="expiry_only", summary=summaries.answer),
    RecordKind("release", escalations.Release, keys=("escalation:*",), writer="agent",
               condition="was_approved", bookkeeping=True),
    RecordKind("grant", grants.Grant, keys=("grants:*",), writer="operator",
               summary=summaries.grant),

    # Stopping and forbidding
    RecordKind("pause", holds.Pause, keys=("hold:*",), writer="agent",
               condition="new_hold", summary=summaries.pause, from_spool=holds.take_pause),
    RecordKind("resume", holds.Resume, keys=("hold:*",), writer="operator",
               summary=summaries.resume, from_spool=holds.take_resume),
    RecordKind("directive", directives.Directive, keys=("directive:*",), writer="agent",
               condition="new_directive", summary=summaries.directive),

    # Hosts
    RecordKind("host", hosts.Host, keys=("host:*",), writer="operator",
               summary=summaries.host),
    RecordKind("ack", hosts.Ack, keys=("ack:*",), writer="agent",
               summary=summaries.ack),

    # The lever's records
    RecordKind("intake", routines.Intake, keys=("intake:*",), writer="agent",
               bookkeeping=True),
    RecordKind("routine", routines.RunHistory, keys=("routine:*",), writer="agent",
               summary=summaries.routine, from_spool=routines.take_run),
    RecordKind("schedule", routines.Expected, keys=("schedule:*",), writer="agent",
               bookkeeping=True),
    # Any writer must be able to take this from the spool. It tells of a step, and allows none.
    RecordKind("job", routines.Intervention, keys=(None,), writer="agent",
               summary=summaries.intervention, from_spool=routines.take_intervention),
    RecordKind("audit", routines.AuditResult, keys=("audit:*",), writer="agent",
               summary=summaries.audit, from_spool=routines.take_audit),
    RecordKind("drill", routines.DrillResult, keys=("drill:*",), writer="agent",
               summary=summaries.drill, from_spool=routines.take_drill),

    # Theses
    RecordKind("thesis", theses.Thesis, keys=("thesis:{scope}",), writer="agent",
               condition="thesis_step", summary=summaries.thesis),
    RecordKind("observation", theses.Observation, keys=("metric:{scope}:*",), writer="agent",
               summary=template("quiet", "{metric} = {value}"), search_words=""),
    RecordKind("evidence", theses.Evidence, keys=("evidence:{scope}",), writer="agent",
               summary=summaries.evidence),
    RecordKind("gate", verdicts.Judgement, keys=(None,), writer="agent",
               summary=summaries.gate),
    RecordKind("ballot", verdicts.Ballot, keys=("ballot:*",), writer="agent",
               summary=summaries.ballot),
    RecordKind("verdict", verdicts.Verdict, keys=("verdict:*",), writer="agent",
               condition="plain_file_name", summary=template("warn", "thesis {thesis}: {why}")),
    RecordKind("publication", verdicts.Publication, keys=("publication:*",), writer="agent",
               summary=template("quiet", "publishing {file}")),
    RecordKind("published", verdicts.Receipt, keys=("publication:*",), writer="agent",
               summary=summaries.published),

    # Notifications
    RecordKind("alarm", notices.Alarm, keys=("alarm:*",), writer="agent",
               summary=summaries.alarm, in_watch_log=True),
    RecordKind("notice", notices.Notice, keys=("notice:*",), writer="agent",
               condition="named_by_seq", summary=template("quiet", "to send, {topic}: {text}")),
    RecordKind("sending", notices.Claim, keys=("delivery:*",), writer="agent",
               bookkeeping=True),
    RecordKind("delivery", notices.Delivery, keys=(None, "delivery:*"), writer="agent",
               summary=summaries.delivery, in_watch_log=True),
    RecordKind("press", notices.Pressed, keys=("press:*",), writer="agent",
               summary=template("plain", "{actor} was told: {text}"), in_watch_log=True),
    RecordKind("reminded", notices.Reminded, keys=("reminded:*",), writer="agent",
               bookkeeping=True),
    RecordKind("flood", floods.Flood, writer="agent", bookkeeping=True,
               keys=("flood:escalation:{scope}", "flood:escalation:{scope}:*",
                     "flood:reminder:{scope}", "flood:reminder:{scope}:*")),

    # The watch
    RecordKind("watch", watch.WatchEvent, keys=("watch:*",), writer="agent",
               summary=summaries.watch, in_watch_log=True),
    RecordKind("health", health.Health, keys=("health:*", "imported-health:{scope}"),
               writer="agent", summary=summaries.health, in_watch_log=True),
    RecordKind("reported_spend", scope_totals.ReportedSpend, keys=("reported:*",), writer="agent"),
    RecordKind("fix", health.Fix, keys=("fix:*", "imported-fix:{scope}"), writer="agent",
               summary=template("warn", "fix {type}, for {trigger}"), in_watch_log=True),
    RecordKind("repair", health.Repair, keys=("repair:*",), writer="agent",
               summary=summaries.repair, in_watch_log=True),
    RecordKind("attempts", watch.Attempts, keys=("attempts:*",), writer="agent",
               bookkeeping=True),
    RecordKind("mended", watch.Repaired, keys=("mended:*",), writer="agent",
               bookkeeping=True),
    RecordKind("gaps", watch.KnownGaps, keys=("gaps:*",), writer="agent",
               bookkeeping=True),
    RecordKind("overspent", watch.Overspent, keys=("overspent:*",), writer="agent",
               bookkeeping=True),
    RecordKind("collecting", watch.Collecting, keys=("collecting:*",), writer="agent",
               bookkeeping=True),
    RecordKind("unlogged", watch.Unlogged, keys=("unlogged:*",), writer="agent", bookkeeping=True,
               summary=template("bad", "repairs are off until {escalation} is approved: {why}")),
    RecordKind("operator_seen", watch.OperatorSeen, keys=("operator_seen",), writer="agent",
               bookkeeping=True),

    # Imports
    RecordKind("import", imports.Batch, keys=("import:{scope}",), writer="agent",
               condition="not_live", summary=summaries.import_batch),
    RecordKind("fingerprints", imports.Fingerprints, keys=("fingerprints:{scope}",),
               writer="agent", bookkeeping=True),

    # Sets
    RecordKind("set_add", MemberAdded, keys=_SETS, writer="agent",
               condition="may_join_set", bookkeeping=True),
    RecordKind("set_remove", MemberRemoved, keys=_SETS, writer="agent",
               condition="may_leave_set", bookkeeping=True),
    RecordKind("set", Members, keys=_SETS, writer="agent",
               condition="restates_set", bookkeeping=True),

    # The policy, and the upkeep of the ledger
    RecordKind("policy", None, keys=("policy:*",), writer="operator",
               summary=template("plain", "policy {id} applied by {actor}"), in_watch_log=True),
    RecordKind("recovery", recoveries.Recovery, keys=(None,), writer="operator",
               summary=template("bad", "ledger recovered by {actor}: {problem}")),
    RecordKind("redaction", Redaction, keys=(None,), writer="operator",
               summary=summaries.redaction),
)
# fmt: on

BY_NAME = {kind.name: kind for kind in KINDS}
BOOKKEEPING = frozenset(kind.name for kind in KINDS if kind.bookkeeping)
IN_WATCH_LOG = frozenset(kind.name for kind in KINDS if kind.in_watch_log)
SEARCH_WORDS = {kind.name: kind.search_words for kind in KINDS if kind.search_words is not None}
