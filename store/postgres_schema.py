"""The ledger's tables on PostgreSQL, and the roles that keep agents from governing."""

from killgate.store.backend import FORMAT

LOCK = 0x4B474154  # the advisory lock that serialises appends
RECORDS_CHANNEL = "killgate"
HOLDS_CHANNEL = "killgate_holds"
MARK = "killgate ledger, format "
AGENT, OPERATOR = "killgate_agent", "killgate_operator"

TABLES = f"""
CREATE TABLE records (
    seq   bigint PRIMARY KEY CHECK (seq > 0),
    time  text NOT NULL,
    kind  text COLLATE "C" NOT NULL,
    scope text COLLATE "C" NOT NULL,
    cycle bigint,
    key   text COLLATE "C",
    actor text NOT NULL,
    host  text NOT NULL,
    data  text NOT NULL,
    hash  text NOT NULL
);
COMMENT ON TABLE records IS '{MARK}{FORMAT}';
CREATE INDEX by_kind ON records (kind, seq);
CREATE INDEX by_key ON records (key, seq) WHERE key IS NOT NULL;
CREATE INDEX by_cycle ON records (scope, cycle, seq) WHERE cycle IS NOT NULL;

CREATE FUNCTION killgate_refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN RAISE EXCEPTION 'the ledger is append-only'; END $$;
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON records
    FOR EACH STATEMENT EXECUTE FUNCTION killgate_refuse();

-- Outside the chain, as it changes every few seconds. It authorises nothing.
CREATE TABLE contacts (node text PRIMARY KEY, at timestamptz NOT NULL);
"""


def grants(schema: str, agent_may: str) -> str:
    """`agent_may` is the SQL condition on a new row. The table's owner is not bound by it."""
    return f"""\
DO $$ BEGIN CREATE ROLE {AGENT}; EXCEPTION WHEN duplicate_object THEN NULL; END $$;
DO $$ BEGIN CREATE ROLE {OPERATOR}; EXCEPTION WHEN duplicate_object THEN NULL; END $$;
SET search_path = {schema};
GRANT USAGE ON SCHEMA {schema} TO {AGENT}, {OPERATOR};
GRANT SELECT, INSERT ON records TO {AGENT}, {OPERATOR};
GRANT SELECT, INSERT, UPDATE ON contacts TO {AGENT}, {OPERATOR};
ALTER TABLE records ENABLE ROW LEVEL SECURITY;
DROP POLICY IF EXISTS reading ON records;
DROP POLICY IF EXISTS governing ON records;
DROP POLICY IF EXISTS governed ON records;
CREATE POLICY reading ON records FOR SELECT USING (true);
CREATE POLICY governing ON records FOR INSERT TO {OPERATOR} WITH CHECK (true);
CREATE POLICY governed ON records FOR INSERT TO {AGENT} WITH CHECK (
{agent_may}
);
"""
