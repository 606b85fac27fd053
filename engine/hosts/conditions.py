"""What a shared ledger's server asks of an agent's record, besides its key and its shape.

Rows of `engine/records/kinds.py` refer to these conditions by name, and `roles.py` builds them into
the server's trigger.

A condition is SQL, tested when the transaction commits. Beside `NEW`, the row, it can use:

    body        the row's data, as jsonb
    name        its key after the first colon: e17 in escalation:e17
    prior       the data of the record before it under that key, or null
    prior_seq   and `prior_time`, of that record

and the functions of `functions.sql.tmpl`.
"""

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
_KEEPS_RETRY_STATE = """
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

# An escalation takes the next free number.
_NEXT_ESCALATION = """
    prior IS NULL AND body ->> 'id' = name AND name = 'e' || 1 + coalesce((
        SELECT substr(key, length('escalation:e') + 1)::bigint FROM records
        WHERE kind = 'escalation' AND seq < NEW.seq ORDER BY seq DESC LIMIT 1), 0)
"""

# An agent may only note that a question has expired: at its deadline, or because it is moot.
_EXPIRY_ONLY = """
    body ->> 'status' = 'expired' AND body ->> 'id' = name AND prior IS NOT NULL
    AND killgate_answer(name, NEW.seq) IS NULL
    AND (killgate_is_overdue(name) OR killgate_is_moot(name, NEW.seq))
"""

# A hold is new, of a sensible size, and joins the set of standing holds in the same commit.
_NEW_HOLD = """
    prior IS NULL AND body ->> 'id' = name AND name ~ '^[!-~]{1,200}$'
    AND (body ->> 'since')::numeric >= 0 AND length(NEW.data) < 20000
    AND name IN (SELECT killgate_members('set:holds', NULL))
"""

# An agent may add a directive under the next free number, and never change or remove one.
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

# Writing a set out whole may add or drop only what could join or leave it singly.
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

CONDITIONS = {
    "keeps_totals": _KEEPS_TOTALS,
    "keeps_retry_state": _KEEPS_RETRY_STATE,
    "next_escalation": _NEXT_ESCALATION,
    "was_asked": "prior IS NOT NULL",
    "expiry_only": _EXPIRY_ONLY,
    "was_approved": """killgate_answer(name, NULL) @> '{"status": "approved"}'""",
    "new_hold": _NEW_HOLD,
    "new_directive": _NEW_DIRECTIVE,
    "thesis_step": _THESIS_STEP,
    "plain_file_name": "body ->> 'file' ~ '^[^/.][^/]*[.]md$'",
    "named_by_seq": "name = NEW.seq::text",
    "not_live": _NOT_LIVE,
    "may_join_set": "killgate_may_join(name, body ->> 'member')",
    "may_leave_set": "killgate_may_leave(name, body ->> 'member')",
    "restates_set": _RESTATES_SET,
}
