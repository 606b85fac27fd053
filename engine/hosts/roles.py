"""What an agent's database role may append. The server enforces it, whatever the client does."""

from killgate.store import postgres_schema
from killgate.store.backend import Backend

_OLDER = "FROM records AS older WHERE older.key = records.key"

# Readers trust the newest record under a key, so keys are guarded as well as kinds.
_AGENT_MAY = f"""\
    CASE
        WHEN kind IN ('resume', 'extension', 'policy', 'recovery', 'host') THEN false
        WHEN key LIKE 'policy:%' OR key LIKE 'host:%' THEN false
        WHEN kind = 'answer'
            THEN key LIKE 'escalation:%' AND data::jsonb ->> 'status' = 'expired'
        -- It may add a hold or a directive, and never replace or drop one.
        WHEN key LIKE 'hold:%' OR key LIKE 'directive:%' THEN NOT EXISTS (SELECT {_OLDER})
        WHEN key IN ('set:holds', 'set:directives') THEN data::jsonb @> coalesce(
            (SELECT older.data::jsonb {_OLDER} ORDER BY older.seq DESC LIMIT 1), '{{}}')
        ELSE true
    END"""


def script(backend: Backend) -> str:
    [(schema,)] = backend.query(
        "SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = 'records'::regclass"
    )
    return postgres_schema.grants(schema, _AGENT_MAY)
