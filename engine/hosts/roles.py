"""The SQL by which the server holds an agent's role to the registry of record kinds.

The operator's role may write anything. An agent's may write only the kinds whose row says so, under
the row's keys, in the shape of its class, and if its condition holds.
"""

import json
from hashlib import sha256
from pathlib import Path
from typing import Any

from msgspec import inspect

from killgate.core.home import MAX_SCOPE_LENGTH
from killgate.engine.hosts.conditions import CONDITIONS
from killgate.engine.records.kinds import KINDS, RecordKind
from killgate.store.backend import FORMAT, Backend
from killgate.store.chain import GENESIS
from killgate.store.postgres_schema import AGENT, LOCK, OPERATOR, UPGRADE

# For each JSON type that a value may have, what more is asked of it. `killgate_fits` reads it.
Shape = dict[str, dict[str, Any]]

_AGENT_KINDS = [kind for kind in KINDS if kind.writer == "agent"]
# Fields that hold the `seq` of an earlier record, and the kind that it must be of.
_REFERENCES = {
    "proposal": "proposal",
    "halt": "halt",
    "gate": "gate",
    "plea_gate": "gate",
    "unfiled": "gate",
    "fix": "fix",
}
# Fields whose numbers may be of any size. Others must fit a time, a count or a sum of money.
_UNBOUNDED = ("rows", "value", "limit")

_IS_AGENT = f"row_security_active('records'::regclass) AND NOT pg_has_role('{OPERATOR}', 'USAGE')"
_SCRIPT = """\
BEGIN;
SET LOCAL search_path = {schema};
SELECT pg_advisory_xact_lock({lock});
DO $$ BEGIN
    IF to_regrole('{agent}') IS NULL THEN CREATE ROLE {agent}; END IF;
    IF to_regrole('{operator}') IS NULL THEN CREATE ROLE {operator}; END IF;
END $$;
GRANT USAGE ON SCHEMA {schema} TO {agent}, {operator};
GRANT SELECT, INSERT ON records TO {agent}, {operator};
GRANT SELECT, INSERT, UPDATE ON contacts TO {agent}, {operator};
ALTER TABLE records ENABLE ROW LEVEL SECURITY;
DROP POLICY IF EXISTS reading ON records;
DROP POLICY IF EXISTS governing ON records;
DROP POLICY IF EXISTS governed ON records;
CREATE POLICY reading ON records FOR SELECT USING (true);
CREATE POLICY governing ON records FOR INSERT TO {operator} WITH CHECK (true);
CREATE POLICY governed ON records FOR INSERT TO {agent} WITH CHECK (kind IN ({kinds}));

{functions}
-- Search paths are fixed, so that a temporary table cannot pose as the ledger.
CREATE OR REPLACE FUNCTION killgate_check_link() RETURNS trigger LANGUAGE plpgsql
SET search_path = pg_catalog, {schema}, pg_temp AS $f$
DECLARE
    previous text := CASE NEW.seq WHEN 1 THEN '{genesis}'
        ELSE (SELECT hash FROM records WHERE seq = NEW.seq - 1) END;
    fields text := concat_ws(chr(10), NEW.seq, NEW.time, NEW.kind, NEW.scope,
        coalesce(NEW.cycle::text, ''), coalesce(NEW.key, ''), NEW.actor, NEW.host, NEW.data);
BEGIN
    IF NEW.hash = encode(sha256(convert_to(previous || chr(10) || fields, 'UTF8')), 'hex') THEN
        RETURN NEW;
    END IF;
    RAISE insufficient_privilege USING MESSAGE = 'this record does not follow from the one before';
END $f$;

CREATE OR REPLACE FUNCTION killgate_check() RETURNS trigger LANGUAGE plpgsql
SET search_path = pg_catalog, {schema}, pg_temp SET standard_conforming_strings = on AS $f$
DECLARE
    name text := substr(NEW.key, strpos(NEW.key, ':') + 1);
    body jsonb;
    prior jsonb;
    prior_seq bigint;
    prior_time timestamptz;
    fault text;
BEGIN
    BEGIN
        body := killgate_ascii(NEW.data)::jsonb;
        SELECT killgate_ascii(data)::jsonb, seq, time::timestamptz INTO prior, prior_seq, prior_time
        FROM records WHERE key = NEW.key AND seq < NEW.seq ORDER BY seq DESC LIMIT 1;
        IF NEW.time !~ ('^2[0-9]{{3}}(-[0-9][0-9]){{2}}'
                || 'T([01][0-9]|2[0-3])(:[0-5][0-9]){{2}}[.][0-9]{{3}}Z$')
            OR NEW.time::timestamptz > now() + interval '1 day' THEN
            fault := 'has a wrong time. Check the clock of its host';
        ELSIF NEW.scope !~ '^[a-z0-9_-]{{1,{longest_scope}}}$' OR NEW.cycle < 0
            OR strpos(concat(NEW.key, NEW.actor, NEW.host, NEW.data), chr(10)) > 0 THEN
            fault := 'has a malformed column';
{branches}
        ELSE
            fault := 'is of a kind that only the operator writes';
        END IF;
    EXCEPTION WHEN data_exception THEN
        fault := 'is malformed';
    END;
    IF fault IS NOT NULL THEN
        RAISE insufficient_privilege USING MESSAGE = format('this %s record %s', NEW.kind, fault);
    END IF;
    RETURN NULL;
END $f$;

DROP TRIGGER IF EXISTS linked ON records;
CREATE TRIGGER linked BEFORE INSERT ON records FOR EACH ROW
    WHEN ({is_agent}) EXECUTE FUNCTION killgate_check_link();
-- At the commit, since one record may depend on the next: a hold joins its set after it is made.
DROP TRIGGER IF EXISTS governed ON records;
CREATE CONSTRAINT TRIGGER governed AFTER INSERT ON records INITIALLY DEFERRED FOR EACH ROW
    WHEN ({is_agent}) EXECUTE FUNCTION killgate_check();
{upgrade}
"""

_BRANCH = """\
        ELSIF NEW.kind = '{kind}' THEN
            IF ({keys}) IS NOT TRUE THEN
                fault := 'is under a key that is not its own';
            ELSIF NOT killgate_fits(killgate_ascii(NEW.data)::json, '{shape}', 0) THEN
                fault := 'is malformed';
            ELSIF ({condition}) IS NOT TRUE THEN
                fault := 'would undo or contradict what is on record';
            END IF;"""


def script(backend: Backend) -> str:
    """Return SQL that creates or renews the roles, and brings the ledger to the newest format."""
    checks = _checks(backend)
    return f"{checks}COMMENT ON FUNCTION killgate_check() IS '{_digest(checks)}';\nCOMMIT;\n"


def upgrade_script(backend: Backend) -> str:
    """Return SQL like that of `script`, which sets up no roles where there were none."""
    return script(backend) if _has_roles(backend) else UPGRADE


def outdated(backend: Backend) -> str:
    """Say what an earlier release left that needs an upgrade. Empty if there is nothing."""
    [(installed,)] = backend.query(
        "SELECT obj_description(to_regprocedure('killgate_check()'), 'pg_proc')"
    )
    if _has_roles(backend) and installed != _digest(_checks(backend)):
        return (
            "its roles were granted by another release, so agents may write too much or too little"
        )
    return f"it is still in format {backend.format}" if backend.format < FORMAT else ""


def is_owner(backend: Backend) -> bool:
    """Whether the role in use may alter the ledger's table."""
    return bool(_about_table(backend, "pg_has_role(relowner, 'USAGE')"))


def _has_roles(backend: Backend) -> bool:
    return bool(_about_table(backend, "relrowsecurity"))


def _about_table(backend: Backend, expression: str) -> object:
    return backend.query(f"SELECT {expression} FROM pg_class WHERE oid = 'records'::regclass")[0][0]


def _digest(checks: str) -> str:
    return sha256(checks.encode()).hexdigest()[:16]


def _checks(backend: Backend) -> str:
    return _SCRIPT.format(
        schema=_about_table(backend, "relnamespace::regnamespace::text"),
        lock=LOCK,
        agent=AGENT,
        operator=OPERATOR,
        is_agent=_IS_AGENT,
        kinds=", ".join(f"'{kind.name}'" for kind in _AGENT_KINDS),
        functions=Path(__file__).with_name("functions.sql.tmpl").read_text(),
        genesis=GENESIS.hash,
        longest_scope=MAX_SCOPE_LENGTH,
        branches="\n".join(map(_branch, _AGENT_KINDS)),
        upgrade=UPGRADE,
    )


def _branch(kind: RecordKind) -> str:
    shape = _shape(inspect.type_info(kind.body), "")
    return _BRANCH.format(
        kind=kind.name,
        keys=" OR ".join(map(_key_test, kind.keys)),
        shape=json.dumps(shape, separators=(",", ":")).replace("'", "''"),
        condition=CONDITIONS[kind.condition] if kind.condition else "true",
    )


def _key_test(key: str | None) -> str:
    if key is None:
        return "NEW.key IS NULL"
    text = "'" + key.removesuffix("*").replace("{scope}", "' || NEW.scope || '") + "'"
    return f"starts_with(NEW.key, {text})" if key.endswith("*") else f"NEW.key = {text}"


def _shape(info: inspect.Type, field: str) -> Shape | None:
    """Describe the JSON that decodes as this type, in the field of that name. None is any value."""
    match info:
        case inspect.Metadata():
            return _shape(info.type, field)
        case inspect.UnionType():
            # Of two kinds of number, the one that need not be whole comes last, and so wins.
            options = sorted(info.types, key=lambda option: not isinstance(option, inspect.IntType))
            shapes = [_shape(option, field) for option in options]
            if None in shapes:
                return None
            return {sort: rule for shape in filter(None, shapes) for sort, rule in shape.items()}
        case inspect.NoneType():
            return {"null": {}}
        case inspect.BoolType():
            return {"boolean": {}}
        case inspect.StrType():
            return {"string": {}}
        case inspect.LiteralType():
            return {"string": {"values": sorted(map(str, info.values))}}
        case inspect.IntType() | inspect.FloatType() | inspect.DecimalType():
            return {"number": _number_rule(info, field)}
        case inspect.VarTupleType() | inspect.ListType():
            return {"array": {"each": _shape(info.item_type, field)}}
        case inspect.TupleType():
            return {"array": {"places": [_shape(item, field) for item in info.item_types]}}
        case inspect.NamedTupleType():
            return {"array": {"places": [_shape(part.type, part.name) for part in info.fields]}}
        case inspect.DictType():
            return {"object": {"each": _shape(info.value_type, field)}}
        case inspect.StructType():
            fields = {part.encode_name: _shape(part.type, part.name) for part in info.fields}
            required = [part.encode_name for part in info.fields if part.required]
            return {"object": {"fields": fields, "required": required}}
        case inspect.AnyType() | inspect.RawType():
            return None
        case inspect.CustomType() if info.cls is object:
            return None
    raise TypeError(f"The server cannot check the field {field}, of type {info}.")


def _number_rule(info: inspect.Type, field: str) -> dict[str, Any]:
    rule: dict[str, Any] = {}
    if field not in _UNBOUNDED:
        # A float is a time or a length of time, and must stay within the calendar.
        rule["below"] = 10**10 if isinstance(info, inspect.FloatType) else 10**16
    if isinstance(info, inspect.IntType):
        rule["whole"] = True
        if field in _REFERENCES:
            rule["refers"] = _REFERENCES[field]
    return rule
