"""Who may write which kind of record, under which key, on a shared ledger.

The operator's role may write anything. An agent's role may write only what `AGENT_MAY` lists, and
only in the shape of its class. `roles.py` turns this table into the SQL that the server enforces.

A condition is SQL, tested when the transaction commits. Beside `NEW`, the row, it can use:

    body        the row's data, as jsonb
    name        its key after the first colon: e17 in escalation:e17
    prior       the data of the record before it under that key, or null
    prior_seq   and `prior_time`, of that record

and the functions of `functions.sql.tmpl`.
"""

from typing import NamedTuple

from killgate.engine.records import (
    cycles,
    decisions,
    escalations,
    floods,
    health,
    holds,
    hosts,
    intake,
    notices,
    retries,
    routines,
    scope_totals,
    theses,
    verdicts,
    watch,
)
from killgate.engine.records.directives import Directive
from killgate.engine.records.imports import Batch, Fingerprints
from killgate.engine.records.votes import Briefing, Vote
from killgate.store.record import Body, MemberAdded, MemberRemoved, Members


class Permission(NamedTuple):
    """One kind of record that an agent's role may append."""

    shape: type[Body]
    keys: tuple[str | None, ...]  # None is no key, * is any text, and {scope} is the row's own
    condition: str = "true"


OPERATOR_ONLY = ("extension", "host", "policy", "recovery", "redaction", "resume")
# Fields that hold the `seq` of an earlier record, and the kind that it must be of.
REFERENCES = {
    "proposal": "proposal",
    "halt": "halt",
    "gate": "gate",
    "plea_gate": "gate",
    "unfiled": "gate",
    "fix": "fix",
}
# Fields whose numbers may be of any size. Others must fit a time, a count or a sum of money.
UNBOUNDED = ("rows", "value", "limit")

_TALLY = ("tally:{scope}",)
_SETS = (
    "set:holds",
    "set:directives",
    "set:inbox",
    "set:outbox",
    "set:alarms",
    "set:benched:*",
    "set:down:*",
)

# Cycles and the day's spending never go back, and only its outcome ends a running action.
_KEEPS_TOTALS = """
    NEW.key IS NULL OR jsonb_typeof(body -> 'tally') = 'object'
    AND killgate_number(body #> '{tally,cycles}') - killgate_number(prior #> '{tally,cycles}')
        IN (0, 1)
    AND CASE
        WHEN coalesce(body #>> '{tally,day}', '') = coalesce(prior #>> '{tally,day}', '')
            OR body #>> '{tally,day}' = left(NEW.time, 10)  -- in place of a wrong clock's day
                AND prior #>> '{tally,day}' > to_char(now() + interval '1 day', 'YYYY-MM-DD') THEN
            killgate_number(body #> '{tally,spent}') >= killgate_number(prior #> '{tally,spent}')
        ELSE body #>> '{tally,day}' > coalesce(prior #>> '{tally,day}', '')
            AND body #>> '{tally,day}' = left(NEW.time, 10)
            AND killgate_is_past((body #>> '{tally,day}' || 'T00:00Z')::timestamptz)
            AND killgate_number(body #> '{tally,spent}') >= 0
        END
    AND NOT EXISTS (
        SELECT FROM jsonb_array_elements(prior #> '{tally,running}') AS run
        WHERE NOT coalesce(body #> '{tally,running}', '[]') @> jsonb_build_array(run - 'text')
            AND NOT (NEW.kind = 'outcome' AND run -> 'proposal' = body -> 'proposal'))
"""

# A question stays tied to its action while it is open or its denial holds. A review ends only
# when an approval has been used, or after a quiet day.
_KEEPS_CASE = """
    NOT EXISTS (
        SELECT FROM jsonb_array_elements_text(prior -> 'escalations') AS id
        WHERE NOT coalesce(body -> 'escalations', '[]') ? id AND killgate_holds_back(id))
    AND (body -> 'under_review' IS DISTINCT FROM 'true'
        OR NEW.time::timestamptz > now() - interval '1 hour')
    AND (prior -> 'under_review' IS DISTINCT FROM 'true'
        OR killgate_number(prior -> 'attempts') = 0
        OR body -> 'under_review' = 'true'
            AND killgate_number(body -> 'attempts') >= killgate_number(prior -> 'attempts')
            AND (body -> 'triggered' = 'true' OR prior -> 'triggered' IS DISTINCT FROM 'true')
        OR killgate_is_past(prior_time + interval '24 hours')
        OR killgate_was_released(name))
"""

_NEXT_ESCALATION = """
    prior IS NULL AND body ->> 'id' = name AND name = 'e' || 1 + coalesce((
        SELECT substr(key, length('escalation:e') + 1)::bigint FROM records
        WHERE kind = 'escalation' AND seq < NEW.seq ORDER BY seq DESC LIMIT 1), 0)
"""

# It may only note that a question has expired: at its deadline, or because it is moot.
_EXPIRY = """
    body ->> 'status' = 'expired' AND body ->> 'id' = name AND prior IS NOT NULL
    AND killgate_answer(name, NEW.seq) IS NULL
    AND (killgate_is_overdue(name) OR killgate_is_moot(name, NEW.seq))
"""

_NEW_HOLD = """
    prior IS NULL AND body ->> 'id' = name AND name ~ '^[!-~]{1,200}$'
    AND (body ->> 'since')::numeric >= 0 AND length(NEW.data) < 20000
    AND name IN (SELECT killgate_members('set:holds', NULL))
"""

_NEW_DIRECTIVE = """
    prior IS NULL AND body ->> 'id' = name AND body -> 'removed' IS DISTINCT FROM 'true'
    AND name = 'd' || 1 + (
        SELECT count(DISTINCT key) FROM records WHERE kind = 'directive' AND seq < NEW.seq)
"""

# An open thesis is frozen. It moves on only for a cause that is on record since its last change:
# a gate, a verdict, an answer or, for a new thesis, a ruling or a lifted kill.
_THESIS_STEP = """
    coalesce(body #>> '{spec,window}', '1d') ~* ('^ *([0-9]+([.][0-9]+)? *(ms|milliseconds?'
        || '|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?) *){1,6}$')
    AND (body -> 'escalation' IS NULL
        OR killgate_asked(body ->> 'escalation') ->> 'topic' = 'thesis')
    AND CASE
        WHEN body - 'teller' - 'unfiled' - 'successor' - 'successor_by'
            = prior - 'teller' - 'unfiled' - 'successor' - 'successor_by' THEN true
        WHEN prior IS NULL OR prior ->> 'stage' = 'pivoted'
            THEN killgate_since(prior_seq, NEW.scope, 'ruling', '{"status": "authorized"}')
        WHEN prior ->> 'stage' = 'killed' THEN
            prior ->> 'kill_hold' NOT IN (SELECT killgate_members('set:holds', NULL))
        WHEN body -> 'spec' <> prior -> 'spec' THEN body -> 'spec' = prior -> 'successor'
            AND killgate_since(prior_seq, NEW.scope, 'verdict', '{"status": "pivot"}')
        WHEN killgate_answer(prior ->> 'escalation', NULL) ->> 'status' IN ('approved', 'denied')
            THEN true
        WHEN prior ->> 'stage' = 'unsure' THEN body ->> 'stage' IN ('unsure', 'killed')
            AND killgate_since(prior_seq, NEW.scope, 'verdict', '{}')
        ELSE killgate_since(prior_seq, NEW.scope, 'verdict', '{}')
            OR prior ->> 'stage' = 'observing'
                AND killgate_since(prior_seq, NEW.scope, 'gate', '{}')
            OR (prior ->> 'stage', body ->> 'stage') = ('ballot', 'waiting')
        END
"""

# Nothing live can use a scope that holds imported history.
_NOT_LIVE = """
    NEW.scope NOT IN ('global', 'main', 'fleet') AND NOT EXISTS (
        SELECT FROM records WHERE key IN ('tally:' || NEW.scope, 'thesis:' || NEW.scope))
"""

_RESTATES_SET = """
    NOT EXISTS (
        SELECT FROM (
            SELECT killgate_members(NEW.key, NEW.seq)
            EXCEPT SELECT jsonb_array_elements_text(body -> 'members')) AS gone (member)
        WHERE NOT killgate_may_leave(name, member))
    AND NOT EXISTS (
        SELECT FROM (
            SELECT jsonb_array_elements_text(body -> 'members')
            EXCEPT SELECT killgate_members(NEW.key, NEW.seq)) AS added (member)
        WHERE NOT killgate_may_join(name, member))
"""

AGENT_MAY = (
    # Decisions
    Permission(decisions.Proposal, (None, *_TALLY), _KEEPS_TOTALS),
    Permission(decisions.Content, ("content:*",)),
    Permission(Briefing, (None,)),
    Permission(Vote, (None, "import-halt:{scope}")),
    Permission(decisions.Ruling, _TALLY, _KEEPS_TOTALS),
    Permission(decisions.Outcome, _TALLY, _KEEPS_TOTALS),
    Permission(decisions.Halt, (None, "halts:{scope}", "import-halt:{scope}")),
    Permission(decisions.HaltFinding, ("finding:*",)),
    Permission(retries.RetryState, ("case:*",), _KEEPS_CASE),
    Permission(cycles.CycleStart, _TALLY, _KEEPS_TOTALS),
    Permission(cycles.CycleEnd, _TALLY, _KEEPS_TOTALS),
    Permission(scope_totals.TotalsUpdate, _TALLY, _KEEPS_TOTALS),
    # Escalations
    Permission(escalations.Asked, ("escalation:*",), _NEXT_ESCALATION),
    Permission(escalations.Shown, ("escalation:*",), "prior IS NOT NULL"),
    Permission(escalations.Answer, ("escalation:*",), _EXPIRY),
    Permission(
        escalations.Release,
        ("escalation:*",),
        'killgate_answer(name, NULL) @> \'{"status": "approved"}\'',
    ),
    # Stopping and forbidding
    Permission(holds.Pause, ("hold:*",), _NEW_HOLD),
    Permission(Directive, ("directive:*",), _NEW_DIRECTIVE),
    Permission(hosts.Ack, ("ack:*",)),
    # The lever's records
    Permission(intake.Intake, ("intake:*",)),
    Permission(routines.RunHistory, ("routine:*",)),
    Permission(routines.AuditResult, ("audit:*",)),
    Permission(routines.DrillResult, ("drill:*",)),
    # Theses
    Permission(theses.Thesis, ("thesis:{scope}",), _THESIS_STEP),
    Permission(theses.Observation, ("metric:{scope}:*",)),
    Permission(theses.Evidence, ("evidence:{scope}",)),
    Permission(verdicts.Judgement, (None,)),
    Permission(verdicts.Ballot, ("ballot:*",)),
    Permission(verdicts.Verdict, ("verdict:*",), "body ->> 'file' ~ '^[^/.][^/]*[.]md$'"),
    Permission(verdicts.Publication, ("publication:*",)),
    Permission(verdicts.Receipt, ("publication:*",)),
    # Notifications
    Permission(notices.Alarm, ("alarm:*",)),
    Permission(notices.Notice, ("notice:*",), "name = NEW.seq::text"),
    Permission(notices.Claim, ("delivery:*",)),
    Permission(notices.Delivery, (None, "delivery:*")),
    Permission(notices.Reminded, ("reminded:*",)),
    Permission(floods.Flood, ("flood:escalation:{scope}", "flood:reminder:{scope}")),
    # The watch
    Permission(watch.WatchEvent, ("watch:*",)),
    Permission(health.Health, ("health:*", "imported-health:{scope}")),
    Permission(scope_totals.ReportedSpend, ("reported:*",)),
    Permission(health.Fix, ("fix:*", "imported-fix:{scope}")),
    Permission(health.Repair, ("repair:*",)),
    Permission(watch.Attempts, ("attempts:*",)),
    Permission(watch.Mended, ("mended:*",)),
    Permission(watch.KnownGaps, ("gaps:*",)),
    Permission(watch.Overspent, ("overspent:*",)),
    Permission(watch.Collecting, ("collecting:*",)),
    Permission(watch.Unlogged, ("unlogged:*",)),
    Permission(watch.OperatorSeen, ("operator_seen",)),
    # Imports
    Permission(Batch, ("import:{scope}",), _NOT_LIVE),
    Permission(Fingerprints, ("fingerprints:{scope}",)),
    # Sets
    Permission(MemberAdded, _SETS, "killgate_may_join(name, body ->> 'member')"),
    Permission(MemberRemoved, _SETS, "killgate_may_leave(name, body ->> 'member')"),
    Permission(Members, _SETS, _RESTATES_SET),
)
