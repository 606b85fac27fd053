"""The ledger's tables on PostgreSQL."""

from killgate.store.backend import FORMAT

LOCK = 0x4B474154  # the advisory lock that serialises appends
RECORDS_CHANNEL = "killgate"  # notified of every commit
HOLDS_CHANNEL = "killgate_holds"  # notified only of a pause or a resume
MARK = "killgate ledger, format "  # the table's comment is this and a number
AGENT, OPERATOR = "killgate_agent", "killgate_operator"  # database roles
RELATIONS = ("records", "contacts", "killgate_by_kind", "killgate_by_key", "killgate_by_cycle")

# A later format has only added kinds of record, so the mark is all that there is to change.
UPGRADE = f"COMMENT ON TABLE records IS '{MARK}{FORMAT}';"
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
{UPGRADE}
CREATE INDEX killgate_by_kind ON records (kind, seq);
CREATE INDEX killgate_by_key ON records (key, seq) WHERE key IS NOT NULL;
CREATE INDEX killgate_by_cycle ON records (scope, cycle, seq) WHERE cycle IS NOT NULL;

CREATE FUNCTION killgate_refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN RAISE EXCEPTION 'the ledger is append-only'; END $$;
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON records
    FOR EACH STATEMENT EXECUTE FUNCTION killgate_refuse();

-- Outside the chain, as it changes every few seconds. It authorises nothing.
CREATE TABLE contacts (node text PRIMARY KEY, at timestamptz NOT NULL);
"""
